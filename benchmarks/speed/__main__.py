"""Run the parts named, or all of them, each in a process of its own."""

import os
import subprocess
import sys

import click

PARTS = (
    "embedding",
    "clustering",
    "million",
    "release",
    "discover",
    "interfaces",
    "review",
    "startup",
)


@click.command(help="Measure speed and memory, and print the tables of docs/results.md.")
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
def main(parts: tuple[str, ...]) -> None:
    print(f"{os.cpu_count()} cores. Scores on generated data show only that the code works.")
    for part in parts or PARTS:
        sys.stdout.flush()
        if status := subprocess.call([sys.executable, "-m", f"{__package__}.{part}"]):
            sys.exit(status)


if __name__ == "__main__":
    main()
