"""What a model may read beside a text: features, and machines' verdicts."""
