"""`means`: the mean that people would give, from a few rated items."""
