"""Files and frames to tables of strings. Nothing here knows what a rating is."""
