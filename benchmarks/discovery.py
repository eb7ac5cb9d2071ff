"""Score discover against true cameras, on copies of the images without labels.

DATA holds the camera sets and the clips. Prints the tables of docs/results.md.
"""

import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from unittest.mock import patch

import av
import click
import numpy as np
import polars as pl
from PIL import Image, ImageChops, ImageEnhance, ImageOps

from benchmarks.camera_sets import NAMES, Dataset, overlaid
from benchmarks.measuring import row, table
from vericam_assets import discover
from vericam_assets.clustering.scores import cluster_scores
from vericam_assets.discovery.cameras import DiscoveryResult
from vericam_assets.parameters import METHOD

DRAWS = 10
BURST = 50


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


def pillarboxed(frame: Image.Image, _: str) -> Image.Image:
    return ImageOps.pad(ImageOps.fit(frame, (405, 720)), (1280, 720))


def enlarged(frame: Image.Image, _: str) -> Image.Image:
    return frame.resize((1920, 1080))


def discover_as_if_large(folder: Path) -> DiscoveryResult:
    """With the search in short signatures that thousands of views get."""
    with patch.dict(vars(METHOD.views), exact_up_to=0):
        return discover(folder)


def score_small_collections(name: str, data: Dataset, scratch: Path, bursts: int) -> None:
    orders = [np.random.default_rng(100 + draw).permutation(data.cameras) for draw in range(DRAWS)]
    for count in (1, 2, 5):
        folders = [data.copy(order[:count], scratch) for order in orders]
        found = [count_cameras(folder) for folder in folders]
        for folder in folders[:bursts]:
            add_bursts(folder)
        same = sum(count_cameras(f) == n for f, n in zip(folders[:bursts], found, strict=False))
        row(f"{count} from {name}", f"{found.count(count)} of {DRAWS}", f"{same} of {bursts}")


def score_variants(sets: Mapping[str, Dataset], scratch: Path) -> None:
    hard, easy, traps = (sets[name] for name in ("nyc-2020", "nyc-2017", "camera-traps"))
    test, dozen = hard.test_cameras, easy.cameras[-12:]
    score_discovery(
        "nyc-2020's test cameras, alone", hard, discover(hard.copy(test, scratch)), test
    )
    variants = {
        "The same with a logo and a caption": hard.altered(test, scratch, overlaid),
        "The same, enlarged to 1080p": hard.altered(test, scratch, enlarged),
        "camera-traps without EXIF": traps.altered(traps.cameras, scratch, lambda frame, _: frame),
        "12 cameras of nyc-2017, between black bars": easy.altered(dozen, scratch, pillarboxed),
    }
    for name, data in variants.items():
        score_discovery(name, data, discover(data.root), data.cameras)
    rough = discover_as_if_large(hard.copy(hard.cameras, scratch))
    score_discovery("nyc-2020, by the search for large collections", hard, rough, hard.cameras)


def score_clips(clips: Dataset, scratch: Path) -> None:
    score_discovery("clips", clips, discover(clips.copy(clips.cameras, scratch)), clips.cameras)
    for image in clips.labels:
        with av.open(str(clips.root / image)) as clip:
            (file := scratch / "stills" / f"{image}.jpg").parent.mkdir(parents=True, exist_ok=True)
            next(clip.decode(video=0)).to_image().save(file, quality=95)
    labels = {f"{image}.jpg": label for image, label in clips.labels.items()}
    stills = Dataset(scratch / "stills", labels)
    score_discovery("The first frame of each clip", stills, discover(stills.root), stills.cameras)


@click.command(help=__doc__)
@click.argument("folder", metavar="DATA", type=click.Path(exists=True, path_type=Path))
@click.option("--bursts", default=1, help="Draws to repeat with bursts.")
def main(folder: Path, bursts: int) -> None:
    sets = {name: Dataset.read(folder / name) for name in NAMES}
    hard = sets["nyc-2020"]
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        results = {name: discover(data.copy(data.cameras, scratch)) for name, data in sets.items()}
        table("discover", "ARI", "BCubed F", "V-measure", "Groups", "True cameras", "Skipped")
        for name, data in sets.items():
            score_discovery(name, data, results[name], data.cameras)
        whole = "nyc-2020's test cameras, within the whole"
        score_discovery(whole, hard, results["nyc-2020"], hard.test_cameras)
        score_variants(sets, scratch)
        score_clips(Dataset.read(folder / "clips"), scratch)
        table("Confidence, nyc-2020", "Images", "Wrong (%)")
        score_confidence(hard, results["nyc-2020"])
        table("Cameras drawn", "Exactly that many", "Same with bursts")
        for name in ("singapore-boxes", "nyc-2017"):
            score_small_collections(name, sets[name], scratch, bursts)


if __name__ == "__main__":
    main()
