"""The one Definitions object, which the UI and the command line both use."""

import dagster as dg

from vericam_assets.pipeline import (
    automation,
    benchmark,
    checks,
    discovery,
    extension,
    plate_report,
    plates,
    report,
    source,
    vehicles,
    watching,
)
from vericam_assets.pipeline.jobs import JOBS
from vericam_assets.pipeline.resources import Compute
from vericam_assets.pipeline.storage import ResultIOManager

defs = dg.Definitions(
    assets=dg.load_assets_from_modules(
        [source, benchmark, report, plates, plate_report, vehicles, discovery, extension, watching]
    ),
    asset_checks=[checks.no_image_in_two_partitions, checks.no_camera_in_two_partitions],
    jobs=JOBS,
    sensors=[automation.new_images],
    schedules=[automation.changed_labels],
    resources={
        "io_manager": ResultIOManager(),
        "in_memory": dg.InMemoryIOManager(),
        "compute": Compute(),
    },
    # A step in a process of its own would spend longer on imports than on most stages.
    executor=dg.in_process_executor,
)
