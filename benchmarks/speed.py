"""Time the built-in model on 1080p JPEGs beside plain batched DINOv2-S, decoding included.

The frames are generated, and nothing is cached. Prints the table of docs/results.md.
"""

import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import click
import numpy as np
import timm
import torch
from PIL import Image

from vericam_assets.datasets.cache import ArrayCache
from vericam_assets.datasets.demo.scenes import Street
from vericam_assets.datasets.frames import Frame
from vericam_assets.embedding.devices import frozen_precision
from vericam_assets.embedding.inference import BATCH, Feeder, batches
from vericam_assets.embedding.networks import create_embedder
from vericam_assets.embedding.presets import load_preset
from vericam_assets.files import content_digest

IMAGES = 4 * BATCH
ROUNDS = 3


def draw_frames(folder: Path) -> list[Frame]:
    frames = []
    for seed in range(IMAGES):
        rng, path = np.random.default_rng(seed), folder / f"{seed}.jpg"
        picture, _ = Street(rng).photograph("afternoon", False, rng)
        picture.resize((1920, 1080)).save(path, quality=90)
        frames.append(Frame(path, content_digest(path.read_bytes())))
    return frames


def plain_embedding(frames: list[Frame]) -> Callable[[], object]:
    name = "vit_small_patch14_dinov2.lvd142m"
    model = timm.create_model(name, pretrained=True, img_size=224, num_classes=0).eval()
    prepare = timm.data.create_transform(224, crop_mode="squash", crop_pct=1)

    @torch.inference_mode()
    def embed() -> None:
        for batch in batches(frames):
            model(torch.stack([prepare(Image.open(frame.path).convert("RGB")) for frame in batch]))

    return embed


def our_embedding(frames: list[Frame], scratch: Path) -> Callable[[], object]:
    """The head is unfitted, which costs the same. Each round writes to an empty cache."""
    embedder = create_embedder(load_preset("default"))

    def embed() -> None:
        Feeder(embedder, ArrayCache(Path(tempfile.mkdtemp(dir=scratch)), 10**10)).embed(frames)

    return embed


def rate(embed: Callable[[], object]) -> float:
    started = time.perf_counter()
    embed()
    return IMAGES / (time.perf_counter() - started)


@click.command(help=__doc__)
def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        frames = draw_frames(Path(name))
        contenders = plain_embedding(frames), our_embedding(frames, Path(name))
        rounds = [[rate(embed) for embed in contenders] for _ in range(ROUNDS)]
    plain, ours = (statistics.median(rates) for rates in zip(*rounds, strict=True))
    precision = "bf16" if frozen_precision(torch.device("cpu")) else "fp32"
    print("| Precision | Images a second | Plain DINOv2-S | Ratio |\n|---|---:|---:|---:|")
    print(f"| {precision} | {ours:.1f} | {plain:.1f} | {ours / plain:.1f} |")


if __name__ == "__main__":
    main()
