"""Networks that map an image to a unit vector, and their training."""
