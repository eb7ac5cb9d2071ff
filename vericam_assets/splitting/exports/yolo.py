"""A split as Ultralytics and Darknet read it: a tree with a data.yaml, and a list a partition."""

import logging
import os
import posixpath
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path

import yaml

from vericam_assets.core.errors import VeriCamError, some
from vericam_assets.sources.annotations.base import Shape, each_note, note_bytes
from vericam_assets.sources.annotations.yolo import Yolo
from vericam_assets.sources.cells import text_of
from vericam_assets.sources.partition_names import SPLITS, partition_names
from vericam_assets.splitting.exports.job import Export, distinct, safe_name, spelling_of

log = logging.getLogger(__name__)

_UNTIDY = re.compile(rb"(?m)[^ -~\n\r\t]|^[ \t]+\r?$")
_READS = (
    ".avif",
    ".bmp",
    ".heic",
    ".heif",
    ".jp2",
    ".jpg",
    ".jpeg",
    ".mpo",
    ".png",
    ".tif",
    ".tiff",
    ".webp",
)
# These would lead back to the earlier split, or run its download script.
_DROPPED = ("path", "download", "minival", "nc", "names")


def write_yolo(job: Export) -> None:
    rows = job.annotated
    images, names = rows["image"].to_list(), [safe_name(image, _READS) for image in rows["image"]]
    stems = distinct(
        [f"{p}/{stem}" for p, (stem, _) in zip(rows["part"], names, strict=True)], images
    )
    places = {
        i: f"images/{stem}{name[1]}" for i, stem, name in zip(images, stems, names, strict=True)
    }
    # Ultralytics writes a JPEG that lacks its end marker again, and would do so through a link.
    mended = {i for i in images if job.links and _lacks_its_end(job.dataset.source.root / i)}
    job.place({places[image]: image for image in images if image not in mended})
    job.place({places[image]: image for image in mended}, copy=True)
    _write_labels(job, {i: f"labels/{stem}.txt" for i, stem in zip(images, stems, strict=True)})

    line = _own_paths(job) if job.links else lambda image: f"./{places[image]}"
    for suffix, table in job.variants(rows).items():
        folders = {}
        for split in SPLITS:
            if len(part := table.filter(split=split)):
                lines = "".join(f"{line(image)}\n" for image in part["image"])
                job.write(f"{split}{suffix}.txt", lines.encode())
                parts = [f"images/{each}" for each in part["part"].unique().sort()]
                folders[split] = parts if suffix else parts[0]
        job.write(f"data{suffix}.yaml", _settings(job, folders).encode())


def _settings(job: Export, folders: dict[str, str | list[str]]) -> str:
    """With no `path`, the folders start beside the file, wherever that is moved."""
    given = found.settings if isinstance(found := job.dataset.annotations, Yolo) else {}
    outdated = {*_DROPPED, *partition_names(map(str, given))}
    rest = {key: value for key, value in given.items() if key not in outdated}
    # Ultralytics insists on a train and a val.
    folders = {"train": []} | folders | {"val": folders.get("val") or folders.get("test", [])}
    classes = {"nc": len(job.class_names), "names": dict(enumerate(job.class_names))}
    return yaml.safe_dump(folders | classes | rest, sort_keys=False, allow_unicode=True)


def _write_labels(job: Export, places: dict[str, str]) -> None:
    found, source = job.dataset.annotations, job.dataset.source
    if not isinstance(found, Yolo):
        every = {image: job.shapes(image) for image in places} if found else {}
        # Ultralytics takes outlines only if all objects have one.
        objects = [shape for shapes in every.values() for shape in shapes if not shape.crowd]
        outlines = all(len(shape.outline) >= 6 for shape in objects)
        for image, shapes in every.items():
            lines = (_row(shape, outlines) for shape in shapes if not shape.crowd)
            job.write(places[image], "".join(lines).encode())
        return
    files = {places[image]: file for image, file in found.files.items() if image in places}
    contents = each_note(source, lambda file: note_bytes(source, file), list(files.values()))
    for (place, file), data in zip(list(files.items()), contents, strict=True):
        # Ultralytics drops an image whose labels have a byte-order mark, or a line of spaces.
        if _UNTIDY.search(data):
            rows = filter(None, map(str.split, text_of(data, file).splitlines()))
            job.write(place, "".join(f"{' '.join(row)}\n" for row in rows).encode())
            del files[place]
    job.place(files)


def _row(shape: Shape, outline: bool) -> str:
    left, top, width, height = shape.box
    left, top, right, bottom = (min(max(v, 0), 1) for v in (left, top, left + width, top + height))
    box = (left + right) / 2, (top + bottom) / 2, right - left, bottom - top
    values = (f"{min(max(value, 0), 1):.6f}" for value in (shape.outline if outline else box))
    return f"{shape.kind} {' '.join(values)}\n"


def _lacks_its_end(path: Path) -> bool:
    with path.open("rb", 0) as file:
        return (
            file.read(2) == b"\xff\xd8" and bool(file.seek(-2, 2)) and file.read(2) != b"\xff\xd9"
        )


def _own_paths(job: Export) -> Callable[[str], str]:
    """Of the paths to a linked folder, YOLO needs the one whose `images` has `labels` beside it."""
    images, root = job.annotated["image"], job.dataset.source.root
    if len(broken := images.filter(images.str.contains(r"[\r\n]"))):
        raise VeriCamError(f"A YOLO list cannot hold a name with a line break: {broken[0]!r}.")
    if dropped := [image for image in images if not image.lower().endswith(_READS)]:
        log.warning(
            "In the lists, Ultralytics passes over these by their suffix: %s.", some(dropped)
        )
    spelt = spelling_of(Path(job.spelt) if job.spelt and job.dataset.is_whole else root)

    def has_labels(folder: Path) -> bool:
        before, found, after = f"{folder.as_posix()}/".rpartition("/images/")
        return bool(found) and Path(before or "/", "labels", after).is_dir()

    @cache
    def choose(folder: str) -> str:
        others = job.dataset.scan.other_names(f"{folder}/")
        paths = [spelt / folder, root.resolve() / folder, *(spelt / other for other in others)]
        return os.path.normpath(next((path for path in paths if has_labels(path)), paths[0]))

    return lambda image: os.path.join(choose(posixpath.dirname(image)), posixpath.basename(image))
