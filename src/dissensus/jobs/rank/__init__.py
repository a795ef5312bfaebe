"""`rank`: a leaderboard from votes on pairs of systems."""
