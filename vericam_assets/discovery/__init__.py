"""Finding the cameras in a folder of images, from the pictures alone."""
