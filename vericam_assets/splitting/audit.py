"""How much an existing split leaks."""

from dataclasses import dataclass, replace

import polars as pl

from vericam_assets.datasets.inspection import MISSING
from vericam_assets.discovery.cameras import Survey
from vericam_assets.discovery.collection import BLANK
from vericam_assets.errors import VeriCamError
from vericam_assets.splitting.leakage import Leak, estimate_leak


@dataclass(frozen=True)
class Audit:
    # Test, then val, whichever the split has.
    leaks: dict[str, Leak]
    train_images: int
    # The split's images that could not be judged: `image`, `reason`.
    skipped: pl.DataFrame

    @property
    def partition(self) -> str:
        """The one that the headline figures are for."""
        return next(iter(self.leaks))

    @property
    def leaked_fraction(self) -> float:
        return self.leaks[self.partition].estimate

    @property
    def leaked_fraction_upper(self) -> float:
        return self.leaks[self.partition].upper


def audit_split(survey: Survey, given: pl.DataFrame) -> Audit:
    judged = given.join(survey.images, on="image").sort("content", "image")
    skipped = (
        given.join(survey.images, on="image", how="anti")
        .join(survey.catalogue, on="image", how="left")
        .select("image", "split", reason=pl.col("problem").fill_null(MISSING))
    )
    train = judged.filter(split="train")
    held = {name: part for name in ("test", "val") if len(part := judged.filter(split=name))}
    if train.is_empty() or not held:
        lacking = "train" if train.is_empty() else "test or val"
        raise VeriCamError(f"No {lacking} image in {survey.root} is readable and shows a scene.")

    def unknown(name: str) -> float:
        """A file that cannot be read may hide a leak. A blank one cannot."""
        count = skipped.filter(pl.col("reason") != BLANK, split=name).height
        return count / (count + judged.filter(split=name).height)

    leaks = {}
    for name, part in held.items():
        leak = estimate_leak(survey, train, part, ours=False)
        leaks[name] = replace(leak, upper=min(1.0, leak.upper + unknown(name) + unknown("train")))
    return Audit(leaks, train.height, skipped.drop("split").unique().sort("image"))
