"""The presets beside a do-it-yourself baseline, on one dataset and one protocol.

Prints the tables of docs/results.md. Finished stages are reused, so a second run takes a minute.
"""

import subprocess
import sys
from pathlib import Path

import click
import numpy as np
import polars as pl
import timm
import torch
from PIL import Image
from sklearn.cluster import HDBSCAN

from vericam_assets.benchmark import verification
from vericam_assets.benchmark.methods import ALONE, TWO_STAGE
from vericam_assets.clustering.graph import unit_rows
from vericam_assets.clustering.scores import cluster_scores
from vericam_assets.core.files import content_digest
from vericam_assets.sources.protocols import CROSS_DEVICE, SCENARIOS

PRESETS = ("default", "paper-small")
BASELINE = "DINOv2 class token"
COLUMNS = ("f1", "roc_auc", "ari", "bcubed_f", "v_measure", "groups")
_SEED = 0
_SIZE = (154, 224)


def run_preset(dataset: Path, preset: str, out: Path) -> pl.DataFrame:
    arguments = ["run", dataset, "--preset", preset, "--out", out, "--min-images", "2"]
    arguments += ["--protocol", dataset / "protocol.json", "--seed", str(_SEED)]
    command = [sys.executable, "-m", "vericam_assets.cli", *map(str, arguments)]
    subprocess.run(command, check=True, stdout=sys.stderr)
    return pl.read_parquet(out / "metrics.parquet", glob=False)


@torch.no_grad()
def class_tokens(dataset: Path, images: pl.DataFrame) -> pl.DataFrame:
    name = "vit_small_patch14_dinov2.lvd142m"
    model = timm.create_model(name, pretrained=True, img_size=_SIZE, num_classes=0).eval()
    statistics = timm.data.resolve_model_data_config(model)
    tokens = []
    for batch in images.iter_slices(32):
        pictures = [Image.open(dataset / image).convert("RGB") for image in batch["image"]]
        pixels = np.stack([np.asarray(picture.resize(_SIZE[::-1])) for picture in pictures]) / 255
        scaled = (pixels - statistics["mean"]) / statistics["std"]
        tokens.append(model(torch.from_numpy(scaled).float().permute(0, 3, 1, 2)).numpy())
    contents = [content_digest((dataset / image).read_bytes()) for image in images["image"]]
    return images.with_columns(
        embedding=pl.Series(unit_rows(np.concatenate(tokens))), content=pl.Series(contents)
    )


def hdbscan_scores(images: pl.DataFrame, min_cluster_size: int) -> dict[str, float]:
    """An image that HDBSCAN calls noise is a group of its own."""
    labels = HDBSCAN(min_cluster_size, copy=True).fit_predict(images["embedding"].to_numpy())
    groups = np.where(labels < 0, -1 - np.arange(len(labels)), labels)
    return cluster_scores(images["camera"].to_numpy(), groups)


def baseline(dataset: Path, splits: pl.DataFrame) -> dict[str, float]:
    """Like the default preset, it chooses its settings on the validation cameras."""
    val, test = (class_tokens(dataset, splits.filter(split=part)) for part in ("val", "test"))
    val_pairs, test_pairs = (
        verification.score_pairs(verification.draw_pairs(part, _SEED), part) for part in (val, test)
    )
    threshold = verification.best_pair_threshold(val_pairs)
    size = max(range(2, 11), key=lambda size: hdbscan_scores(val, size)["ari"])
    return verification.verification_scores(test_pairs, threshold) | hdbscan_scores(test, size)


def table_row(name: str, scores: dict[str, float]) -> str:
    cells = (
        f"{scores[column]:.{0 if column == 'groups' else 1}f}" if column in scores else ""
        for column in COLUMNS
    )
    return f"| {name} | {' | '.join(cells)} |"


@click.command(help=__doc__)
@click.argument("dataset", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--out", default="out/accuracy", type=click.Path(file_okay=False, path_type=Path))
def main(dataset: Path, out: Path) -> None:
    metrics = {preset: run_preset(dataset, preset, out / preset) for preset in PRESETS}

    def scores(preset: str, scenario: str, method: str) -> dict[str, float]:
        rows = metrics[preset].filter(scenario=scenario, method=method)
        return dict(rows.select("metric", "value").iter_rows())

    for scenario in SCENARIOS:
        print(f"\n| {scenario} | Pair F1 | ROC AUC | ARI | BCubed F | V-measure | Groups |")
        print("|---" + "|---:" * len(COLUMNS) + "|")
        for preset in PRESETS:
            pairs = scores(preset, scenario, "verification")
            for method in (TWO_STAGE, "leiden", "leiden+prior", "naive", "naive+prior"):
                if found := scores(preset, scenario, method):
                    print(table_row(f"`{preset}`, {method}", pairs | found))
                    pairs = {}
        if scenario == CROSS_DEVICE:
            splits = pl.read_parquet(out / PRESETS[0] / scenario / "splits.parquet", glob=False)
            print(table_row(f"{BASELINE}, HDBSCAN", baseline(dataset, splits)))
        print(table_row("Every image alone", scores(PRESETS[0], scenario, ALONE)))


if __name__ == "__main__":
    main()
