"""Does what was read look like a study? If it has a likelier reading, stop, and give the flag for each.

Each check looks at a sample or at tallies, so that reading stays quick.
"""
