"""The tests that every verifier sits, made once from the test vehicles."""

import itertools
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import polars as pl
from numpy.typing import NDArray

from vericam_assets.sources.images import Pixels
from vericam_assets.vehicles.alignment import Alignment, align
from vericam_assets.vehicles.compositing import Canvas, Composite
from vericam_assets.vehicles.marks import Random
from vericam_assets.vehicles.pairs import (
    ALIGNMENT,
    Row,
    alignment_cells,
    box_masks,
    each_row,
    load_photos,
)
from vericam_assets.vehicles.photos import Photo
from vericam_assets.vehicles.plate_finder import clone_plate, find_plate

COMPOSITED, LISTED = "composited", "listed"
STRANGERS, CLONED, SWAPPED, REPAINTED = "other vehicle", "cloned plate", "same street", "repainted"
IMPOSTORS = (STRANGERS, CLONED, SWAPPED, REPAINTED)
TRIALS = (COMPOSITED, LISTED, *IMPOSTORS)
_COMPOSITES, _OTHERS, _MOST_VEHICLES, _MOST_STRANGERS = 20, 2, 50, 300
_SCHEMA: dict[str, Any] = {
    **dict.fromkeys(("trial", "vehicle", "a", "b", "mark", "contrast"), pl.String),
    "different": pl.Boolean,
    # A JPEG that stands in for a photo, and a PNG of its differences.
    **dict.fromkeys(("edited_a", "edited_b", "mask_a", "mask_b"), pl.Binary),
    **ALIGNMENT,
}


def composite_case(canvas: Canvas, split: str, number: int, rng: Random) -> tuple[Composite, Row]:
    """Same, faint, same, strong, and so on. Both photos of each are compressed again."""
    composite, faint = Composite(canvas, split, rng), number % 4 == 1
    composite.add_distractions()
    cells: Row = {"different": bool(number % 2)}
    if cells["different"]:
        kind = composite.add_mark(composite.spot(), int(rng.integers(2)), faint=faint)
        cells |= {"mark": kind, "contrast": "faint" if faint else "strong"}
    return composite, cells | _edited(composite.photos)


def _edited(photos: Sequence[Pixels]) -> Row:
    quality = [cv2.IMWRITE_JPEG_QUALITY, 92]
    jpegs = (cv2.imencode(".jpg", photo[..., ::-1], quality)[1].tobytes() for photo in photos)
    return dict(zip(("edited_a", "edited_b"), jpegs, strict=True))


def trial_photos(root: Path, row: Row) -> list[Pixels]:
    if not row.get("edited_a"):
        return [photo.pixels for photo in load_photos(root, row)]
    return [_decoded(row[f"edited_{side}"], cv2.IMREAD_COLOR_RGB) for side in "ab"]


def trial_masks(row: Row) -> list[NDArray] | None:
    return (
        [_decoded(row[f"mask_{side}"], cv2.IMREAD_GRAYSCALE) for side in "ab"]
        if row["mask_a"]
        else None
    )


def _decoded(data: bytes, flag: int) -> Pixels:
    return np.asarray(cv2.imdecode(np.frombuffer(data, np.uint8), flag))


def _mask_cells(masks: Sequence[NDArray]) -> Row:
    pngs = (cv2.imencode(".png", mask)[1].tobytes() for mask in masks)
    return dict(zip(("mask_a", "mask_b"), pngs, strict=True))


def make_trials(root: Path, aligned: pl.DataFrame, seed: int) -> pl.DataFrame:
    """Each edited pair is aligned afresh, as `compare` would have to."""
    test, rng = aligned.filter(split="test"), np.random.default_rng([seed, 4])
    bases = test.filter(~pl.col("different"), pl.col("reason").is_null()).partition_by("vehicle")
    bases = bases[:_MOST_VEHICLES]
    photos = [
        (name, list(dict.fromkeys([*own["a"], *own.filter(~pl.col("different"))["b"]])))
        for (name,), own in test.group_by("vehicle", maintain_order=True)
    ][:_MOST_VEHICLES]
    couples = list(itertools.permutations(photos, 2))
    strangers = [
        {"vehicle": ours[0], "a": str(rng.choice(ours[1])), "b": str(rng.choice(theirs[1]))}
        for ours, theirs in (couples[n] for n in rng.permutation(len(couples))[:_MOST_STRANGERS])
    ]
    jobs = [
        *(partial(_composited, root, bases, number, seed) for number in range(len(bases))),
        *(partial(_listed, root, row) for row in test.to_dicts()),
        *(partial(_strangers, root, row) for row in strangers),
    ]
    made = each_row(lambda job: list(job()), jobs, "Making tests")
    return pl.DataFrame([row for rows in made for row in rows], _SCHEMA)


def _realigned(root: Path, row: Row) -> Row:
    return row | alignment_cells(align(*trial_photos(root, row)))


def _composited(root: Path, bases: list[pl.DataFrame], own: int, seed: int) -> Iterator[Row]:
    def canvas(row: Row) -> Canvas:
        return Canvas(trial_photos(root, row), Alignment.from_record(row))

    rng = np.random.default_rng([seed, 5, own])
    rows = bases[own].sample(fraction=1, shuffle=True, seed=seed).to_dicts()
    for number in range(_COMPOSITES):
        row = rows[number // 4 % len(rows)]
        composite, cells = composite_case(canvas(row), "test", number, rng)
        yield _realigned(root, row | cells | _mask_cells(composite.masks) | {"trial": COMPOSITED})
    for number, trial in itertools.product(range(_OTHERS), (SWAPPED, REPAINTED)):
        composite = Composite(canvas(row := rows[number % len(rows)]), "test", rng)
        if trial == REPAINTED:
            composite.repaint(number % 2)
        elif len(bases) > 1:
            composite.swap_in(canvas(bases[own - 1].row(0, named=True)), number % 2)
        else:
            continue
        yield _realigned(
            root, row | _edited(composite.photos) | {"trial": trial, "different": True}
        )


def _listed(root: Path, row: Row) -> Iterator[Row]:
    masks = box_masks(row, load_photos(root, row))
    known = not row["different"] or any(mask.any() for mask in masks)
    yield row | {"trial": LISTED} | (_mask_cells(masks) if known else {})


def _strangers(root: Path, row: Row) -> Iterator[Row]:
    yield _realigned(root, row | {"trial": STRANGERS, "different": True})
    donor, photo = (Photo.load(root / row[side]).pixels for side in "ab")
    plate, place = find_plate(donor), find_plate(photo)
    if plate is not None and place is not None:
        cells = _edited([donor, clone_plate(donor, plate, photo, place)])
        yield _realigned(root, row | cells | {"trial": CLONED, "different": True})
