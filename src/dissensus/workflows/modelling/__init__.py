"""`train` and `predict`, here or on a cluster."""
