"""Readers for labelled datasets and their images, and the generated demo data."""
