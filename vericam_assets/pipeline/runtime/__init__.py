"""Dagster's instance, its servers, and launching runs from a command."""
