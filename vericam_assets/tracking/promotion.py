"""A version becomes champion by beating the champion."""

from vericam_assets.nn.entrants import Evaluation, Verdict
from vericam_assets.tracking import versions
from vericam_assets.tracking.registry import entrant
from vericam_assets.tracking.store import Store


def promote(
    store: Store, version: versions.Version, evaluate: Evaluation | None, *, once: bool = False
) -> Verdict:
    """Without an evaluation, by force. A version that falls short is the challenger.

    With `once`, a version that was refused or rolled back does not return by itself.
    """
    champion = versions.champion_of(store, version.name)
    if champion and champion.number == version.number:
        return Verdict(True, "it is the champion")
    if once and versions.VERDICT in version.tags:
        return Verdict(False, f"judged before ({version.tags[versions.VERDICT]})")
    if evaluate and champion:
        verdict = evaluate(entrant(store, version), entrant(store, champion))
    else:
        verdict = Verdict(True, "there was no champion" if evaluate else "by force")
    if verdict.won:
        versions.crown(store, version, champion)
    text = f"{'promoted' if verdict.won else 'refused'}: {verdict.reason}"
    figures = {f"contest.{key}": str(value) for key, value in verdict.figures.items()}
    with store.client() as client:
        if not verdict.won:
            client.set_registered_model_alias(
                version.name, versions.CHALLENGER, str(version.number)
            )
        for key, value in (figures | {versions.VERDICT: text}).items():
            client.set_model_version_tag(version.name, str(version.number), key, value)
    return Verdict(verdict.won, text)
