"""The items to predict for, with their inputs, a batch at a time. Ratings are never looked at."""
