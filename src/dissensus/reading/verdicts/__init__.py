"""Machines' answers: one parser, and one join to the items."""
