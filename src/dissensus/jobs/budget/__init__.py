"""`estimate`, `plan` and `replay`: the same answers from fewer ratings."""
