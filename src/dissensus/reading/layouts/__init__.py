"""The arrangements of a table. Each turns its columns into `RatingCells`."""
