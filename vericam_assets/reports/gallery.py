"""The files of `discover`: cameras.csv, skipped.csv and the gallery."""

from collections import deque
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from vericam_assets.core.files import write_text
from vericam_assets.core.parallel import in_order
from vericam_assets.discovery.cameras import DiscoveryResult
from vericam_assets.outputs.names import GALLERY_PAGE, MOST_PAGES, REPORT
from vericam_assets.parameters import METHOD
from vericam_assets.reports.facts import note_cameras
from vericam_assets.reports.pages import render
from vericam_assets.reports.pictures import thumbnail, worth_showing
from vericam_assets.sources.catalogue import count_reasons
from vericam_assets.sources.frame_tables import frames_of
from vericam_assets.sources.frames import Frame
from vericam_assets.sources.source import Source
from vericam_assets.sources.tables import write_table

_DOUBT = METHOD.joining.doubtful_below
# Pages of a bounded size keep the gallery quick to open, however many cameras there are.
CAMERAS_PER_PAGE = 60
_TYPICAL, _DOUBTFUL = 3, 2
_PAIRS = 12
_SKIPPED_SHOWN = 24


@dataclass(frozen=True)
class _Camera:
    name: str
    images: int
    typical: list[tuple[Frame, float]]
    doubtful: list[tuple[Frame, float]]


def write_discovery(discovery: DiscoveryResult, folder: Path, history: object = None) -> None:
    write_table(discovery.cameras, folder / "cameras.csv")
    write_table(skipped := discovery.skipped, folder / "skipped.csv")
    note_cameras(discovery, discovery.cameras, folder)
    ranked = discovery.images.sort(
        "confidence", "content", "image", descending=[True, False, False]
    )
    names = (
        ranked.group_by("camera")
        .agg(pl.n_unique("content"))
        .sort(
            "content", pl.col("camera").str.len_chars(), "camera", descending=[True, False, False]
        )
    )["camera"]
    shown_names = names.head(MOST_PAGES * CAMERAS_PER_PAGE)
    parts = ranked.filter(pl.col("camera").is_in(shown_names.implode())).partition_by(
        "camera", as_dict=True
    )
    cameras = [parts[name,] for name in shown_names]
    pages = [cameras[i : i + CAMERAS_PER_PAGE] for i in range(0, len(cameras), CAMERAS_PER_PAGE)]
    index = [
        {
            "file": GALLERY_PAGE.format(number + 1) if number else REPORT,
            "first": number * CAMERAS_PER_PAGE + 1,
            "last": number * CAMERAS_PER_PAGE + len(page),
        }
        for number, page in enumerate(pages)
    ]
    best = ranked.unique("view", keep="first")
    faces = dict(
        zip(
            best["view"],
            zip(best["camera"], frames_of(discovery.source, best), strict=True),
            strict=True,
        )
    )
    pairs = (
        worth_showing(discovery.camera_links(), "probability", _PAIRS)
        .select("first", "second", "probability")
        .rows()
    )
    shown = discovery.catalogue.drop_nulls("problem").head(_SKIPPED_SHOWN)
    summary = {
        "cameras": len(names),
        "doubtful": ranked.filter(pl.col("confidence") < _DOUBT).height,
        "pairs": [
            (faces[first], faces[second], probability) for first, second, probability in pairs
        ],
        "skipped": skipped.height,
        "reasons": count_reasons(skipped),
        "examples": list(zip(shown.to_dicts(), frames_of(discovery.source, shown), strict=True)),
    }
    for number, page in enumerate(pages):
        values = {"discovery": discovery, "summary": summary, "index": index, "number": number}
        shown_cameras = [_describe(discovery.source, camera) for camera in page]
        # The template would make them one at a time.
        wanted = (frame for each in shown_cameras for frame, _ in each.typical + each.doubtful)
        deque(in_order(thumbnail, wanted), 0)
        html = render(
            "gallery.html", cameras=shown_cameras, history=history, below=_DOUBT, **values
        )
        write_text(folder / str(index[number]["file"]), html)


def _describe(source: Source, images: pl.DataFrame) -> _Camera:
    """`images` are in falling order of confidence."""
    distinct = images.unique("content", keep="first", maintain_order=True)
    sure = distinct.filter(pl.col("confidence") >= _DOUBT)
    # One by day, one at dusk and one by night say more than three alike.
    by_light = sure.head(max(_TYPICAL, sure.height * 3 // 4)).sort("daylight", descending=True)
    steps = {round(i * (by_light.height - 1) / (_TYPICAL - 1)) for i in range(_TYPICAL)}
    typical = by_light[sorted(steps)] if len(sure) else sure
    doubtful = distinct.filter(pl.col("confidence") < _DOUBT)
    shown = [
        list(zip(frames_of(source, part), part["confidence"], strict=True))
        for part in (typical, doubtful.tail(_DOUBTFUL + _TYPICAL - len(typical)))
    ]
    return _Camera(images["camera"][0], images.height, *shown)
