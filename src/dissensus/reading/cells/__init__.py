"""What one cell may hold: strings, lists and objects, times."""
