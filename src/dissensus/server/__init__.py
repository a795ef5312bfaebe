"""What the two web applications, `serve` and `survey`, share. They need the `serve` extra."""
