"""A file for each group of assets. `benchmark.py` reads as the paper does."""
