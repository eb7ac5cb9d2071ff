"""Measurements. The Makefile has their commands, and docs/results.md their figures."""
