"""All that the page shows of one state of a ledger, arranged so that no request has to search."""

from typing import Any

import numpy as np
import polars as pl

from vericam_assets.ledger import undoing
from vericam_assets.ledger.book import Ledger, SplitSettings
from vericam_assets.ledger.corrections import NUMBERED, NoSuchCameraError
from vericam_assets.ledger.lasting_split import placed_images
from vericam_assets.parameters import METHOD
from vericam_assets.review.questions import Question, questions_of
from vericam_assets.sources.frame_tables import frames_of
from vericam_assets.sources.frames import Frame
from vericam_assets.splitting.fair import estimator_of, leaks_of
from vericam_assets.splitting.plans import title

# Frames on each side of a question, on a camera's page, and cameras on a page of the list.
SHOWN, FRAMES, CAMERAS = 6, 120, 48
Json = dict[str, Any]
_FRAME = ("image", "content", "camera", "partition", "confidence", "doubtful")


class Snapshot:
    def __init__(self, ledger: Ledger) -> None:
        self.ledger, self.taken_up = ledger, set(ledger.corrections["id"])
        discovery, plan = ledger.result(), (ledger.split or SplitSettings()).plan
        images = placed_images(ledger, discovery)
        estimator = estimator_of(discovery, plan, images)
        self.leaks = leaks_of(estimator, plan) if ledger.split else {}
        self.questions = questions_of(estimator.doubts, images, plan)

        names = {name: title(name) for name in plan.shares}
        # A camera's main view comes first, and each view runs from day to night.
        self._images = (
            images.with_columns(
                partition=pl.col(plan.column).replace_strict(
                    names, default=None, return_dtype=pl.String
                ),
                doubtful=pl.col("confidence") < METHOD.joining.doubtful_below,
                size=pl.len().over("camera", "view"),
            )
            .select(*_FRAME, "size", "view", "daylight")
            .sort(
                "camera",
                "size",
                "view",
                "daylight",
                "image",
                descending=[False, True, False, True, False],
            )
        )
        self._by_content = self._images.select("image", "content", "camera").sort("content")
        self._cameras = (
            self._images.with_row_index("start")
            .group_by("camera")
            .agg(
                pl.min("start"),
                pl.first("content"),
                images=pl.len(),
                partitions=pl.col("partition").drop_nulls().unique().sort(),
            )
            .sort(
                pl.col("partitions").list.len() > 1,
                "images",
                "camera",
                descending=[True, True, False],
            )
        )
        self._spans = {
            name: span for name, *span in self._cameras["camera", "start", "images"].rows()
        }

    def state(self) -> Json:
        last, partitions = undoing.latest(self.ledger), self._cameras["partitions"].list.len()
        leaks = [
            {
                "partition": title(name),
                "estimate": leak.estimate,
                "upper": leak.upper,
                "visible": leak.visible,
            }
            for name, leak in self.leaks.items()
        ]
        return {
            "name": self.ledger.root.name,
            "images": self._images.height,
            "cameras": self._cameras.height,
            "divided": int((partitions > 1).sum()),
            "leaks": leaks,
            "changes": len(self.taken_up),
            "undo": last and last[1],
        }

    def question(self, question: Question) -> Json:
        sides = [self._side(*side) for side in zip(question.cameras, question.views, strict=True)]
        return {"sides": sides, "probability": question.probability, "at_stake": question.at_stake}

    def _side(self, camera: str, view: int) -> Json:
        """The view that is most like the other side comes first. The rest span views and light."""
        own = self._frames_of(camera)
        likest = own[int(own.select(pl.when(view=view).then("confidence").arg_max()).item() or 0)]
        starts = np.flatnonzero(np.diff(own["view"].to_numpy(), prepend=-1))[: SHOWN // 2]
        spread = np.linspace(len(own) - 1, 0, SHOWN).round().astype(np.int64)
        frames = likest.vstack(own[np.r_[starts, spread[::2], spread]])
        return self._summary(camera) | {
            "frames": frames.unique("content", keep="first", maintain_order=True)
            .head(SHOWN)[_FRAME]
            .to_dicts()
        }

    def _frames_of(self, camera: str) -> pl.DataFrame:
        if camera not in self._spans:
            later = self.ledger.successors.get(camera)
            raise NoSuchCameraError(
                f"{camera} is now {later}." if later else f"There is no camera {camera}."
            )
        return self._images.slice(*self._spans[camera])

    def _summary(self, camera: str) -> Json:
        return self._cameras.filter(camera=camera).drop("start").row(0, named=True)

    def rank(self, camera: str) -> tuple[bool, int]:
        """Of two cameras that merge, the first keeps its ID: the user's name, or the larger's."""
        return bool(NUMBERED.fullmatch(camera)), -self._spans.get(camera, (0, 0))[1]

    def face(self, camera: str) -> str:
        """The content of a picture in its main view."""
        return str(self._frames_of(camera)["content"][0])

    def camera(self, name: str, page: int) -> Json:
        """Or the camera that it has become."""
        name = self.ledger.successors.get(name, name)
        return _page(self._frames_of(name)[_FRAME], page, FRAMES) | self._summary(name)

    def cameras(self, page: int, text: str = "") -> Json:
        """Those that are in several partitions come first, and then the largest."""
        return _page(self._cameras.filter(_has("camera", text)).drop("start"), page, CAMERAS)

    def search(self, text: str, page: int) -> Json:
        return _page(
            self._images.filter(_has("image", text.replace("\\", "/")))[_FRAME], page, FRAMES
        )

    def frame(self, content: str) -> Frame | None:
        at = self._by_content["content"].search_sorted(content)
        found = self._by_content.slice(at, 1).filter(content=content)
        return next(iter(frames_of(self.ledger.source, found)), None)


def _has(column: str, text: str) -> pl.Expr:
    """Whatever the case, and however accents are written."""
    own, typed = (
        each.str.normalize().str.to_lowercase() for each in (pl.col(column), pl.lit(text.strip()))
    )
    return own.str.contains(typed, literal=True)


def _page(rows: pl.DataFrame, page: int, size: int) -> Json:
    pages = max(-(-len(rows) // size), 1)
    page = min(max(page, 1), pages)
    return {
        "rows": rows.slice((page - 1) * size, size).to_dicts(),
        "total": len(rows),
        "page": page,
        "pages": pages,
    }
