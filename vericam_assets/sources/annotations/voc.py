"""Pascal VOC: an XML file of boxes for each image, in `Annotations/` or beside it."""

import math
import posixpath
import re
from collections import Counter
from contextlib import suppress
from functools import cached_property

from lxml import etree

from vericam_assets.core.errors import passing_over_bad_files
from vericam_assets.sources.annotations.base import (
    Annotations,
    Shape,
    each_note,
    malformed,
    note_bytes,
    note_text,
)
from vericam_assets.sources.annotations.paths import pairing_key
from vericam_assets.sources.partition_names import partition_names
from vericam_assets.sources.scan import Scan
from vericam_assets.sources.source import Source

MAX_XML_BYTES = 50_000_000
SIDES = ("xmin", "ymin", "xmax", "ymax")
_SETS = re.compile(r"(?i)(.*?)ImageSets/(?:Main/|Segmentation/)?([^/]+)\.txt")
_Read = tuple[tuple[float, float] | None, list[tuple[str, list[float]]]]


class Voc(Annotations):
    format = "voc"

    def __init__(
        self, source: Source, scan: Scan, images: list[str], files: dict[str, str]
    ) -> None:
        self._source, self._scan, self.files = source, scan, files
        folders = set(map(posixpath.dirname, files))
        self.images = [image for image in images if posixpath.dirname(image) in folders]

    @classmethod
    def recognise(cls, source: Source, scan: Scan, images: list[str]) -> "Voc | None":
        if not (xml := {pairing_key(n): n for n in scan.notes if n.lower().endswith(".xml")}):
            return None
        stems = Counter(stem for _, stem in xml)
        alone = {stem: name for (_, stem), name in xml.items() if stems[stem] == 1}
        keys = {image: pairing_key(image) for image in images}
        uses = Counter(stem for _, stem in keys.values())
        files = {
            image: file
            for image, key in keys.items()
            if (file := xml.get(key) or (uses[key[1]] == 1 and alone.get(key[1])))
        }
        for file in list(files.values())[:5]:
            with passing_over_bad_files():
                if "annotation" in note_text(source, file, MAX_XML_BYTES)[:1000]:
                    return cls(source, scan, images, files)
        return None

    @cached_property
    def partitions(self) -> list[tuple[str, str]]:  # type: ignore[override]
        sets = [found for name in self._scan.notes if (found := _SETS.fullmatch(name))]
        sets = [each for each in sets if "/main/" in each[0].lower()] or sets
        meant, rows = partition_names(each[2] for each in sets), []
        for each in sets:
            name, root, part = each[0], each[1], each[2]
            # `trainval` only repeats train and val.
            repeats = part.lower() == "trainval" and self._source.has(name[:-7] + ".txt")
            if part in meant and not repeats:
                images = {pairing_key(i)[1]: i for i in self.images if i.startswith(root)}
                for line in filter(
                    None, map(str.strip, note_text(self._source, name).splitlines())
                ):
                    stem = posixpath.basename(line)
                    image = images.get(stem) or images.get(pairing_key(line)[1])
                    rows.append((image or f"{root}JPEGImages/{line}.jpg", meant[part]))
        return rows

    def document(self, image: str) -> etree._Element:
        data = note_bytes(self._source, file := self.files[image], MAX_XML_BYTES)
        parser = etree.XMLParser(resolve_entities=False, no_network=True)
        try:
            return etree.fromstring(data, parser)
        except etree.XMLSyntaxError as error:
            cause = str(error.msg).split(", line ")[0]
            raise malformed(self._source, file, error.lineno, f"not valid XML ({cause})") from error

    def _read(self, image: str) -> _Read:
        document, objects = self.document(image), []
        for each in document.iterfind("{*}object"):
            name = (each.findtext("{*}name") or "").strip()
            box = [_number(each.findtext(f"{{*}}bndbox/{{*}}{side}")) for side in SIDES]
            if not (name and math.isfinite(sum(box))):
                cause = f"an object needs a name, and a bndbox with the numbers {', '.join(SIDES)}"
                raise malformed(self._source, self.files[image], each.sourceline, cause)  # type: ignore[arg-type]
            objects.append((name, box))
        width, height = (
            _number(document.findtext(f"{{*}}size/{{*}}{s}")) for s in ("width", "height")
        )
        return (width, height) if width > 0 and height > 0 else None, objects

    @cached_property
    def _contents(self) -> dict[str, _Read]:
        read = each_note(self._source, self._read, list(self.files))
        return dict(zip(self.files, read, strict=True))

    @cached_property
    def names(self) -> list[str]:
        return sorted({name for _, objects in self._contents.values() for name, _ in objects})

    @cached_property
    def shapes(self) -> dict[str, list[Shape]]:
        """The sides are taken as distances from the corner, as labelling tools write them."""
        kinds = {name: kind for kind, name in enumerate(self.names)}
        return {
            image: [
                Shape(kinds[name], (min(a, c), min(b, d), abs(c - a), abs(d - b)))
                for name, (a, b, c, d) in objects
            ]
            for image, (_, objects) in self._contents.items()
        }

    def size(self, image: str) -> tuple[float, float] | None:
        return self._contents[image][0] if image in self.files else None


def _number(text: str | None) -> float:
    with suppress(ValueError):
        return float(text or "")
    return math.nan
