"""Stored steps and their settings, which the assets and the Python functions share."""
