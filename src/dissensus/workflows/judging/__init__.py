"""`ask`, `judges` and `means`: getting machines' verdicts, checking them and using them."""
