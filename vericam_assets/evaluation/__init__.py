"""The paper's experiments on a table of embeddings: verification, clustering and calibration."""
