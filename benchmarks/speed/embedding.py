"""Embedding 1080p JPEGs, decoding included, in each precision that this processor has."""

import os
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch

from benchmarks import baselines
from benchmarks.frames import FULL_HD, draw_frames
from benchmarks.measuring import in_turns, row, table
from vericam_assets.core.cache import ArrayCache
from vericam_assets.embedding.batch_embedder import BatchEmbedder
from vericam_assets.embedding.networks import create_embedder
from vericam_assets.embedding.presets import load_preset
from vericam_assets.sources.frames import Frame

PAPER, DIY = "Paper-style", "Do-it-yourself"


def our_embedding(precision: str, scratch: Path) -> Callable[[list[Frame]], object]:
    """The head is unfitted, which costs the same. Each round fills an empty cache."""
    embedder = create_embedder(load_preset("default"))

    def embed(frames: list[Frame]) -> None:
        os.environ["VERICAM_CPU_PRECISION"] = precision
        BatchEmbedder(embedder, ArrayCache(Path(tempfile.mkdtemp(dir=scratch)), 10**10)).embed(
            frames
        )

    return embed


def main() -> None:
    has = {"bf16": torch.cpu._is_avx512_bf16_supported(), "int8": torch.cpu._is_vnni_supported()}
    unit = 8 * torch.get_num_threads()
    with tempfile.TemporaryDirectory() as name:
        frames = draw_frames(Path(name, "images"), [16] * unit, FULL_HD)
        contenders: dict[str, tuple[Callable[..., object], int]] = {
            PAPER: (baselines.paper_embedding("cpu"), unit),
            DIY: (baselines.diy_embedding("cpu"), 4 * unit),
        }
        for precision in ("bf16", "int8", "fp32"):
            if has.get(precision, True):
                embed = our_embedding(precision, Path(name))
                contenders[f"VeriCam in {precision}"] = embed, len(frames)
        times = in_turns({who: partial(work, frames[:n]) for who, (work, n) in contenders.items()})
    rates = {who: count / times[who] for who, (_, count) in contenders.items()}
    table("1080p JPEGs", "Images a second", "Times paper-style", "Times do-it-yourself")
    for who, rate in rates.items():
        row(who, rate, rate / rates[PAPER], rate / rates[DIY])


if __name__ == "__main__":
    main()
