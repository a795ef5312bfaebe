"""`demo`: every step, on real ratings."""
