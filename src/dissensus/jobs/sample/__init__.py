"""`sample`: the items to rate next, each with its chance of being drawn."""
