"""What a registered model does once MLflow has loaded it. Stored models import `load` by name.

A picture is a path, a PIL image or a uint8 array. Each kind imports only what it needs.
"""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from vericam_assets.core.errors import VeriCamError
from vericam_assets.core.files import content_digest, read_bytes
from vericam_assets.nn.checkpoint_files import read_metadata
from vericam_assets.nn.devices import choose_device
from vericam_assets.nn.model_kinds import READER, VERIFIER
from vericam_assets.sources.frames import Frame
from vericam_assets.sources.images import losslessly

# `predict`, and the model's further attributes.
Served = tuple[Callable[[Any], Any], dict[str, Any]]


def load(checkpoint: str) -> Served:
    kind = read_metadata(path := Path(checkpoint)).get("kind", "")
    return {READER: _reader, VERIFIER: _verifier}.get(kind, _embedder)(path)


def _frames(given: Any) -> list[Frame]:
    """Of one picture, a list or an array of them, or a data frame's only column."""
    if isinstance(given, pd.DataFrame):
        given = given.squeeze("columns")
    pixels = isinstance(given, np.ndarray) and given.dtype.kind in "uif" and given.ndim < 4
    single = pixels or isinstance(given, str | Path | Image.Image)
    return [_frame(each) for each in ([given] if single else given)]


def _frame(picture: Any) -> Frame:
    if isinstance(picture, str | Path):
        return Frame(path := Path(picture), content_digest(read_bytes(path)))
    if not isinstance(picture, Image.Image):
        array = np.asarray(picture)
        if array.dtype != np.uint8 or array.shape[2:] not in ((), (3,), (4,)):
            raise VeriCamError(f"Pixels must be uint8 RGB, not {array.dtype} of {array.shape}.")
        picture = Image.fromarray(array)
    return Frame.holding(losslessly(picture))


def _embedder(path: Path) -> Served:
    from vericam_assets.embedding.batch_embedder import BatchEmbedder
    from vericam_assets.embedding.checkpoints import load_checkpoint

    network, card = load_checkpoint(path)
    embedder, preset = BatchEmbedder(network.to(choose_device("auto"))), card.preset
    known = {"thresholds": asdict(preset.thresholds), "layout_dimensions": preset.layout_dimensions}
    return lambda pictures: embedder.embed(_frames(pictures)), known


def _reader(path: Path) -> Served:
    from vericam_assets.plates.checkpoints import load_reader
    from vericam_assets.plates.reading import load_crop, read_plates

    reader = load_reader(path)[0].to(choose_device("auto"))

    def predict(pictures: Any) -> pd.DataFrame:
        crops = [load_crop(frame.path, frame.read()) for frame in _frames(pictures)]
        return pd.DataFrame(read_plates(reader, crops), columns=["text", "confidence"])

    return predict, {}


def _verifier(path: Path) -> Served:
    from vericam_assets.vehicles.checkpoints import load_verifier
    from vericam_assets.vehicles.comparing import compare_photos
    from vericam_assets.vehicles.photos import Photo

    network, card = load_verifier(path)
    network.to(choose_device("auto"))

    def predict(pairs: Any) -> pd.DataFrame:
        rows = []
        for pair in zip(pairs["a"], pairs["b"], strict=True):
            photos = [Photo.load(frame.path, frame.read()) for frame in map(_frame, pair)]
            found = compare_photos(photos, network, card, "")
            rows.append((found.verdict, found.score, found.reason))
        return pd.DataFrame(rows, columns=["verdict", "score", "reason"])

    return predict, {}
