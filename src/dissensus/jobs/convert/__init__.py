"""`convert`: any file of ratings as one plain table."""
