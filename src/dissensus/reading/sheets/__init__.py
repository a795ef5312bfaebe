"""One file, read as far as it can be without the others."""
