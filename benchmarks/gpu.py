"""Training, embedding and neighbour search on a GPU, each beside its baseline.

It needs only torch and timm, downloads nothing, and generates its data. In a clone, run:

    python -m benchmarks.gpu
"""

import argparse
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from benchmarks import baselines
from benchmarks.frames import FULL_HD, draw_frames
from benchmarks.measuring import row, seconds, table
from benchmarks.vectors import hard_embeddings
from vericam_assets.clustering.gpu import nearest_on
from vericam_assets.clustering.graph import nearest
from vericam_assets.core.cache import ArrayCache
from vericam_assets.core.errors import VeriCamError
from vericam_assets.embedding.batch_embedder import BatchEmbedder
from vericam_assets.embedding.networks import create_embedder
from vericam_assets.embedding.settings import Network, Preset, TripletTraining
from vericam_assets.embedding.triplet_training import TripletTrainer
from vericam_assets.nn.devices import choose_device
from vericam_assets.sources.frames import Frame

# Reading a preset's file needs pydantic. A test holds these equal to `paper` and `default`.
PAPER = Network("pooled", baselines.PAPER, False, 224, 224, "letterbox", 512)
DEFAULT = Network("grid", baselines.DIY, True, 154, 224, "stretch", 1024, [4, 8])
_CAMERAS = 16


def time_training(
    frames: list[Frame], scratch: Path, device: str, steps: int, triplets: int
) -> None:
    """Ours includes the first decoding of every image, and one validation an epoch."""
    plain, few = baselines.plain_training(frames, triplets, device), max(steps // 20, 1)
    plain(1)
    base = few / seconds(lambda: plain(few))
    settings = TripletTraining(triplets_per_batch=triplets, validation_triplets=min(640, 5 * steps))
    batch_embedder = BatchEmbedder(
        create_embedder(Preset(PAPER)).to(device), ArrayCache(scratch / "pixels", 10**10)
    )
    trainer = TripletTrainer(batch_embedder, settings, frames, frames, seed=0)
    ours = steps / seconds(lambda: trainer.run(scratch / "state", steps))
    row("`paper` training, steps a second", f"{ours:.2f}", f"{base:.2f}", ours / base)


def time_embedding(frames: list[Frame], device: str) -> None:
    embedder = create_embedder(Preset(replace(DEFAULT, pretrained=False))).to(device)
    contenders: dict[str, tuple[Callable[[list[Frame]], object], list[Frame]]] = {
        "ours": (BatchEmbedder(embedder).embed, frames),
        "paper-style": (baselines.paper_embedding(device), frames[: len(frames) // 8]),
        "do-it-yourself": (baselines.diy_embedding(device), frames[: len(frames) // 4]),
    }
    rates = {}
    for name, (embed, some) in contenders.items():
        embed(some[: len(some) // 4])
        rates[name] = len(some) / seconds(partial(embed, some))
    ours = rates.pop("ours")
    for name, rate in rates.items():
        row(f"Embedding 1080p JPEGs, a second, against {name}", ours, rate, ours / rate)


def time_search(count: int, device: str) -> None:
    vectors, _ = hard_embeddings(count, 256)
    found, asked = [], max(count // 500, 10)
    ours = count / seconds(lambda: found.append(nearest_on(device, vectors, 16)))
    base = asked / seconds(lambda: found.append(nearest(vectors[:asked], vectors, 16)))
    np.testing.assert_allclose(found[0][1][:asked], found[1][1], atol=1e-3)
    row(
        f"Exact neighbours among {count:,}, rows a second, against the CPU", ours, base, ours / base
    )


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Time VeriCam on a GPU, beside its baselines.")
    parser.add_argument("--device", default="cuda", help="cuda, cuda:N, or cpu to try the script")
    parser.add_argument("--images", type=int, default=2048, help="32 or more")
    parser.add_argument("--steps", type=int, default=480)
    parser.add_argument("--triplets", type=int, default=TripletTraining.triplets_per_batch)
    parser.add_argument("--embeddings", type=int, default=1_000_000)
    options = parser.parse_args(arguments)
    try:
        device = choose_device(options.device)
    except VeriCamError as error:
        sys.exit(f"Error: {error}")
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU"
    print(f"{name}, {torch.get_num_threads()} cores, torch {torch.__version__}. Generated data.")
    with tempfile.TemporaryDirectory() as scratch:
        sizes = [max(options.images // _CAMERAS, 2)] * _CAMERAS
        frames = draw_frames(Path(scratch, "images"), sizes, FULL_HD)
        table("Work", "VeriCam", "Baseline", "Ratio")
        time_training(frames, Path(scratch), str(device), options.steps, options.triplets)
        time_embedding(frames, str(device))
    time_search(options.embeddings, str(device))


if __name__ == "__main__":
    main()
