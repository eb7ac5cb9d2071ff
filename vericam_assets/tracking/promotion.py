"""A version becomes champion by beating the champion."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from vericam_assets.errors import VeriCamError
from vericam_assets.evaluation.contest import Entrant, NoContestError, hold_contest
from vericam_assets.tracking import versions
from vericam_assets.tracking.registry import checkpoint_of, images_seen_by
from vericam_assets.tracking.store import Store


@dataclass(frozen=True)
class Verdict:
    is_champion: bool
    text: str


def promote(
    store: Store, version: versions.Version, margin: float, device: str, *, force: bool = False
) -> Verdict:
    """`margin` is in ARI points. A version that falls short is the challenger."""
    champion = versions.champion_of(store, version.name)
    if champion and champion.number == version.number:
        return Verdict(True, "it is the champion already")
    if version.kind != versions.EMBEDDER and champion and not force:
        raise VeriCamError(
            f"{version.uri} had its contest when it was trained. To overrule that, add --force."
        )
    tags: dict[str, str] = {}
    if force or champion is None:
        won, reason = True, "by force" if force else "there was no champion"
    else:
        try:
            ours, theirs = (
                Entrant(checkpoint_of(store, each), images_seen_by(store, each))
                for each in (version, champion)
            )
            own, rival, cameras = hold_contest(Path(version.tags["dataset"]), ours, theirs, device)
        except NoContestError as error:
            won, reason = False, str(error).rstrip(".")
        else:
            won = own > rival and own - rival >= margin
            reason = (
                f"ARI {own:.1f} against {rival:.1f} for version {champion.number}, on {cameras} "
                f"validation cameras, with a margin of {margin:g} needed"
            )
            figures = {"ari": own, "champion_ari": rival, "champion": champion.number}
            tags = {f"contest.{key}": str(value) for key, value in figures.items()}
    return _settle(store, version, champion, won, reason, tags)


def challenge(
    store: Store, version: versions.Version, contest: Callable[[versions.Version], tuple[bool, str]]
) -> str:
    """Judge a new version once, so that a first trial does not stay champion.

    `contest` says whether it beats a champion, and why. Returns a clause for the log.
    """
    champion = versions.champion_of(store, version.name)
    if not champion or champion.number == version.number or versions.VERDICT in version.tags:
        return ""
    return f", and {_settle(store, version, champion, *contest(champion)).text}"


def _settle(
    store: Store,
    version: versions.Version,
    champion: versions.Version | None,
    won: bool,
    reason: str,
    tags: dict[str, str] | None = None,
) -> Verdict:
    if won:
        versions.crown(store, version, champion)
    else:
        versions.mark_challenger(store, version)
    text = f"{'promoted' if won else 'refused'}: {reason}"
    versions.set_tags(store, version, (tags or {}) | {versions.VERDICT: text})
    return Verdict(won, text)
