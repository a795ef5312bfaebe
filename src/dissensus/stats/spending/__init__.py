"""What more ratings are worth."""
