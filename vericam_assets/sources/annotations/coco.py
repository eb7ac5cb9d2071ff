"""COCO: JSON files of images, annotations and categories, one in all or one for each partition."""

import json
import logging
import math
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

from vericam_assets.core.errors import VeriCamError, passing_over_bad_files, some
from vericam_assets.sources.annotations.base import Annotations, Shape, malformed, note_text
from vericam_assets.sources.annotations.paths import depth, find_path
from vericam_assets.sources.partition_names import partition_names
from vericam_assets.sources.scan import Scan
from vericam_assets.sources.source import Source

log = logging.getLogger(__name__)

LISTS = ("images", "annotations", "categories")
# More JSON files than this are notes on single images, which are not opened.
_MOST_FILES = 50


class Entry(NamedTuple):
    """An image, as the file has it."""

    record: dict[str, Any]
    # Each with its category's place among the dataset's.
    annotations: list[tuple[int, dict[str, Any]]]


class Coco(Annotations):
    format = "coco"

    def __init__(self, source: Source, texts: dict[str, str], scan: Scan | None) -> None:
        self._source, self._texts, self._scan = source, texts, scan
        self.entries: dict[str, Entry] = {}
        self.categories: list[dict[str, Any]] = []
        # All other fields, such as `info` and `licenses`.
        self.rest: dict[str, Any] = {}
        self.partitions = []
        for file in texts:
            self._add(file)
        self.images = sorted(self.entries)
        texts.clear()

    @classmethod
    def recognise(cls, source: Source, scan: Scan) -> "Coco | None":
        files = [name for name in scan.notes if name.lower().endswith(".json")]
        if len(files) > _MOST_FILES:
            sizes = Counter(map(posixpath.dirname, files))
            files = [n for n in files if sizes[posixpath.dirname(n)] <= _MOST_FILES or "coco" in n]
        texts = {}
        # Captions and keypoints describe the same images as the instances do.
        for file in sorted(files, key=lambda n: ("instances" not in n, depth(n)))[:_MOST_FILES]:
            with passing_over_bad_files():
                text = note_text(source, file)
                if _is_coco(file, text):
                    texts[file] = text
        return cls(source, texts, scan) if texts else None

    def _add(self, file: str) -> None:
        try:
            content = json.loads(self._texts[file])
        except (ValueError, RecursionError) as error:
            line, cause = getattr(error, "lineno", None), getattr(error, "msg", "too deep")
            raise malformed(self._source, file, line, f"not valid JSON ({cause})") from error
        if not isinstance(content, dict) or "images" not in content:
            raise malformed(self._source, file, None, "a COCO file needs a list of `images`")
        images = self._by_id(file, content, "images", "file_name")
        kinds = self._kinds(self._by_id(file, content, "categories", "name"))
        entries = {key: Entry(record, []) for key, record in images.items()}
        for place, each in enumerate(self._listed(file, content, "annotations")):
            image, kind = _id(each.get("image_id")), _id(each.get("category_id"))
            if cause := (
                (image not in entries and f"no image has the ID {image}")
                or (kind not in kinds and f"no category has the ID {kind}")
                or (each.get("bbox") and not _is_box(each["bbox"]) and "a bbox is four numbers")
            ):
                raise self._error(file, "annotations", place, cause)
            entries[image].annotations.append((kinds[kind], each))

        found = dict(zip(self._locate(file, list(images.values())), entries.values(), strict=True))
        if len(found) < len(entries):
            twice = Counter(each["file_name"] for each in images.values()).most_common(1)[0][0]
            raise malformed(self._source, file, None, f"two images are the file {twice}")
        words = re.split(r"[\W_]+", file)
        if partition := next(reversed(partition_names(words).values()), None):
            self.partitions += [(image, partition) for image in found]
        # An image that two partitions list alike is a leak, and nothing is lost of it.
        if lost := [
            image
            for image, entry in found.items()
            if (kept := self.entries.setdefault(image, entry)) is not entry
            and len(kept.annotations) != len(entry.annotations)
        ]:
            log.warning("%s annotates %s again, and is passed over there.", file, some(lost, 2))
        self.rest = {k: v for k, v in content.items() if k not in LISTS} | self.rest

    def _listed(self, file: str, content: dict[str, Any], key: str) -> list[dict[str, Any]]:
        if not isinstance(listed := content.get(key) or [], list):
            raise self._error(file, key, None, f"`{key}` must be a list")
        for place, each in enumerate(listed):
            if not isinstance(each, dict):
                raise self._error(file, key, place, f"each of `{key}` must be an object")
        return listed

    def _by_id(self, file: str, content: dict[str, Any], key: str, name: str) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for place, each in enumerate(self._listed(file, content, key)):
            if each.get("id") is None or not isinstance(each.get(name), str):
                raise self._error(file, key, place, f"each of `{key}` needs an id and a {name}")
            if found.setdefault(_id(each["id"]), each) is not each:
                raise self._error(file, key, place, f"two of `{key}` have the ID {each['id']}")
        return found

    def _kinds(self, categories: dict[str, Any]) -> dict[str, int]:
        """Files may number one class differently. Roboflow gives two the same name."""
        kinds: dict[str, int] = {}
        for key, category in categories.items():
            known = [(each["name"].strip(), each["id"]) for each in self.categories]
            same = [p for p, (name, _) in enumerate(known) if name == category["name"].strip()]
            free = sorted(
                set(same) - {*kinds.values()}, key=lambda p: (known[p][1] != category["id"], p)
            )
            kinds[key] = free[0] if free else len(self.categories)
            self.categories += [] if free else [category]
        return kinds

    def _locate(self, file: str, images: Sequence[dict[str, Any]]) -> Iterator[str]:
        """Beside the file, or in a folder that is named `images` or as the file is."""
        home, stem = posixpath.split(posixpath.splitext(file)[0])
        own = dict.fromkeys([stem, stem.partition("_")[2], stem.rpartition("_")[2]])
        inner = [
            each
            for name in filter(None, own)
            for each in (name, f"images/{name}", f"{name}/images")
        ]
        outer = dict.fromkeys([home, posixpath.dirname(home)])
        bases = [posixpath.join(a, b) for a in outer for b in (*inner, "images", "data", "")]
        bases = [base for base in map(posixpath.normpath, bases) if self._source.has(base)]
        for record in images:
            typed = record["file_name"]
            found = find_path(self._source, typed, bases)
            if (
                not found
                and len(alike := self._by_name[posixpath.basename(typed.replace("\\", "/"))]) == 1
            ):
                found = alike[0]
            yield found or posixpath.join(home, typed)

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        names = defaultdict(list)
        for image in (self._scan or self._source.scan()).images:
            names[posixpath.basename(image)].append(image)
        return names

    def _error(self, file: str, key: str, place: int | None, cause: str) -> VeriCamError:
        text = self._texts[file]
        return malformed(
            self._source, file, text.count("\n", 0, _start(text, key, place)) + 1, cause
        )

    @cached_property
    def names(self) -> list[str]:
        return [category["name"].strip() for category in self.categories]

    @cached_property
    def shapes(self) -> dict[str, list[Shape]]:
        return {
            image: [shape for kind, each in entry.annotations if (shape := _shape(kind, each))]
            for image, entry in self.entries.items()
        }

    def size(self, image: str) -> tuple[float, float] | None:
        size = tuple(map(self.entries[image].record.get, ("width", "height")))
        return size if all(isinstance(n, int | float) and n > 0 for n in size) else None  # type: ignore[return-value]


def _is_coco(file: str, text: str) -> bool:
    """One that was cut short counts too, or its images would lose their boxes without a word."""
    if '"images"' in text and '"file_name"' in text:
        return '"categories"' in text or '"category_id"' in text or _is_cut(text)
    return bool(re.search("coco|instances", posixpath.basename(file))) and _is_cut(text)


def _is_cut(text: str) -> bool:
    return text.count("{") > text.count("}") or not text.strip()


def _id(value: object) -> str:
    """1, 1.0 and "1" are one ID."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _is_box(box: object) -> bool:
    with suppress(TypeError, ValueError):
        return isinstance(box, list) and len(box) == 4 and math.isfinite(sum(map(float, box)))
    return False


def _shape(kind: int, annotation: dict[str, Any]) -> Shape | None:
    outlines = annotation.get("segmentation")
    one = isinstance(outlines, list) and len(outlines) == 1 and isinstance(outlines[0], list)
    outline = annotation["segmentation"][0] if one else ()
    box = list(map(float, annotation.get("bbox") or ()))
    return Shape(kind, box, outline, bool(annotation.get("iscrowd"))) if box else None


def _start(text: str, key: str, place: int | None) -> int:
    """Where in a valid JSON object the value of `key` starts, or that item of its list."""
    decode, gap = json.JSONDecoder().raw_decode, re.compile(r"[\s,:]*")

    def skip(at: int) -> int:
        found = gap.match(text, at)
        return found.end() if found else at

    at = skip(text.index("{") + 1)
    while (name := decode(text, at))[0] != key:
        at = skip(decode(text, skip(name[1]))[1])
    at = skip(name[1])
    for number in range(0 if place is None else place + 1):
        at = skip(decode(text, at)[1] if number else at + 1)
    return at
