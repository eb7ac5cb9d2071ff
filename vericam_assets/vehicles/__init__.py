"""Verifying look-alike vehicles: alignment, the verifiers, and where two photos differ."""
