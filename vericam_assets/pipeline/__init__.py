"""All of Dagster."""

import warnings

import dagster as dg

# Data versions and partitioned checks are young APIs. pyproject.toml holds Dagster to a tested
# minor version, so these warnings would give users nothing to act on.
warnings.filterwarnings("ignore", category=dg.BetaWarning)
warnings.filterwarnings("ignore", category=dg.PreviewWarning)
