"""Partitions of a dataset, and the proofs that they do not overlap."""
