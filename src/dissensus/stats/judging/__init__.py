"""A machine's verdicts against people's ratings of the same items."""
