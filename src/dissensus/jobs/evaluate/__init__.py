"""`evaluate`: a model's or anyone's predictions against ratings."""
