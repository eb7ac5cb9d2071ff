"""A made-up world, in which a test chooses each picture's edge signature."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from vericam_assets.clustering.graph import unit_rows
from vericam_assets.core.files import content_digest
from vericam_assets.discovery import network
from vericam_assets.embedding.signature import SIGNATURE_LENGTH
from vericam_assets.ledger import arrivals
from vericam_assets.ledger.book import SCHEMAS, Ledger, SplitSettings, conform, now
from vericam_assets.ledger.extension import extend
from vericam_assets.ledger.ledger_file import load_ledger, save_ledger
from vericam_assets.nn.checkpoint_files import Named
from vericam_assets.parameters import METHOD
from vericam_assets.sources.edges import LENGTH
from vericam_assets.sources.source import Folder
from vericam_assets_tests.support import encoded, picture


class World:
    def __init__(self, folder: Path):
        self.folder, self.root = folder, folder / "images"
        self.root.mkdir()
        self.rng = np.random.default_rng(0)
        self.vectors, self.scenes, self.devices, self.files, self.embedded = {}, {}, {}, {}, []
        self.ledger, self.named = Ledger(Folder(self.root)), None

    def look(self, name):
        return unit_rows(np.random.default_rng(list(name.encode())).normal(size=(1, LENGTH)))[0]

    def add(self, look, count, noise=0.7, scene=None, device=None, **blend):
        """Frames with the edges of `look`, and some of other looks. The network sees `scene`."""
        centre = self.look(look) + sum(share * self.look(name) for name, share in blend.items())
        names = []
        for _ in range(count):
            data = encoded(picture(len(self.vectors), (24, 16)))
            scatter = noise * unit_rows(self.rng.normal(size=(1, LENGTH)))
            self.vectors[content_digest(data)] = unit_rows(unit_rows(centre[None]) + scatter)[0]
            self.scenes[content_digest(data)] = self.look(scene or look)
            self.devices[content_digest(data)] = device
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

    def signatures(self, frames):
        return np.stack([1000 * self.vectors[frame.content] for frame in frames]).astype(np.int8)

    def embed(self, named, frames, _):
        """Each model has its own length, so that mixing two would show."""
        self.embedded += [frame.path.name for frame in frames]
        length = (
            SIGNATURE_LENGTH
            + METHOD.built_in.layout
            + 200
            + (int(named.checkpoint.read_text()) + 1 if named else 0)
        )
        scenes = [self.scenes[content_digest(frame.read())] for frame in frames]
        return [scene[:length].astype(np.float16).tobytes() for scene in scenes]

    def update(self, split=SplitSettings(), **options):  # noqa: B008
        rows = [(name, c, 0.5, self.devices[c]) for name, c in sorted(self.files.items())]
        catalogue = conform("files", pl.DataFrame(rows, list(SCHEMAS["files"])[:4], orient="row"))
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


@pytest.fixture
def world(tmp_path, monkeypatch):
    made, built_in = World(tmp_path), network.note_of(None)

    def note_of(named):
        return replace(built_in, name=named.name, digest=named.digest) if named else built_in

    monkeypatch.setattr(arrivals, "signatures_of", made.signatures)
    monkeypatch.setattr(network, "embed", made.embed)
    monkeypatch.setattr(network, "note_of", note_of)
    return made


@pytest.fixture
def town(world):
    """Ten cameras, `a` to `j`, of six frames each, filed once."""
    frames = {look: world.add(look, 6) for look in "abcdefghij"}
    world.update()
    return frames
