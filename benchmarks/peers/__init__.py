"""Each module runs in its own environment, which the file of the same name pins."""
