"""What a user says about cameras. It pins the images concerned, so no later run undoes it.

Wherever a camera is asked for, one of its images can stand for it.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import polars as pl

from vericam_assets.core.errors import VeriCamError
from vericam_assets.ledger import lasting_split
from vericam_assets.ledger.book import SCHEMAS, USER, Event, Ledger
from vericam_assets.ledger.identity import record_changes
from vericam_assets.sources.labels import camera_id
from vericam_assets.sources.scan import ImageIndex

# In place of a camera, this asks for a new one.
NEW = "new"
NUMBERED = re.compile(r"cam-\d{4,}")
_LONGEST_NAME = 100
_CAMERA, _CONTENT = pl.col("camera"), pl.col("content")


class NoSuchCameraError(VeriCamError):
    """Whoever knows where the results are can say how to list their cameras."""


class Pictures:
    """Finds the content of an image, by its name as a user types it."""

    def __init__(self, ledger: Ledger, beside: Path | None = None) -> None:
        self._ledger, self._beside = ledger, beside or Path.cwd()

    @cached_property
    def _contents(self) -> dict[str, str]:
        return dict(self._ledger.usable["image", "content"].rows())

    @cached_property
    def _index(self) -> ImageIndex:
        return ImageIndex(self._ledger.root, self._contents)

    def find(self, typed: str) -> str | None:
        return self._contents.get(self._index.find(typed, self._beside))

    def require(self, typed: str) -> str:
        if not (content := self.find(typed)):
            raise VeriCamError(f"{typed} is not among the filed images of {self._ledger.source}.")
        return content


def merge(ledger: Ledger, cameras: Sequence[str]) -> Ledger:
    """The first camera keeps its ID. Images that are of one camera already are only pinned."""
    kept, *others = dict.fromkeys(camera_of(ledger, camera) for camera in cameras)
    if not others and len({*cameras}) < 2:
        raise VeriCamError("Name two different cameras, or more.")
    ledger = _pin(ledger, _CAMERA.is_in([kept, *others]))
    return _assign(ledger, _CAMERA.is_in(others), kept)


def separate(ledger: Ledger, first: str, second: str) -> Ledger:
    """Say that two cameras are not one. Only the view of each that is named, or main, is pinned."""
    cameras = [camera_of(ledger, each) for each in (first, second)]
    ends = [face_of(ledger, each) for each in (first, second)]
    views = [_views(ledger).filter(_CONTENT.eq(end)).first() for end in ends]
    own = [
        _CAMERA.eq(c) & _views(ledger).eq_missing(v) for c, v in zip(cameras, views, strict=True)
    ]
    if cameras[0] != cameras[1]:
        event = Event("separated", cameras[0], cameras[1], 0, USER)
        return _apart(_pin(ledger.with_events(event), own[0] | own[1]), [ends])
    if ledger.images.select((own[0] & own[1]).any()).item():
        raise VeriCamError(
            f"Both are {cameras[0]}, and show one view. Move the images that are not that camera's."
        )
    # The second view leaves.
    leaving = ledger.images.filter(own[1])["content"].to_list()
    return _apart(move(_pin(ledger, own[0]), leaving, NEW), [ends])


def move(ledger: Ledger, images: Sequence[str], camera: str) -> Ledger:
    """`images` are names or contents."""
    known, pictures = set(ledger.images.filter(_CONTENT.is_in(images))["content"]), Pictures(ledger)
    moved = _CONTENT.is_in([each if each in known else pictures.require(each) for each in images])
    if camera == NEW and NEW not in ledger.names:
        ledger, (target,) = ledger.new_names(1)
    else:
        target = camera_of(ledger, camera)
    # The frames that they leave are pinned too, or those would follow them.
    left = _views(ledger).is_in(_views(ledger).filter(moved).implode())
    others = ledger.images.with_columns(moved=moved, left=left).filter(_CAMERA.ne(target))
    sides = (
        others.sort("left", "content")
        .group_by("camera")
        .agg(
            going=_CONTENT.filter("moved").last(), staying=_CONTENT.filter(~pl.col("moved")).last()
        )
    )
    ledger = _assign(_pin(ledger, moved | left | _CAMERA.eq(target)), moved, target)
    sure = pl.when(moved).then(1.0).otherwise("confidence").alias("confidence")
    ledger = replace(ledger, images=ledger.images.with_columns(sure))
    return _apart(ledger, sorted(sides.drop_nulls()["going", "staying"].rows()))


def rename(ledger: Ledger, camera: str, name: str) -> Ledger:
    old, new = camera_of(ledger, camera), camera_id(name, "The new name")
    if not new or new == NEW or len(new) > _LONGEST_NAME or not new.isprintable():
        raise VeriCamError(
            f"{name!r} cannot be a camera's name. Give 1 to {_LONGEST_NAME} printable characters "
            "that do not read as 'new' or 'unknown'."
        )
    taken = new in ledger.names and ledger.successors.get(new) != old
    if taken or NUMBERED.fullmatch(new):
        raise VeriCamError(
            f"{new} is taken or reserved, and an ID is never used twice. To make two cameras one, "
            "merge them."
        )
    own = _CAMERA.eq(old)
    # Only its main view is pinned, so that a stray can still find its own camera.
    ledger = _pin(ledger, _main_view(ledger, old))
    event = Event("renamed", new, old, ledger.images.filter(own).height, USER)
    renamed = ledger.images.with_columns(_CAMERA.replace(old, new))
    return replace(ledger.with_events(event), images=renamed)


def mend(ledger: Ledger, cameras: Sequence[str]) -> Ledger:
    """Mend these cameras' leaks, or else all."""
    leaking = set(lasting_split.leaks(ledger)["camera"])
    chosen = {camera_of(ledger, camera) for camera in cameras} or leaking
    if not chosen & leaking:
        raise VeriCamError("Nothing to mend: " + ("these do not leak." if cameras else "no leak."))
    return lasting_split.mend(ledger, chosen & leaking, USER)


def camera_of(ledger: Ledger, typed: str) -> str:
    """From its ID, or the name or the content of one of its images."""
    name = camera_id(typed, "The camera")
    if name in ledger.successors:
        raise VeriCamError(f"{name} is now {ledger.successors[name]}.")
    if name is not None and name in ledger.live:
        return name
    return str(ledger.images.filter(content=face_of(ledger, typed))["camera"][0])


def face_of(ledger: Ledger, typed: str) -> str:
    """The content of the image that is named, or of one in the main view of the camera that is."""
    if (name := camera_id(typed, "The camera")) is not None and name in ledger.live:
        main = ledger.images.filter(_main_view(ledger, name))
        return str(main.sort("firmness", "content")["content"][-1])
    if typed in ledger.images["content"]:
        return typed
    if content := Pictures(ledger).find(typed):
        return content
    raise NoSuchCameraError(f"There is no camera {typed}.")


def _views(ledger: Ledger) -> pl.Expr:
    exemplars = ledger.exemplars
    return pl.col("anchor").replace_strict(
        exemplars["content"], exemplars["view"], default=None, return_dtype=pl.Int64
    )


def _main_view(ledger: Ledger, camera: str) -> pl.Expr:
    main = _views(ledger) == _views(ledger).filter(_CAMERA.eq(camera)).drop_nulls().mode().min()
    return _CAMERA.eq(camera) & main.fill_null(True)


def _pin(ledger: Ledger, which: pl.Expr) -> Ledger:
    flags = {flag: which.fill_null(False) | pl.col(flag) for flag in ("pinned", "corrected")}
    return replace(ledger, images=ledger.images.with_columns(**flags))


def _assign(ledger: Ledger, which: pl.Expr, camera: str) -> Ledger:
    after = pl.when(which).then(pl.lit(camera)).otherwise(_CAMERA)
    return record_changes(ledger, ledger.images.with_columns(before=_CAMERA, camera=after), USER)


def _apart(ledger: Ledger, pairs: Sequence[Sequence[str]]) -> Ledger:
    rows = pl.DataFrame([(*pair, None) for pair in pairs], SCHEMAS["apart"], orient="row")
    return replace(ledger, apart=ledger.apart.vstack(rows))
