"""The Python functions. They need no Dagster instance."""
