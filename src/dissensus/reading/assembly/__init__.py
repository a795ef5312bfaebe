"""The sheets of all the files, joined on one list of items, raters and levels."""
