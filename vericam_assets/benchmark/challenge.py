"""Hold two models of cameras against each other, as `discover --model` would use them."""

from pathlib import Path

import polars as pl

from vericam_assets.benchmark.two_stage import ari_of
from vericam_assets.core.home import file_memos
from vericam_assets.discovery.collection import distinct_images, read_collection
from vericam_assets.nn.entrants import Entrant, Verdict
from vericam_assets.sources.dataset import Dataset
from vericam_assets.sources.source import Folder


def neutral_ground(challenger: pl.DataFrame, champion: pl.DataFrame) -> pl.DataFrame:
    """The challenger's validation cameras, less any that either model trained on.

    A camera is known by its ID and by its pictures, because labels get renamed.
    """
    trained = pl.concat([challenger, champion]).filter(split="train")
    known = [pl.col(c).is_in(trained[c].implode()) for c in ("camera", "content")]
    return challenger.filter(split="val").filter(~pl.any_horizontal(known).any().over("camera"))


def compare_models(margin: float, device: str, challenger: Entrant, champion: Entrant) -> Verdict:
    """The challenger must be `margin` ARI points ahead, on the same images of its dataset."""
    source = Folder(Path(challenger.tags["dataset"]))
    files = distinct_images(read_collection(Dataset(source), file_memos()))
    images = neutral_ground(challenger.seen, champion.seen).join(files, on="content")
    if not 2 <= (cameras := images["camera"].n_unique()) < images.height:
        return Verdict(
            False,
            f"{source.root} has too few validation images that neither model trained on "
            f"({images.height}, from {cameras} cameras)",
        )
    own, theirs = (
        ari_of(source, each.checkpoint, device, images) for each in (challenger, champion)
    )
    return Verdict(
        own > theirs and own - theirs >= margin,
        f"ARI {own:.1f} against {theirs:.1f} for version {champion.version}, on {cameras} "
        f"validation cameras, with a margin of {margin:g} needed",
        {"ari": own, "champion_ari": theirs, "champion": champion.version},
    )
