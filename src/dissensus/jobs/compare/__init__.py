"""`compare`: several methods on the same data."""
