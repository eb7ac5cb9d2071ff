"""The real sets that are labelled by camera, and draws from them."""

import shutil
import tempfile
import zlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image, ImageDraw, ImageFont

from vericam_assets.core.home import file_memos
from vericam_assets.discovery.collection import read_collection
from vericam_assets.sources.catalogue import read_labels
from vericam_assets.sources.dataset import open_dataset
from vericam_assets.sources.labels import Label
from vericam_assets.sources.protocols import read_protocol

NAMES = ("nyc-2020", "nyc-2017", "nyc-city", "singapore-boxes", "camera-traps")


@dataclass(frozen=True)
class Dataset:
    root: Path
    labels: Mapping[str, Label]

    @classmethod
    def read(cls, root: Path) -> "Dataset":
        return cls(root.resolve(), read_labels(root.resolve()))

    @cached_property
    def catalogue(self) -> pl.DataFrame:
        return read_collection(open_dataset(str(self.root)), file_memos())

    @property
    def cameras(self) -> list[str]:
        return sorted({str(label.camera) for label in self.labels.values()})

    @property
    def test_cameras(self) -> list[str]:
        """Those on which no setting may be chosen. Only a set with a protocol has any."""
        if not (file := self.root / "protocol.json").exists():
            return []
        return [
            camera for (camera, _), split in read_protocol(file).members.items() if split == "test"
        ]

    def truth(self, images: Iterable[str]) -> list[str]:
        return [str(self.labels[image].camera) for image in images]

    def images_of(self, cameras: Iterable[str]) -> list[str]:
        chosen = set(cameras)
        return [image for image, label in self.labels.items() if label.camera in chosen]

    def copy(self, cameras: Iterable[str], scratch: Path) -> Path:
        folder = Path(tempfile.mkdtemp(dir=scratch))
        for image in self.images_of(cameras):
            (folder / image).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(self.root / image, folder / image)
        return folder

    def altered(
        self,
        cameras: Iterable[str],
        scratch: Path,
        alter: Callable[[Image.Image, str], Image.Image],
    ) -> "Dataset":
        """A copy with no EXIF, in which `alter` has had each frame and its name."""
        folder = self.copy(cameras := list(cameras), scratch)
        for image in (images := self.images_of(cameras)):
            alter(Image.open(folder / image).convert("RGB"), image).save(folder / image, quality=90)
        return Dataset(folder, {image: self.labels[image] for image in images})

    def leak(self, splits: pl.DataFrame, part: str) -> float:
        train = set(self.truth(splits.filter(split="train")["image"]))
        held = self.truth(splits.filter(split=part)["image"])
        return 100 * float(np.mean([camera in train for camera in held]))


def overlaid(frame: Image.Image, name: str) -> Image.Image:
    """With a large logo and a caption, both well inside the scene."""
    draw = ImageDraw.Draw(frame := frame.resize((640, 360)))
    draw.ellipse((430, 200, 570, 310), "navy", "white", 5)
    draw.text((500, 255), "CITY", "yellow", ImageFont.load_default(44), "mm")
    caption = f"TRAFFIC 2026-03-01 {zlib.crc32(name.encode()) % 10**6:06}"
    font = ImageFont.load_default(30)
    draw.text((20, 60), caption, "white", font, stroke_width=3, stroke_fill="black")
    return frame
