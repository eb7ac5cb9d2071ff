"""`vericam --help`, beside importing the libraries that it does without."""

from benchmarks.measuring import python_process, row, table

HEAVY = ("torch", "dagster", "mlflow")
_HELP = f"""
import sys
from vericam_assets.cli import main
main(["--help"], standalone_mode=False)
print(", ".join(name for name in {HEAVY} if name in sys.modules) or "none")
"""


def main() -> None:
    ours, plain = (python_process("-c", code) for code in (_HELP, f"import {', '.join(HEAVY)}"))
    table("Start-up", "Seconds", "Of torch, Dagster and MLflow")
    row("`vericam --help`", f"{ours.seconds:.2f}", ours.printed.splitlines()[-1])
    row("Importing those", f"{plain.seconds:.2f}", "all")


if __name__ == "__main__":
    main()
