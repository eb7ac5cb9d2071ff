"""What a user says about cameras. It pins the images concerned, so no later run undoes it."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from vericam_assets.core.errors import VeriCamError
from vericam_assets.ledger import lasting_split
from vericam_assets.ledger.book import USER, Event, Ledger
from vericam_assets.ledger.identity import record_changes
from vericam_assets.sources.labels import camera_id
from vericam_assets.sources.scan import ImageIndex

# In place of a camera, this asks for a new one.
NEW = "new"
_LONGEST_NAME = 100
_CAMERA = pl.col("camera")


class NoSuchCameraError(VeriCamError):
    """Whoever knows where the results are can say how to list their cameras."""


def merge(ledger: Ledger, cameras: Sequence[str]) -> Ledger:
    """The first camera keeps its ID."""
    kept, *others = dict.fromkeys(_existing(ledger, camera) for camera in cameras)
    if not others:
        raise VeriCamError("Name two different cameras, or more.")
    ledger = _pin(ledger, _CAMERA.is_in([kept, *others]))
    return _assign(ledger, _CAMERA.is_in(others), kept)


def move(ledger: Ledger, images: Sequence[str], camera: str) -> Ledger:
    contents = dict(ledger.usable["image", "content"].rows())
    index = ImageIndex(ledger.root, contents)
    names = [index.find(image, Path.cwd()) for image in images]
    for typed, name in zip(images, names, strict=True):
        if name not in contents:
            raise VeriCamError(f"{typed} is not among the filed images of {ledger.source}.")
    if camera == NEW and NEW not in ledger.names:
        ledger, (target,) = ledger.new_names(1)
    else:
        target = _existing(ledger, camera)
    moved = pl.col("content").is_in([contents[name] for name in names])
    # The frames that they leave are pinned too, or those would follow them.
    left = _views(ledger).is_in(_views(ledger).filter(moved).implode())
    ledger = _assign(_pin(ledger, moved | left | _CAMERA.eq(target)), moved, target)
    sure = pl.when(moved).then(1.0).otherwise("confidence").alias("confidence")
    return replace(ledger, images=ledger.images.with_columns(sure))


def rename(ledger: Ledger, camera: str, name: str) -> Ledger:
    old, new = _existing(ledger, camera), camera_id(name, "The new name")
    if not new or new == NEW or len(new) > _LONGEST_NAME or not new.isprintable():
        raise VeriCamError(
            f"{name!r} cannot be a camera's name. Give 1 to {_LONGEST_NAME} printable characters "
            "that do not read as 'new' or 'unknown'."
        )
    if new in ledger.names or re.fullmatch(r"cam-\d{4,}", new):
        raise VeriCamError(
            f"{new} is taken or reserved, and an ID is never used twice. To make two cameras one, "
            "merge them."
        )
    own = _CAMERA.eq(old)
    # Only its main view is pinned, so that a stray can still find its own camera.
    main = _views(ledger) == _views(ledger).filter(own).drop_nulls().mode().min()
    ledger = _pin(ledger, own & main.fill_null(True))
    event = Event("renamed", new, old, ledger.images.filter(own).height, USER)
    renamed = ledger.images.with_columns(_CAMERA.replace(old, new))
    return replace(ledger.with_events(event), images=renamed)


def mend(ledger: Ledger, cameras: Sequence[str]) -> Ledger:
    """Mend these cameras' leaks, or else all."""
    leaking = set(lasting_split.leaks(ledger)["camera"])
    chosen = {_existing(ledger, camera) for camera in cameras} or leaking
    if not chosen & leaking:
        raise VeriCamError("Nothing to mend: " + ("these do not leak." if cameras else "no leak."))
    return lasting_split.mend(ledger, chosen & leaking, USER)


def _existing(ledger: Ledger, typed: str) -> str:
    name = camera_id(typed, "The camera")
    if name in ledger.successors:
        raise VeriCamError(f"{name} is now {ledger.successors[name]}.")
    if name is None or name not in ledger.names:
        raise NoSuchCameraError(f"There is no camera {typed}.")
    return name


def _views(ledger: Ledger) -> pl.Expr:
    views = dict(ledger.exemplars["content", "view"].rows())
    return pl.col("anchor").replace_strict(views, default=None, return_dtype=pl.Int64)


def _pin(ledger: Ledger, which: pl.Expr) -> Ledger:
    flags = {flag: which.fill_null(False) | pl.col(flag) for flag in ("pinned", "corrected")}
    return replace(ledger, images=ledger.images.with_columns(**flags))


def _assign(ledger: Ledger, which: pl.Expr, camera: str) -> Ledger:
    after = pl.when(which).then(pl.lit(camera)).otherwise(_CAMERA)
    return record_changes(ledger, ledger.images.with_columns(before=_CAMERA, camera=after), USER)
