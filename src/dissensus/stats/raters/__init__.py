"""How raters agree, and how each departs from the others."""
