"""YOLO: a text file of boxes for each image, in `labels/` or beside it, and perhaps a data.yaml."""

import logging
import math
import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import yaml

from vericam_assets.core.errors import passing_over_bad_files
from vericam_assets.sources.annotations.base import (
    Annotations,
    Shape,
    each_note,
    malformed,
    note_text,
)
from vericam_assets.sources.annotations.paths import depth, find_path
from vericam_assets.sources.partition_names import partition_names
from vericam_assets.sources.scan import Scan
from vericam_assets.sources.source import Folder, Source

log = logging.getLogger(__name__)

MAX_YAML_BYTES, MAX_CLASS = 1_000_000, 100_000
# Boxes may stick out of the picture a little. Larger numbers are pixels.
_LARGEST = 1.5
_SAMPLED = 200
_ROW = re.compile(r"\s*\d+(\.0*)?([\s,;]+[-+]?[\d.,]+(e-?\d+)?){4,}")
_CLASS_LISTS = re.compile(r"(?i)(^|/)(classes\.txt|_darknet\.labels|[^/]*\.names)$")


class Yolo(Annotations):
    format, relative = "yolo", True

    def __init__(self, source: Source, scan: Scan | None, file: str | None) -> None:
        """With a `scan`, its labelled images belong too, whether or not the `file` lists them."""
        self._source, self._scan, self._file = source, scan, file
        self.settings, self._names = _read_settings(source, file) if file else ({}, None)
        self.partitions = list(self._declared() if file else self._listed())

    @classmethod
    def recognise(cls, source: Source, scan: Scan) -> "Yolo | None":
        if file := settings_file(source, scan):
            return cls(source, scan, file)
        sample = scan.images[:: len(scan.images) // _SAMPLED + 1]
        files = [file for image in sample if (file := label_file(source, scan, image))]
        texts: list[str] = []
        for file in files[:20]:
            with passing_over_bad_files():
                texts += filter(None, [note_text(source, file).strip()])
        # Captions, too, are kept in a text file beside each image.
        boxes = sum(bool(_ROW.match(text)) for text in texts)
        return cls(source, scan, None) if 2 * boxes > len(texts) else None

    def _declared(self) -> Iterator[tuple[str, str]]:
        assert self._file
        source, home = self._source, posixpath.dirname(self._file)
        root = find_path(source, str(self.settings.get("path") or "."), [home]) or home
        for key, partition in partition_names(map(str, self.settings)).items():
            given = self.settings[key] or []
            for typed in given if isinstance(given, list) else [given]:
                # Beside the file comes first for a copy whose `path` still names the original.
                bases = [home, root] if self._scan and root.startswith("..") else [root, home]
                if found := find_path(source, str(typed), bases):
                    yield from ((image, partition) for image in self._images_in(found, bases))
                elif partition == "train":
                    raise malformed(
                        source, self._file, None, f"{key} is {typed}, which is not there"
                    )
                else:
                    log.warning("%s: %s is %s, which is not there.", self._file, key, typed)

    def _listed(self) -> Iterator[tuple[str, str]]:
        """Darknet lists each partition in a file of its name."""
        assert self._scan
        lists = {n: posixpath.basename(n)[:-4] for n in self._scan.notes if n.endswith(".txt")}
        meant = partition_names(stem for name, stem in lists.items() if name.count("/") < 2)
        for name, stem in lists.items():
            if (
                stem in meant
                and name.count("/") < 2
                and not _ROW.match(note_text(self._source, name))
            ):
                yield from ((image, meant[stem]) for image in self._images_in(name, [""]))

    def _images_in(self, place: str, bases: Sequence[str]) -> list[str]:
        source = self._source
        if not place.lower().endswith(".txt"):
            return [posixpath.normpath(f"{place}/{image}") for image in source.scan(place).images]
        bases = list(dict.fromkeys([posixpath.dirname(place), *bases]))
        lines = filter(None, map(str.strip, note_text(source, place).splitlines()))
        return [find_path(source, line, bases) or line for line in lines]

    @cached_property
    def files(self) -> dict[str, str]:
        """The label file of each image that has one."""
        images = {
            *(image for image, _ in self.partitions),
            *(self._scan.images if self._scan else ()),
        }
        found = ((image, label_file(self._source, self._scan, image)) for image in sorted(images))
        return {image: file for image, file in found if file}

    @cached_property
    def images(self) -> list[str]:  # type: ignore[override]
        """An image without labels shows no object, if it is listed or lies among labelled ones."""
        declared = {image for image, _ in self.partitions}
        if not self._scan:
            return sorted(declared)
        folders, scan = set(map(posixpath.dirname, self.files)), self._scan
        among = (image for image in scan.images if posixpath.dirname(image) in folders)
        return sorted(declared.union(i for i in among if declared.isdisjoint(scan.other_names(i))))

    @cached_property
    def _given_names(self) -> list[str] | None:
        lists = filter(_CLASS_LISTS.search, self._scan.notes if self._scan else ())
        if self._names is None and (file := min(lists, key=depth, default=None)):
            return [line.strip() for line in note_text(self._source, file).strip().splitlines()]
        return self._names

    @cached_property
    def names(self) -> list[str]:
        used = (shape.kind for shapes in self.shapes.values() for shape in shapes)
        return self._given_names or list(map(str, range(max(used, default=0) + 1)))

    @cached_property
    def shapes(self) -> dict[str, list[Shape]]:
        read = each_note(self._source, self._read, list(self.files.values()))
        return dict(zip(self.files, read, strict=True))

    def _read(self, file: str) -> list[Shape]:
        shapes = []
        for number, line in enumerate(note_text(self._source, file).splitlines(), 1):
            try:
                shapes += [self._shape(cells)] if (cells := line.split()) else []
            except ValueError as error:
                raise malformed(self._source, file, number, str(error)) from error
        return shapes

    def _shape(self, cells: list[str]) -> Shape:
        try:
            kind, *values = map(float, cells)
        except ValueError:
            values = []
        posed = "kpt_shape" in self.settings
        if len(values) < 4 or (len(values) == 5 and not posed) or not math.isfinite(sum(values)):
            raise ValueError("expected a class and then a box or an outline, as 0 0.5 0.5 0.1 0.2")
        classes = len(self._given_names or ()) or MAX_CLASS
        if not (kind.is_integer() and 0 <= kind < classes):
            raise ValueError(f"the class is {cells[0]}, and must be from 0 to {classes - 1}")
        outline = [] if posed or len(values) % 2 or len(values) == 4 else values
        if max(map(abs, outline or values[:4])) > _LARGEST:
            raise ValueError("places must be shares of the picture, from 0 to 1")
        if outline:
            xs, ys = outline[::2], outline[1::2]
            return Shape(
                int(kind), (min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)), outline
            )
        x, y, width, height = values[:4]
        if min(width, height) < 0:
            raise ValueError("a box cannot have a width or height below 0")
        return Shape(int(kind), (x - width / 2, y - height / 2, width, height))


def label_file(source: Source, scan: Scan | None, image: str) -> str | None:
    """In the `labels` that stands for the last `images` of its path, or else beside it."""
    for name in (image, *(scan.other_names(image) if scan else ())):
        stem = posixpath.splitext(name)[0]
        before, found, after = f"/{stem}".rpartition("/images/")
        tried = [f"{before}/labels/{after}.txt"[1:]] if found else []
        if not found and isinstance(source, Folder) and "images" in source.root.parts:
            before, _, after = f"{source.root.as_posix()}/{stem}".rpartition("/images/")
            tried = [os.path.relpath(f"{before}/labels/{after}.txt", source.root)]
        if file := next(filter(source.has, [*tried, f"{stem}.txt"]), None):
            return file
    return None


def settings_file(source: Source, scan: Scan) -> str | None:
    """The outermost YAML file that has `train` and classes, and is above nearly all the images."""
    files = sorted((n for n in scan.notes if n.lower().endswith((".yaml", ".yml"))), key=depth)
    files.sort(key=lambda name: (name.count("/"), posixpath.basename(name) != "data.yaml"))
    for file in files[:20]:
        folder = file[: file.rfind("/") + 1]
        if 2 * sum(image.startswith(folder) for image in scan.images) >= len(scan.images):
            small = source.has(file) and source.status(file).size <= MAX_YAML_BYTES
            text = note_text(source, file) if small else "?"
            if posixpath.basename(file) == "data.yaml" and not text.strip():
                return file
            if all(
                re.search(rf"(?m)(^|[{{,])\W*({key})\W*:", text) for key in ("train", "names|nc")
            ):
                return file
    return None


def _read_settings(source: Source, file: str) -> tuple[dict[str, Any], list[str] | None]:
    text = note_text(source, file, MAX_YAML_BYTES)
    try:
        # Read as text, classes such as `no`, `on` and `007` keep their names.
        settings, as_text = yaml.safe_load(text), yaml.load(text, yaml.BaseLoader)
        keys = node.value if isinstance(node := yaml.compose(text), yaml.MappingNode) else []
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        mark, cause = getattr(error, "problem_mark", None), getattr(error, "problem", error)
        raise malformed(
            source, file, mark and mark.line + 1, f"not valid YAML ({cause})"
        ) from error
    lines = {str(key.value): key.start_mark.line + 1 for key, _ in keys}
    if "train" not in partition_names(lines).values():
        raise malformed(source, file, None, "a data.yaml needs `train`, the folder of its images")
    if len(lines) < len(keys):
        key = next(key for key, _ in keys if lines[str(key.value)] != key.start_mark.line + 1)
        raise malformed(source, file, lines[str(key.value)], f"{key.value} is given twice")
    names, count = as_text.get("names") if settings.get("names") else None, as_text.get("nc")
    if isinstance(names, dict) and set(names) == set(numbers := list(map(str, range(len(names))))):
        names = [names[number] for number in numbers]
    if names and not (isinstance(names, list) and all(isinstance(name, str) for name in names)):
        raise malformed(source, file, lines["names"], "names must be a list, or numbered from 0")
    if count and not (
        re.fullmatch(r"\d{1,5}", str(count)) and int(count) == len(names or range(int(count)))
    ):
        raise malformed(source, file, lines["nc"], "nc must be the number of names")
    return settings, names or (list(map(str, range(int(count)))) if count else None)
