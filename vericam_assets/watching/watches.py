"""A watch: a folder, where its results go, and how they are made."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from vericam_assets.core.errors import VeriCamError, some
from vericam_assets.core.files import absolute, digest, is_url, read_record, slug, write_record
from vericam_assets.core.home import home

FORMAT = 1
# In ARI points.
MARGIN = 1.0
_SETTINGS = "watch.json"


def watches_folder() -> Path:
    (folder := home() / "watches").mkdir(exist_ok=True)
    return folder


@dataclass(frozen=True)
class Watch:
    images: str
    out: str
    # A registry URI or a checkpoint; None is the built-in model.
    model: str | None = None
    ratios: str | None = None
    folds: int | None = None
    seed: int = 0
    mend: bool = False
    wait: bool = False
    # As for `split`. The table of `labels` gives only those two columns.
    labels: str | None = None
    balance: str | None = None
    keep_together: str | None = None
    export: Sequence[str] = ()
    copy: bool = False
    # In seconds.
    settle: float = 10
    stale_after: float = 3600
    # The experiment that the schedule trains again, if the folder is a labelled dataset.
    retrain: str | None = None
    margin: float = MARGIN
    active: bool = True

    @property
    def root(self) -> Path:
        return Path(self.images)

    @property
    def key(self) -> str:
        return f"{slug(self.root.name)}-watch-{digest(self.images)[:8]}"

    @property
    def folder(self) -> Path:
        return watches_folder() / self.key

    @property
    def recipe(self) -> str:
        """Changes with any setting that the results depend on."""
        more = [self.labels, self.balance, self.keep_together, self.export, self.copy, self.wait]
        return digest(self.model, self.ratios, self.folds, self.seed, self.mend, *more * any(more))

    @property
    def registered(self) -> float:
        return (self.folder / _SETTINGS).stat().st_mtime

    def save(self) -> None:
        write_record(self.folder / _SETTINGS, FORMAT, asdict(self))

    @classmethod
    def load(cls, key: str) -> "Watch":
        if not (path := watches_folder() / key / _SETTINGS).is_file():
            raise VeriCamError(f"There is no watch {key}. Add one with `vericam watch`.")
        return cls(**read_record(path, FORMAT))


def watch_keys() -> list[str]:
    return sorted(path.parent.name for path in watches_folder().glob(f"*/{_SETTINGS}"))


def active_watches() -> list[Watch]:
    return [watch for watch in map(Watch.load, watch_keys()) if watch.active]


def matching_watches(name: str | os.PathLike[str]) -> list[Watch]:
    """Those with this key, folder of images or folder of results. The folders need not exist."""
    path = str(name).rstrip("/") if is_url(str(name)) else absolute(os.fspath(name))
    return [w for w in active_watches() if name == w.key or path in (w.images, w.out)]


def find_watches(name: str | None) -> list[Watch]:
    """The watch that `name` means, or else all."""
    if found := active_watches() if name is None else matching_watches(name):
        return found
    watched = [watch.images for watch in active_watches()]
    if not watched:
        raise VeriCamError("No folder is watched. Add one with `vericam watch`.")
    raise VeriCamError(f"{name} is not watched. These are: {some(watched)}.")


def unwatch(name: str) -> list[Watch]:
    """Its ledger stays, so that watching the folder again goes on under the same IDs."""
    for watch in (found := find_watches(name)):
        replace(watch, active=False).save()
    return found
