"""`train`: fit a model and save it."""
