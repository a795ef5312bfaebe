"""How results are shown: in the terminal, on a page, on a model card and in figures."""
