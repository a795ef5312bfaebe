"""How well raters agree, over the whole study and in its parts."""
