"""Cameras and splits that last from one run to the next. `update.py` reads from top to bottom."""
