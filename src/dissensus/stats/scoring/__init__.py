"""How good predictions are, and how good they could be."""
