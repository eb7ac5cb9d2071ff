"""Keep a folder's results current. Only `update.py` loads a network."""
