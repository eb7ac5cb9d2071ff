"""Read each image file once, and remember what it showed until the file changes."""

import io
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
from tqdm import tqdm

from vericam_assets.core import remote
from vericam_assets.core.errors import UnreachableError, VeriCamError
from vericam_assets.core.files import digest, read_cached, write_cached
from vericam_assets.core.parallel import batches, in_order, on_processes
from vericam_assets.parameters import METHOD
from vericam_assets.sources.examining import examine_batch
from vericam_assets.sources.images import UnreadableImageError
from vericam_assets.sources.signatures import signature_cache
from vericam_assets.sources.source import Source

SAVE_EVERY_SECONDS = 60.0
_BATCH = 64
# Threads spend much of their time waiting for the interpreter, but processes are slow to start.
_WORTH_PROCESSES = 2000
# Signatures that are stored at once. Each time rewrites much of their index.
_STORED = 16_384
_MEMO_FORMAT = 5
_SCHEMA: dict[str, Any] = {
    **dict.fromkeys(("image", "stamp", "content", "device", "problem"), pl.String),
    **dict.fromkeys(("texture", "daylight"), pl.Float64),
    "further": pl.List(pl.String),
}


def memo_file(source: Source, memo_folder: Path) -> Path:
    return memo_folder / f"{digest(_MEMO_FORMAT, asdict(METHOD.blank), str(source))}.parquet"


def inspect_files(
    source: Source, images: Sequence[str], memo_folder: Path, *, whole: bool = True
) -> pl.DataFrame:
    """One row an image: its `content` digest, `device` and looks, or the `problem` with reading it.

    The edge signatures go to their cache. If these are the `whole` source, others are forgotten.
    """
    memo, listed = memo_file(source, memo_folder), _stamped(source, images)
    earlier = (
        pl.read_parquet(stored) if (stored := read_cached(memo)) else pl.DataFrame(schema=_SCHEMA)
    )
    known = earlier.join(listed, on=["image", "stamp"], how="semi")
    if not whole:
        known = known.vstack(earlier.join(listed, on="image", how="anti"))
    new = (
        listed.drop_nulls("stamp")
        .join(known, on="image", how="anti")
        .unique("image", maintain_order=True)
    )
    parts, saved, signatures = [known], time.monotonic(), dict[str, bytes]()

    def store() -> None:
        signature_cache().put(signatures)
        signatures.clear()

    def save() -> pl.DataFrame:
        store()
        parts[:] = [pl.concat(parts, rechunk=True)]
        parts[0].write_parquet(buffer := io.BytesIO())
        write_cached(memo, buffer.getvalue())
        return parts[0]

    with tqdm(None, "Reading", new.height, leave=False, disable=None, delay=1) as bar:
        try:
            for rows in _examine_all(source, new["image"].to_list()):
                signatures.update(pair for row in rows for pair in row.pop("edges", {}).items())
                parts.append(pl.DataFrame(rows, _SCHEMA))
                bar.update(len(rows))
                if len(signatures) >= _STORED:
                    store()
                # A million files take a while, and a stopped run should not read them again.
                if time.monotonic() - saved > SAVE_EVERY_SECONDS:
                    save()
                    saved = time.monotonic()
        except UnreachableError:
            save()
            raise
    findings = save() if new.height or known.height < earlier.height else known
    if known.height < earlier.height:
        gone = earlier.drop_nulls("content").join(findings, on="content", how="anti")
        signature_cache().forget(gone["content"].to_list())
    return (
        listed.join(findings, on="image", how="left", maintain_order="left")
        .with_columns(problem=pl.coalesce("unseen", "problem"))
        .select(column for column in _SCHEMA if column != "stamp")
    )


def _stamped(source: Source, images: Sequence[str]) -> pl.DataFrame:
    """Each `image` with its `stamp`, or with why it is `unseen`."""

    def look(image: str) -> tuple[str, str | None, str | None]:
        try:
            return image, source.stamp(image), None
        except UnreadableImageError as error:
            return image, None, str(error)

    def table(start: int) -> pl.DataFrame:
        rows = [look(image) for image in images[start : start + 16 * _BATCH]]
        return pl.DataFrame(
            rows, dict.fromkeys(("image", "stamp", "unseen"), pl.String), orient="row"
        )

    return pl.concat(in_order(table, range(0, len(images) + 1, 16 * _BATCH)), rechunk=True)


def _examine_all(source: Source, images: Sequence[str]) -> Iterator[list[dict[str, Any]]]:
    examine, tasks = partial(examine_batch, source), batches(images, _BATCH)
    if source.overlapping:
        yield from in_order(examine, batches(images, 4), source.overlapping)
        return
    if not remote.ray_address() or len(images) < remote.FEWEST_IMAGES:
        yield from (in_order if len(images) < _WORTH_PROCESSES else on_processes)(examine, tasks)
        return
    for rows in remote.on_ray(lambda: examine, tasks):
        if isinstance(rows, VeriCamError):
            raise rows
        # A file that only the workers lack must not pass for a missing one.
        for unread in (row["image"] for row in rows if "stamp" not in row):
            if "stamp" in examine([unread])[0]:
                raise remote.NotSharedError(source.root / unread)
        yield rows
