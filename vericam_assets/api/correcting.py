"""`vericam cameras apply` as a function."""

import os
from pathlib import Path

from vericam_assets.api.arguments import PathLike, Table, table_file
from vericam_assets.discovery.cameras import DiscoveryResult
from vericam_assets.ledger.book import Ledger
from vericam_assets.ledger.correction_tables import apply_table, read_corrections
from vericam_assets.ledger.lasting_split import current_split
from vericam_assets.ledger.undoing import noted
from vericam_assets.splitting.result import FairSplit
from vericam_assets.workflow.correcting import Results


def correct(
    out: PathLike, corrections: Table | None = None, *, mend: bool = False, resplit: bool = False
) -> DiscoveryResult | FairSplit:
    """Correct the cameras in a result or a watch, and write its tables and exports again.

    `corrections` has the columns `action`, `first` and `second`. The result is as that of `split`
    or, if `out` has no split, of `discover`.
    """
    results, file = Results.named(os.path.expanduser(out)), table_file(corrections)
    table = read_corrections(Path(file).expanduser()) if file else None

    def change(ledger: Ledger) -> Ledger:
        ledger = noted(ledger, apply_table(ledger, table)) if table else ledger
        return results.repaired(ledger, resplit=resplit) if mend or resplit else ledger

    ledger = results.correct(change)
    return current_split(ledger) if ledger.split else ledger.result()
