"""What a few rated items say of all the items that they were drawn from."""
