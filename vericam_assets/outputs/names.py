"""The files that each command may write."""

import re
from collections.abc import Iterable

from vericam_assets.core.files import LEDGER, OWN_FOLDER_MARK

REPORT = "report.html"
# The split's page, where the report is the gallery.
SPLIT_PAGE = "split-report.html"
GALLERY_PAGE, MOST_PAGES = "gallery/page-{}.html", 50
# Beside a result, and never published: the checks that it fails.
WARNINGS = ".warnings.txt"
# The folders of the two studies' tables.
PLATES, VEHICLES = "plates", "vehicles"
RESULT, PICTURE, VERDICTS = "result.json", "saliency.png", "verdicts.csv"
EVIDENCE = "comparisons/{:05}"
IMAGEFOLDER = "imagefolder"
# These parts of exports hold a link or a copy for each image, and are replaced as wholes.
TREES = (IMAGEFOLDER, "masks", "voc", "yolo/images", "yolo/labels", "coco/images")
_PART, _FOLD = "(train|val|test)", r"(-fold-\d+)?"
_EXPORTS = {
    "yolo": re.compile(rf"yolo/({_PART}{_FOLD}\.txt|data{_FOLD}\.yaml|images|labels|\.vericam)"),
    "coco": re.compile(rf"coco/({_PART}{_FOLD}\.json|images|\.vericam)"),
    **{tree: re.compile(tree) for tree in ("voc", "masks", IMAGEFOLDER)},
    "protocol": re.compile(rf"protocol{_FOLD}\.json"),
}
EXPORTS = tuple(_EXPORTS)


def export_kind(name: str) -> str | None:
    return next((kind for kind, pattern in _EXPORTS.items() if pattern.fullmatch(name)), None)


def tables(*stems: str, folder: str = "") -> list[str]:
    prefix = folder and f"{folder}/"
    return [f"{prefix}{stem}.{suffix}" for stem in stems for suffix in ("csv", "parquet")]


HISTORY = [LEDGER, *tables("events")]
SPLIT_TABLES = [*tables("splits"), "split.json"]
GALLERY = [GALLERY_PAGE.format(number) for number in range(2, MOST_PAGES + 1)]

DISCOVER = [REPORT, *GALLERY, *tables("cameras", "skipped"), *HISTORY]
SPLIT = [REPORT, *SPLIT_TABLES, *tables("skipped"), *HISTORY]
WATCH = [*DISCOVER, *SPLIT_TABLES, SPLIT_PAGE]
AUDIT = [REPORT, "audit.json", *tables("images", "evidence", "skipped")]
# Beside an audit, and never published: the split without its leaks.
CLEANED = ".cleaned.parquet"
BIAS = [REPORT, "bias.json", *tables("bias", "bias-cameras", "bias-skipped")]
PLATE_STUDY = [
    REPORT,
    *tables("metrics", "gaps", "readings", "splits", "shared-texts", "skipped", folder=PLATES),
]
VEHICLE_STUDY = [
    REPORT,
    f"{VEHICLES}/curves.png",
    *tables("metrics", "verdicts", "precision-recall", "splits", "skipped", folder=VEHICLES),
]
COMPARE = [RESULT, PICTURE]


def extension(*, split: bool, carried_split: bool) -> list[str]:
    """`split --extend`, or else `discover --extend`, which carries any earlier split on."""
    return [*SPLIT, *tables("cameras")] if split else WATCH if carried_split else DISCOVER


def benchmark(scenarios: Iterable[str]) -> list[str]:
    own = (name for each in scenarios for name in tables("cameras", "splits", folder=each))
    return [REPORT, *tables("metrics", "skipped"), *own]


def comparisons(count: int) -> list[str]:
    folders = map(EVIDENCE.format, range(1, count + 1))
    each = (f"{folder}/{name}" for folder in folders for name in (*COMPARE, OWN_FOLDER_MARK))
    return [*tables("verdicts"), *each]
