"""`predict`: score files of any size."""
