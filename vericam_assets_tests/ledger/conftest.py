"""A made-up world, in which a test chooses each picture's vector."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from vericam_assets.clustering.graph import unit_rows
from vericam_assets.core.files import content_digest
from vericam_assets.discovery import transform, views
from vericam_assets.ledger import thumbnails
from vericam_assets.ledger.book import SCHEMAS, Ledger, SplitSettings, now
from vericam_assets.ledger.extension import extend
from vericam_assets.ledger.ledger_file import load_ledger, save_ledger
from vericam_assets.nn.checkpoint_files import Named
from vericam_assets.sources.source import Folder
from vericam_assets_tests.support import encoded, picture

DIMENSIONS = 256


@dataclass(frozen=True)
class FakeModel:
    """Each model shuffles the dimensions in its own way, so mixing two would show."""

    seed: int
    resolution: float = 0.3
    layout_dimensions: int = DIMENSIONS
    description: str = "made up"


class World:
    def __init__(self, folder: Path):
        self.folder, self.root = folder, folder / "images"
        self.root.mkdir()
        self.rng = np.random.default_rng(0)
        self.vectors, self.files, self.embedded = {}, {}, []
        self.ledger, self.named = Ledger(Folder(self.root)), None

    def look(self, name):
        return unit_rows(np.random.default_rng(list(name.encode())).normal(size=(1, DIMENSIONS)))[0]

    def add(self, look, count, noise=0.7, **blend):
        """Frames that show `look`, with some of other looks blended in."""
        centre = self.look(look) + sum(share * self.look(name) for name, share in blend.items())
        names = []
        for _ in range(count):
            data = encoded(picture(len(self.vectors), (24, 16)))
            scatter = noise * unit_rows(self.rng.normal(size=(1, DIMENSIONS)))
            self.vectors[content_digest(data)] = unit_rows(unit_rows(centre[None]) + scatter)[0]
            names.append(name := f"{look}-{len(self.vectors)}.png")
            (self.root / name).write_bytes(data)
            self.files[name] = content_digest(data)
        return names

    def delete(self, names):
        for name in list(names):
            (self.root / name).unlink()
            del self.files[name]

    def use_model(self, seed):
        (file := self.folder / f"model-{seed}").write_text(str(seed))
        self.named = Named(file.name, file)

    def embed(self, model, frames, *_):
        self.embedded += [frame.path.name for frame in frames]
        order = np.random.default_rng(model.seed).permutation(DIMENSIONS)
        return np.stack([self.vectors[content_digest(frame.read())][order] for frame in frames])

    def update(self, split=SplitSettings(), **options):  # noqa: B008
        rows = [(name, content, 0.5, None) for name, content in sorted(self.files.items())]
        catalogue = pl.DataFrame(rows, SCHEMAS["files"], orient="row")
        self.embedded = []
        ledger = extend(
            self.ledger, Folder(self.root), catalogue, self.named, "cpu", split=split, **options
        )
        return self._keep(ledger)

    def correct(self, correction, *arguments):
        return self._keep(correction(self.ledger.revised(now()), *arguments))

    def _keep(self, ledger):
        save_ledger(ledger, self.folder / "ledger.zip")
        self.ledger = load_ledger(self.folder / "ledger.zip")
        return self.ledger

    def of(self, names, column="camera"):
        return set(self.ledger.usable.filter(pl.col("image").is_in(names))[column])

    def camera(self, names):
        (only,) = self.of(names)
        return only

    def events(self, *kinds):
        latest = self.ledger.events.filter(revision=self.ledger.revision)
        return latest.filter(pl.col("event").is_in(kinds))["from_camera", "camera", "images"].rows()


def count_nothing(pairs, keyframes):
    """The frames must be there to be read, but made-up ones have no features."""
    for view in {view for pair in pairs for view in pair}:
        for frame in keyframes[view]:
            frame.read()
    return [0] * len(pairs)


@pytest.fixture
def world(tmp_path, monkeypatch):
    made, reduce = World(tmp_path), thumbnails._reduce

    def reduce_alike(frame):
        made.vectors[content_digest(data := reduce(frame))] = made.vectors[frame.content]
        return data

    monkeypatch.setattr(thumbnails, "_reduce", reduce_alike)
    monkeypatch.setattr(views, "count_inliers", count_nothing)
    monkeypatch.setattr(transform, "embed", made.embed)
    monkeypatch.setattr(transform, "fit_built_in", lambda frames, *_: FakeModel(len(frames)))
    monkeypatch.setattr(transform, "trained_model", lambda file: FakeModel(int(file.read_text())))
    monkeypatch.setattr(transform, "to_bytes", lambda model: str(model.seed).encode())
    monkeypatch.setattr(transform, "from_bytes", lambda stored: FakeModel(int(stored)))
    return made


@pytest.fixture
def town(world):
    """Ten cameras, `a` to `j`, of six frames each, filed once."""
    frames = {look: world.add(look, 6) for look in "abcdefghij"}
    world.update()
    return frames
