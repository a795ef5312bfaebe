"""`ask`: a language model's verdicts on texts."""
