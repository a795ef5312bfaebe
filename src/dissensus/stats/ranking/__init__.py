"""Scores and ranks of systems, from votes on pairs of them."""
