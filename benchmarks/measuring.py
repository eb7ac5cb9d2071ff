"""Clocks, peak memory and Markdown tables."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple


def row(*cells: object) -> None:
    texts = (f"{cell:,.1f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print(f"| {' | '.join(texts)} |", flush=True)


def table(*titles: str) -> None:
    print()
    row(*titles)
    print("|---" + "|---:" * (len(titles) - 1) + "|")


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def in_turns(contenders: Mapping[str, Callable[[], object]], rounds: int = 3) -> dict[str, float]:
    """Each one's median time. They take turns, so that a busy moment does not fall on just one."""
    times = [{name: seconds(work) for name, work in contenders.items()} for _ in range(rounds)]
    return {name: statistics.median(each[name] for each in times) for name in contenders}


class Cost(NamedTuple):
    seconds: float
    gigabytes: float
    printed: str


def python_process(
    *arguments: object, environment: Mapping[str, str] | None = None, folder: Path | None = None
) -> Cost:
    """The time and peak resident memory of a new interpreter."""
    words: Sequence[str] = [sys.executable, *map(str, arguments)]
    started, variables = time.perf_counter(), {**os.environ, **(environment or {})}
    with subprocess.Popen(
        words, env=variables, cwd=folder, stdout=subprocess.PIPE, text=True
    ) as process:
        assert process.stdout
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {' '.join(words)}")
    unit = 1 if sys.platform == "darwin" else 1024
    return Cost(time.perf_counter() - started, usage.ru_maxrss * unit / 1e9, printed)


def in_home(home: Path, *arguments: object, folder: Path | None = None) -> Cost:
    state = {"VERICAM_HOME": str(home), "DAGSTER_HOME": "", "MLFLOW_TRACKING_URI": ""}
    return python_process(*arguments, environment=state, folder=folder)


def command(home: Path, *arguments: object, folder: Path | None = None) -> Cost:
    """`vericam`, from the source in `folder` if that has any."""
    return in_home(home, "-m", "vericam_assets.cli", *arguments, folder=folder)
