"""How near a reading is to the truth."""

from collections.abc import Iterable

from rapidfuzz.distance import Levenshtein

from vericam_assets.core.errors import VeriCamError

METRICS = ("plate_accuracy", "character_accuracy")


def alike_groups(typed: Iterable[str]) -> list[str]:
    groups = [group.upper() for group in typed]
    for group in groups:
        if len(set(group)) < 2 or not (group.isascii() and group.isalnum()):
            raise VeriCamError(
                f"Alike characters are two or more letters or digits, such as O0, not {group!r}."
            )
    return groups


def accuracies(
    truths: Iterable[str], readings: Iterable[str], alike: Iterable[str] = ()
) -> dict[str, list[float]]:
    """For each plate, out of 100: whether all of it is right, and one minus its edit distance over
    its true length, at least 0. The characters in each string of `alike` count as one.
    """
    same = {code: code for code in range(128)}
    for group in alike:
        joined = {same[ord(each)] for each in group}
        same = {code: min(joined) if stands in joined else stands for code, stands in same.items()}
    errors = [
        Levenshtein.distance(truth.translate(same), reading.translate(same)) / len(truth)
        for truth, reading in zip(truths, readings, strict=True)
    ]
    return {
        "plate_accuracy": [100.0 * (error == 0) for error in errors],
        "character_accuracy": [100 * max(0.0, 1 - error) for error in errors],
    }
