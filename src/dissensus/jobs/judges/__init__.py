"""`judges`: whether a machine's verdicts can stand in for a rater's."""
