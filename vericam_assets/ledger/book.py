"""The ledger: all that a later run needs to carry on from this one."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from vericam_assets.clustering.graph import Vectors
from vericam_assets.core.scratch import BLOCK
from vericam_assets.discovery.cameras import DiscoveryResult, camera_name
from vericam_assets.discovery.declared import declared_of
from vericam_assets.discovery.likeness import shortened
from vericam_assets.discovery.network import ModelNote
from vericam_assets.sources.dataset import CLASSES
from vericam_assets.sources.labels import Label
from vericam_assets.sources.signatures import unpack
from vericam_assets.sources.source import Source
from vericam_assets.splitting.plans import SplitPlan

# Who caused an event.
VERICAM, USER = "vericam", "user"
# These events retire `from_camera`, if they leave it no image.
RETIRING = ("merged", "renamed", "undone")

_TEXT, _COUNT = pl.String, pl.Int64
SCHEMAS: dict[str, dict[str, Any]] = {
    # The folder as it was last seen.
    "files": {
        "image": _TEXT,
        "content": _TEXT,
        "daylight": pl.Float64,
        "device": _TEXT,
        "further": pl.List(_TEXT),
        "masks": pl.List(_TEXT),
        "original": _TEXT,
        "problem": _TEXT,
    },
    # The labels that a split was last given.
    "labels": {"image": _TEXT, "camera": _TEXT, "category": _TEXT, "together": _TEXT},
    # The classes that the dataset itself gave it.
    "classes": CLASSES,
    # Every picture ever seen. It follows the exemplar that is its `anchor`, unless it is `pinned`.
    "images": {
        "content": _TEXT,
        "camera": _TEXT,
        # How well it matched its view, which is one factor of its confidence.
        "firmness": pl.Float64,
        "confidence": pl.Float64,
        "anchor": _TEXT,
        "pinned": pl.Boolean,
        # Pinned by a correction, and not only by a label.
        "corrected": pl.Boolean,
        "partition": _TEXT,
        "arrived": _COUNT,
    },
    # The pictures that speak for each view, with their `edges`. Keyframes have an `embedding` too,
    # as `network.embed` packs it. A view has one `framing`, and another for each kind of copy.
    "exemplars": {
        "content": _TEXT,
        "framing": _COUNT,
        "view": _COUNT,
        "device": _TEXT,
        "edges": pl.Binary,
        "embedding": pl.Binary,
    },
    # Two exemplars of one scene, and the top two rows of the pose from the first to the second.
    "copies": {"first": _TEXT, "second": _TEXT, "pose": pl.List(pl.Float64)},
    # `compared` names the state of the views in which `alignment` and `posed` were measured.
    "links": {
        "first": _COUNT,
        "second": _COUNT,
        "alignment": pl.Float32,
        "posed": pl.Float32,
        "probability": pl.Float64,
        "kinship": pl.Float32,
        "compared": _TEXT,
    },
    # Two pictures whose cameras the user has said are two.
    "apart": {"first": _TEXT, "second": _TEXT, "correction": _TEXT},
    # Each correction that was made, and whether it `can_undo` still.
    "corrections": {"id": _TEXT, "summary": _TEXT, "can_undo": pl.Boolean},
    # The rows of `images` that those changed, as they were.
    "before": {
        "correction": _TEXT,
        "content": _TEXT,
        "camera": _TEXT,
        "confidence": pl.Float64,
        "pinned": pl.Boolean,
        "corrected": pl.Boolean,
    },
    "events": {
        "revision": _COUNT,
        "time": _TEXT,
        "event": _TEXT,
        "camera": _TEXT,
        "from_camera": _TEXT,
        "images": _COUNT,
        "by": _TEXT,
        "detail": _TEXT,
    },
    # What each revision found among the files that were new or changed.
    "updates": {
        "revision": _COUNT,
        "time": _TEXT,
        **dict.fromkeys(("files", "removed", "embedded", "new_camera", "doubtful", "dead"), _COUNT),
    },
}


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def conform(name: str, table: pl.DataFrame) -> pl.DataFrame:
    """Just the columns of one of the ledger's tables, in order. Those that it lacks are null."""
    lacking = {column: None for column in SCHEMAS[name] if column not in table.columns}
    columns = (pl.col(column).cast(kind) for column, kind in SCHEMAS[name].items())
    return table.with_columns(**lacking).select(columns)


def _empty(name: str) -> Callable[[], pl.DataFrame]:
    return lambda: pl.DataFrame(schema=SCHEMAS[name])


@dataclass(frozen=True)
class SplitSettings:
    ratios: str | None = None
    folds: int | None = None
    seed: int = 0
    # Whether a new camera that may be a piece of another is kept out of the split.
    wait: bool = False

    @property
    def plan(self) -> SplitPlan:
        return SplitPlan.parse(self.ratios, self.folds)


@dataclass(frozen=True)
class Event:
    event: str
    camera: str | None = None
    from_camera: str | None = None
    images: int | None = None
    by: str = VERICAM
    detail: str | None = None


@dataclass(frozen=True, eq=False)
class Ledger:
    source: Source
    revision: int = 0
    # When this revision was made. A run from scratch has none, so that it can be repeated exactly.
    time: str | None = None
    # How many `cam-` numbers are spent.
    numbered: int = 0
    # The one model that made all of the embeddings.
    model: ModelNote | None = None
    split: SplitSettings | None = None
    files: pl.DataFrame = field(default_factory=_empty("files"))
    labels: pl.DataFrame = field(default_factory=_empty("labels"))
    classes: pl.DataFrame = field(default_factory=_empty("classes"))
    images: pl.DataFrame = field(default_factory=_empty("images"))
    exemplars: pl.DataFrame = field(default_factory=_empty("exemplars"))
    copies: pl.DataFrame = field(default_factory=_empty("copies"))
    links: pl.DataFrame = field(default_factory=_empty("links"))
    apart: pl.DataFrame = field(default_factory=_empty("apart"))
    corrections: pl.DataFrame = field(default_factory=_empty("corrections"))
    before: pl.DataFrame = field(default_factory=_empty("before"))
    events: pl.DataFrame = field(default_factory=_empty("events"))
    updates: pl.DataFrame = field(default_factory=_empty("updates"))

    @property
    def root(self) -> Path:
        return self.source.root

    def revised(self, time: str | None) -> "Ledger":
        return replace(self, revision=self.revision + 1, time=time)

    def with_events(self, *events: Event) -> "Ledger":
        rows = [{"revision": self.revision, "time": self.time, **vars(event)} for event in events]
        return replace(self, events=self.events.vstack(pl.DataFrame(rows, SCHEMAS["events"])))

    def with_labels(self, labels: Mapping[str, Label]) -> "Ledger":
        rows = [
            (image, it.camera, it.category, it.together) for image, it in sorted(labels.items())
        ]
        return replace(self, labels=pl.DataFrame(rows, SCHEMAS["labels"], orient="row"))

    @cached_property
    def given(self) -> dict[str, Label]:
        return {image: Label(camera, None, *rest) for image, camera, *rest in self.labels.rows()}

    @cached_property
    def live(self) -> set[str]:
        """The IDs that are not retired."""
        return set(self.images["camera"].drop_nulls().unique())

    @cached_property
    def successors(self) -> dict[str, str]:
        """The camera that stands today for each retired ID."""
        later: dict[str, str] = {}
        retired = self.events.filter(
            pl.col("event").is_in(RETIRING), ~pl.col("from_camera").is_in(self.live)
        )
        for old, new in reversed(retired["from_camera", "camera"].rows()):
            later.setdefault(old, later.get(new, new))
        return later

    @cached_property
    def names(self) -> set[str]:
        """Every ID that was ever given out."""
        return {*self.live, *self.successors}

    def new_names(self, count: int, taken: Iterable[str] = ()) -> tuple["Ledger", list[str]]:
        names: list[str] = []
        number, used = self.numbered, self.names.union(taken)
        while len(names) < count:
            if (name := camera_name(number := number + 1)) not in used:
                names.append(name)
        return replace(self, numbered=number), names

    @cached_property
    def usable(self) -> pl.DataFrame:
        """The files that show a scene, with what is known of each picture."""
        return self.files.filter(pl.col("problem").is_null()).join(
            self.images, on="content", maintain_order="left"
        )

    @cached_property
    def declared(self) -> pl.DataFrame:
        return declared_of(self.usable, self.images, self.classes)

    @property
    def cameras_apart(self) -> pl.DataFrame:
        """`apart`, as the cameras that its pictures have today, in order of name."""
        named = self.images.filter(
            pl.col("content").is_in([*self.apart["first"], *self.apart["second"]])
        )
        ends = pl.col("first", "second").replace(named["content"], named["camera"])
        return self.apart.select(first=pl.min_horizontal(ends), second=pl.max_horizontal(ends))

    def result(self) -> DiscoveryResult:
        """The images that are in the folder."""
        assert self.model
        anchors = self.exemplars.select("view", anchor="content").with_row_index("row")
        found = (
            self.images.join(self.usable, on="content", how="semi")
            .join(anchors, on="anchor")
            .select("row", "content", "view", "camera", "confidence", "pinned")
            .sort("content")
        )
        seen = pl.col("first", "second").is_in(found["view"].implode())
        links = self.links.filter(pl.all_horizontal(seen)).drop("compared")
        known = self.source, self.model.description, self.files, self._layouts, found, links
        return DiscoveryResult(*known, self.declared, self.cameras_apart)

    def _layouts(self) -> Vectors:
        blocks = self.exemplars.iter_slices(BLOCK)
        return np.concatenate([shortened(unpack(block["edges"].to_list())) for block in blocks])
