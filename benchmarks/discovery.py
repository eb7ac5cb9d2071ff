"""Score discover, split and audit against true cameras, on copies of the images without labels.

DATA holds nyc-2020 and nyc-2017. Prints the tables of docs/results.md.
"""

import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import click
import numpy as np
import polars as pl
from PIL import Image, ImageChops, ImageDraw, ImageEnhance, ImageFont

from benchmarks.measuring import row, table
from vericam_assets import discover
from vericam_assets.clustering.scores import cluster_scores
from vericam_assets.discovery.cameras import DiscoveryResult
from vericam_assets.parameters import METHOD
from vericam_assets.sources.catalogue import read_labels
from vericam_assets.sources.labels import Label
from vericam_assets.sources.protocols import read_protocol
from vericam_assets.splitting.audit import audit_split
from vericam_assets.splitting.fair import SplitPlan, fair_split

SEEDS = range(5)
DRAWS = 10
BURST = 50
_FIFTHS = ("train", "train", "train", "val", "test")


@dataclass(frozen=True)
class Dataset:
    root: Path
    labels: Mapping[str, Label]

    @property
    def cameras(self) -> list[str]:
        return sorted({str(label.camera) for label in self.labels.values()})

    def images_of(self, cameras: Iterable[str]) -> list[str]:
        chosen = set(cameras)
        return [image for image, label in self.labels.items() if label.camera in chosen]

    def copy(self, cameras: Iterable[str], scratch: Path) -> Path:
        folder = Path(tempfile.mkdtemp(dir=scratch))
        for image in self.images_of(cameras):
            (folder / image).parent.mkdir(exist_ok=True)
            shutil.copyfile(self.root / image, folder / image)
        return folder

    def leak(self, splits: pl.DataFrame, part: str) -> float:
        train = {self.labels[image].camera for image in splits.filter(split="train")["image"]}
        held = splits.filter(split=part)["image"]
        return 100 * float(np.mean([self.labels[image].camera in train for image in held]))

    def night(self, images: Iterable[str]) -> float:
        return 100 * float(np.mean([self.labels[image].time == "night" for image in images]))


def score_discovery(
    name: str, data: Dataset, discovery: DiscoveryResult, cameras: Iterable[str]
) -> None:
    """A skipped frame counts as a group of its own."""
    found, images = dict(discovery.cameras["image", "camera"].rows()), data.images_of(cameras)
    truth = [str(data.labels[image].camera) for image in images]
    scores = cluster_scores(truth, [found.get(image, image) for image in images])
    figures = (scores[metric] for metric in ("ari", "bcubed_f", "v_measure"))
    row(name, *figures, int(scores["groups"]), len(set(truth)), len(set(images) - found.keys()))


def score_confidence(data: Dataset, discovery: DiscoveryResult) -> None:
    """An image is wrong outside its camera's largest group, or in a group that another leads."""
    truth = {image: label.camera for image, label in data.labels.items()}
    overlap = pl.len().over("truth", "camera")
    images = discovery.cameras.with_columns(truth=pl.col("image").replace_strict(truth))
    images = images.with_columns(overlap=overlap).with_columns(
        wrong=pl.any_horizontal(
            pl.col("overlap") < pl.max("overlap").over(c) for c in ("truth", "camera")
        )
    )
    for low, high in ((0, 0.4), (0.4, 0.5), (0.5, 0.6), (0.6, 0.7), (0.7, 1.01)):
        band = images.filter(pl.col("confidence").is_between(low, high, "left"))
        row(f"{low} to {min(high, 1)}", band.height, 100 * float(band["wrong"].to_numpy().mean()))


def score_splits(name: str, data: Dataset, discovery: DiscoveryResult) -> list[pl.DataFrame]:
    splits = [fair_split(discovery, SplitPlan.parse(None, None), seed, {}) for seed in SEEDS]
    whole = data.night(discovery.cameras["image"])
    parts = [(s.part(p)["image"], share) for s in splits for p, share in s.plan.shares.items()]
    leaks = [float(np.mean([data.leak(s.table, p) for s in splits])) for p in ("test", "val")]
    row(
        name,
        *leaks,
        100 * float(np.mean([split.leaks["test"].estimate for split in splits])),
        max(100 * abs(len(images) / discovery.images.height - share) for images, share in parts),
        max(abs(data.night(images) - whole) for images, _ in parts),
    )
    return [split.table.select("image", "split") for split in splits]


def drawn_splits(data: Dataset, by_image: float) -> Iterator[pl.DataFrame]:
    """A share `by_image` of the cameras is split image by image, and the rest stay whole."""
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        whole = {c: _FIFTHS[i % 5] for i, c in enumerate(rng.permutation(data.cameras))}
        mixed = set(rng.permutation(data.cameras)[: round(by_image * len(whole))])
        parts = [
            str(rng.choice(_FIFTHS)) if label.camera in mixed else whole[label.camera]
            for label in data.labels.values()
        ]
        yield pl.DataFrame({"image": list(data.labels), "split": parts})


def score_audits(
    name: str, data: Dataset, discovery: DiscoveryResult, ours: list[pl.DataFrame]
) -> None:
    kinds = {"random": 1.0, "by true camera": 0.0, "half and half": 0.5}
    splits = {kind: list(drawn_splits(data, share)) for kind, share in kinds.items()}
    for kind, tables in (splits | {"`split`'s own": ours}).items():
        truth = np.array([data.leak(given, "test") for given in tables])
        audits = [audit_split(discovery, given) for given in tables]
        estimate, upper = (
            100 * np.array([(a.leaked_fraction, a.leaked_fraction_upper) for a in audits]).T
        )
        figures = truth.mean(), estimate.mean(), np.abs(estimate - truth).max(), upper.mean()
        row(f"{name}, {kind}", *map(float, figures), f"{(truth <= upper).sum()} of {len(tables)}")


def count_cameras(folder: Path) -> int:
    return discover(folder).cameras["camera"].n_unique()


def add_bursts(folder: Path) -> None:
    """Each copy is shifted by up to two pixels, and a little lighter or darker."""
    for path in sorted(folder.rglob("*.jpg")):
        rng, original = np.random.default_rng(list(path.name.encode())), Image.open(path)
        for copy in range(BURST):
            shifted = ImageChops.offset(original, *rng.integers(-2, 3, 2).tolist())
            jittered = ImageEnhance.Brightness(shifted).enhance(rng.uniform(0.95, 1.05))
            jittered.save(path.with_stem(f"{path.stem}-{copy}"), quality=85)


def add_overlays(folder: Path) -> Path:
    """Frames become 1280x720 JPEGs with one logo, and a caption that differs for each."""
    for number, path in enumerate(sorted(folder.rglob("*.jpg"))):
        frame = Image.open(path).convert("RGB").resize((1280, 720))
        draw, font = ImageDraw.Draw(frame), ImageFont.load_default(44)
        draw.ellipse((1080, 560, 1250, 700), "navy", "white", 5)
        draw.text((1165, 630), "CITY", "yellow", font, "mm")
        draw.text(
            (20, 8), f"TRAFFIC {number:06}", "white", font, stroke_width=3, stroke_fill="black"
        )
        frame.save(path, quality=80)
    return folder


def enlarge(folder: Path) -> Path:
    for path in folder.rglob("*.jpg"):
        Image.open(path).convert("RGB").resize((1920, 1080)).save(path, quality=90)
    return folder


def discover_as_if_large(folder: Path) -> DiscoveryResult:
    """With an approximate search that compares each frame with about 110 others."""
    with patch.dict(vars(METHOD.search), exact_up_to=1000, cell=16, compared=32, all_pairs_up_to=0):
        return discover(folder)


def score_small_collections(data: Dataset, scratch: Path, bursts: int) -> None:
    orders = [np.random.default_rng(draw).permutation(data.cameras) for draw in range(DRAWS)]
    for count in (1, 2, 5):
        folders = [data.copy(order[:count], scratch) for order in orders]
        found = [count_cameras(folder) for folder in folders]
        for folder in folders[:bursts]:
            add_bursts(folder)
        same = sum(count_cameras(f) == n for f, n in zip(folders[:bursts], found, strict=False))
        row(count, f"{found.count(count)} of {DRAWS}", f"{same} of {bursts}")


@click.command(help=__doc__)
@click.argument("folder", metavar="DATA", type=click.Path(exists=True, path_type=Path))
@click.option("--bursts", default=1, help="Draws to repeat with bursts; each takes minutes.")
def main(folder: Path, bursts: int) -> None:
    roots = {name: folder.resolve() / name for name in ("nyc-2020", "nyc-2017")}
    sets = {name: Dataset(root, read_labels(root)) for name, root in roots.items()}
    hard, protocol = sets["nyc-2020"], read_protocol(roots["nyc-2020"] / "protocol.json")
    test = [camera for (camera, _), split in protocol.members.items() if split == "test"]
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        results = {name: discover(data.copy(data.cameras, scratch)) for name, data in sets.items()}
        table("discover", "ARI", "BCubed F", "V-measure", "Groups", "True cameras", "Skipped")
        for name, data in sets.items():
            score_discovery(name, data, results[name], data.cameras)
        score_discovery(
            "nyc-2020's test cameras, within the whole", hard, results["nyc-2020"], test
        )
        score_discovery(
            "nyc-2020's test cameras, alone", hard, discover(hard.copy(test, scratch)), test
        )
        overlaid = discover(add_overlays(hard.copy(test, scratch)))
        score_discovery("The same at 1280x720, with a logo and a caption", hard, overlaid, test)
        for name, data in sets.items():
            enlarged = discover(enlarge(data.copy(data.cameras, scratch)))
            score_discovery(f"{name}, enlarged to 1080p", data, enlarged, data.cameras)
        rough = discover_as_if_large(hard.copy(hard.cameras, scratch))
        score_discovery("nyc-2020, by approximate search", hard, rough, hard.cameras)
        table("Confidence, nyc-2020", "Images", "Wrong (%)")
        score_confidence(hard, results["nyc-2020"])
        table(
            "split", "Leak into test", "Into val", "Reported for test", "Worst share", "Worst night"
        )
        ours = {name: score_splits(name, data, results[name]) for name, data in sets.items()}
        table("audit", "True leak", "Estimate", "Worst error", "Upper bound", "Upper holds")
        for name, data in sets.items():
            score_audits(name, data, results[name], ours[name])
        table("Cameras from nyc-2017", "Exactly that many", "Same with bursts")
        score_small_collections(sets["nyc-2017"], scratch, bursts)


if __name__ == "__main__":
    main()
