"""What several test files share."""

import io
import shutil
import socket
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
from click.testing import CliRunner
from PIL import Image

from vericam_assets.cli import main
from vericam_assets.clustering.graph import unit_rows
from vericam_assets.core.files import content_digest
from vericam_assets.discovery.cameras import DiscoveryResult
from vericam_assets.embedding.presets import load_preset
from vericam_assets.embedding.training import TrainingJob
from vericam_assets.ledger.book import conform
from vericam_assets.sources.catalogue import build_catalogue, filter_catalogue
from vericam_assets.sources.dataset import open_dataset
from vericam_assets.sources.frame_tables import frames_of
from vericam_assets.sources.frames import Frame
from vericam_assets.sources.locations import lasting_location
from vericam_assets.sources.source import Folder
from vericam_assets.synthetic.scenes import Street

VERICAM = [sys.executable, "-m", "vericam_assets.cli"]

_TINY_NETWORK = """
[network]
backbone = "vit_tiny_patch16_224"
pretrained = false
options = { embed_dim = 32, depth = 2, num_heads = 2, drop_rate = 0.1 }
height = 64
width = 96
dimensions = 64
"""
TINY_GRID = 'base = "default"' + _TINY_NETWORK + "layers = [0, 1]\n"
TINY_POOLED = (
    'base = "paper-small"'
    + _TINY_NETWORK
    + "[triplet]\nepochs = 4\nbatches_per_epoch = 10\nvalidation_triplets = 30\n"
    + "learning_rate = 1e-3\n"
)


def vericam(*arguments, fails=False):
    """Run a command in this process and return its output. A traceback fails the test."""
    result = CliRunner().invoke(main, [str(a) for a in arguments], catch_exceptions=False)
    assert (result.exit_code != 0) == fails, result.output
    return result.output


def dataset_in(location):
    return open_dataset(lasting_location(str(location)))


def scores_in(out):
    table = pl.read_csv(out / "metrics.csv")
    return {(scenario, method, metric): value for scenario, method, metric, value in table.rows()}


def snapshot(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


DAMAGES = {
    "cut": lambda data: data[: len(data) // 2],
    "emptied": lambda data: b"",
    "zeroed": lambda data: bytes(len(data)),
    "zeroed after its header": lambda data: data[:128] + bytes(max(len(data) - 128, 0)),
}


def spoil(file, damage):
    file.write_bytes(DAMAGES[damage](file.read_bytes()))


def picture(seed=0, size=(96, 64)):
    """A smooth, colourful image that differs for each seed."""
    coarse = np.random.default_rng(seed).integers(0, 256, (4, 6, 3), dtype=np.uint8)
    return Image.fromarray(coarse).resize(size, Image.Resampling.BICUBIC)


def encoded(image, kind="PNG", **options):
    image.save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


def put_image(path, seed):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encoded(picture(seed)))


def put_frames(folder, count):
    paths = [folder / f"{seed}.png" for seed in range(count)]
    for seed, path in enumerate(paths):
        put_image(path, seed)
    return [Frame(path, content_digest(path.read_bytes())) for path in paths]


def cameras_in_space(sizes, noise, seed=0, dimensions=64):
    """Shuffled unit vectors around a centre for each camera. Within one, cosine is 1/(1+noise²)."""
    rng = np.random.default_rng(seed)
    truth = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    centres = unit_rows(rng.normal(size=(len(sizes), dimensions)))
    scatter = unit_rows(rng.normal(size=(len(truth), dimensions)))
    return unit_rows(centres[truth] + noise * scatter), truth


def training_job(streets, preset_file, scratch, max_steps=None):
    """Cameras 0 to 6 train, and 7 to 9 validate."""
    kept, _ = filter_catalogue(build_catalogue(streets, scratch), 10)
    held_out = pl.col("camera").is_in(["7", "8", "9"])
    train, val = (frames_of(Folder(streets), kept.filter(side)) for side in (~held_out, held_out))
    return TrainingJob.plan(load_preset(str(preset_file)), "cross-device", 0, max_steps, train, val)


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def wait_for(condition, what, seconds=300):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.3)
    return value


def draw_streets(root, sizes, times=("morning", "afternoon", "evening"), edit=None, seed=7):
    """Write frames of fixed cameras under names that tell nothing. Returns each one's camera."""
    root.mkdir(parents=True, exist_ok=True)
    truth = {}
    for camera, size in enumerate(sizes):
        rng = np.random.default_rng([seed, camera])
        street = Street(rng)
        for index in range(size):
            frame, _ = street.photograph(times[index % len(times)], False, rng)
            name = f"{rng.integers(10**9)}.jpg"
            (edit(frame) if edit else frame).save(root / name, quality=90)
            truth[name] = camera
    return truth


def made_up_result(sizes, root=Path(), links=(), daylight=None):
    """A discovery of perfectly found cameras `cam-0001`..., with images named `<camera>/<n>.png`.

    `links` are (camera, camera, probability), and `daylight` has a value for each camera.
    """
    vectors, views = cameras_in_space(sizes, noise=0.6, dimensions=256)
    names = [f"{view}/{row}.png" for row, view in enumerate(views)]
    light = np.array(daylight or [0.5] * len(sizes))[views]
    catalogue = pl.DataFrame({"image": names, "content": names, "daylight": light})
    cameras = [f"cam-{view + 1:04}" for view in views]
    found = pl.DataFrame({"content": names, "view": views, "camera": cameras, "confidence": 0.9})
    schema = {"first": pl.Int64, "second": pl.Int64, "probability": pl.Float64}
    pairs = pl.DataFrame(list(links), schema, orient="row")
    pairs = pairs.with_columns(kinship=pl.col("probability") * 4 - 1)
    catalogue = catalogue.with_columns(problem=(none := pl.lit(None, pl.String)), device=none)
    catalogue = conform("files", catalogue)
    return DiscoveryResult(
        Folder(root),
        "made up",
        catalogue,
        lambda: vectors,
        found.with_row_index("row").with_columns(pinned=False),
        pairs,
    )


class Feed:
    """A folder into which cameras deliver generated frames, and a folder for its results."""

    def __init__(self, source, truth, folder):
        self.truth, self._source, self._waiting = truth, source, list(truth)
        self.images, self.out = folder / "feed", folder / "results"
        self.images.mkdir(parents=True)

    def deliver(self, cameras, each):
        names = [
            name
            for camera in cameras
            for name in [name for name in self._waiting if self.truth[name] == camera][:each]
        ]
        for name in names:
            shutil.copyfile(self._source / name, self.images / name)
            self._waiting.remove(name)
        return names

    def column(self, table="cameras", column="camera", folder="current"):
        if not (file := self.out / folder / f"{table}.parquet").exists():
            return {}
        return dict(pl.read_parquet(file)["image", column].rows())

    def is_right(self, folder="current"):
        """Whether every image is filed, with one ID for each true camera."""
        found = self.column(folder=folder)
        pairs = {(self.truth[name], camera) for name, camera in found.items()}
        whole = found.keys() == {path.name for path in self.images.iterdir()} & self.truth.keys()
        return whole and len(pairs) == len(dict(pairs)) == len(set(found.values()))


TINY_READER = """
base = "cpu"
[network]
stem = [4, 8, 8]
width = 16
dropout = 0.1
""" + "".join(
    f"[{name}]\nsteps = 2\nbatch = 4\n" for name in ("scratch", "pretraining", "fine_tuning")
)
