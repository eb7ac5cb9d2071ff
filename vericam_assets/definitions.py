"""The definitions that the UI and the command line both use."""

import dagster as dg

from vericam_assets.pipeline.building import build_definitions

defs = dg.Definitions.merge(build_definitions(), dg.Definitions(executor=dg.in_process_executor))
