"""Find the results that a user means, and correct them: a watch's, or those of a command."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from vericam_assets.core.errors import VeriCamError, command
from vericam_assets.core.files import LEDGER
from vericam_assets.ledger import lasting_split
from vericam_assets.ledger.book import USER, Ledger
from vericam_assets.ledger.corrections import NoSuchCameraError
from vericam_assets.ledger.folders import CURRENT, REVISIONS
from vericam_assets.watching.watches import Watch, active_watches, matching_watches
from vericam_assets.workflow.commands import correct_results


@dataclass(frozen=True)
class Results:
    folder: Path
    watch: Watch | None = None

    def __str__(self) -> str:
        whose = f"the watch of {self.watch.images}" if self.watch else "the results"
        return f"{whose} in {self.folder}"

    @classmethod
    def named(cls, out: str | None) -> "Results":
        """By default the only watch, or else `out`."""
        if out is None:
            found = active_watches()
        elif (folder := Path(out).resolve()).parent.name == REVISIONS:
            found = matching_watches(folder.parents[1])
        elif folder.name == LEDGER:
            return cls(folder.parent)
        elif Path(out).name == CURRENT:
            found = matching_watches(Path(out).parent)
        elif (found := matching_watches(out)) and (folder / LEDGER).exists():
            raise VeriCamError(
                f"{out} belongs to a watch, and has results of its own too. Give --out "
                f"{Path(found[0].out, CURRENT)} for the watch, or --out {folder / LEDGER} for "
                "those."
            )
        if len(found) > 1:
            raise VeriCamError("Several folders are watched. Name one with --out.")
        if found:
            return cls(Path(found[0].out, CURRENT), found[0])
        return cls(Path(out or "out").expanduser().resolve())

    def correct(self, correction: Callable[[Ledger], Ledger]) -> Ledger:
        """Publish the next revision, with its tables, pages and exports."""
        try:
            if self.watch:
                # This loads MLflow.
                from vericam_assets.watching.update import correct_watch

                return correct_watch(Watch.load(self.watch.key), correction)
            return correct_results(self.folder, correction)
        except NoSuchCameraError as error:
            listing = command("cameras", "list", "--out", self.folder)
            raise VeriCamError(f"{error} To see those in {self.folder}, run: {listing}") from error

    def repaired(self, ledger: Ledger, *, resplit: bool) -> Ledger:
        """With no camera in two partitions."""
        if not resplit:
            # A camera that was waiting may be settled now.
            ledger = lasting_split.extend_split(ledger, ledger.split) if ledger.split else ledger
            return lasting_split.mend(ledger, lasting_split.leaks(ledger)["camera"], USER)
        if self.watch:
            raise VeriCamError("A watch keeps its published partitions. Mend its leaks instead.")
        return lasting_split.resplit(ledger)
