"""Hold two readers against each other."""

import polars as pl

from vericam_assets.nn.entrants import Entrant, Verdict
from vericam_assets.plates.checkpoints import load_reader
from vericam_assets.plates.training import Plates, mean_accuracies
from vericam_assets.sources.images import Pixels


def compare_readers(
    val: pl.DataFrame, crops: Pixels, challenger: Entrant, champion: Entrant
) -> Verdict:
    """On the challenger's validation plates, less any that the champion trained on."""
    if not (fair := ~val["pixels"].is_in(champion.seen["pixels"].implode())).any():
        return Verdict(False, f"version {champion.version} trained on all its validation plates")
    plates = Plates(crops[fair.to_numpy()], val["text"].filter(fair).to_list())
    readers = (load_reader(each.checkpoint)[0] for each in (challenger, champion))
    own, theirs = (mean_accuracies(each, plates)["character_accuracy"] for each in readers)
    reason = f"characters {own:.1f} against {theirs:.1f} for version {champion.version}"
    return Verdict(own > theirs, reason)
