"""Digest and test-decode image files, remembering the result until a file changes."""

import os
import stat
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl
from tqdm import tqdm

from vericam_assets.datasets.images import UnreadableImageError, decode
from vericam_assets.files import content_digest, digest, replacing

MAX_FILE_BYTES = 500_000_000
_MEMO_FORMAT = 1
_SCHEMA = {"image": pl.String, "stamp": pl.String, "content": pl.String, "problem": pl.String}

# The values of a row of _SCHEMA.
_Finding = tuple[str, str | None, str | None, str | None]


def inspect_files(root: Path, images: Sequence[str], memo_folder: Path) -> pl.DataFrame:
    """One row an image: its `content` digest, or the `problem` that makes it unreadable."""
    memo = memo_folder / f"{digest(_MEMO_FORMAT, str(root))}.parquet"
    earlier = pl.read_parquet(memo, glob=False).iter_rows() if memo.exists() else ()
    known = {row[0]: row for row in earlier}

    def inspect(image: str) -> _Finding:
        if (printable := os.fsencode(image).decode(errors="backslashreplace")) != image:
            return printable, None, None, "file name is not UTF-8"
        try:
            status = (root / image).stat()
            stamp = f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
            if image in known and known[image][1] == stamp:
                return known[image]
            if not stat.S_ISREG(status.st_mode):
                return image, None, None, "not a file"
            if status.st_size > MAX_FILE_BYTES:
                return image, stamp, None, f"more than {MAX_FILE_BYTES:,} bytes"
            data = (root / image).read_bytes()
        except (FileNotFoundError, ValueError):
            return image, None, None, "missing file"
        except OSError as error:
            return image, None, None, f"cannot be read ({error.strerror})"
        try:
            decode(data, at_least=32)
        except UnreadableImageError as error:
            return image, stamp, None, str(error)
        return image, stamp, content_digest(data), None

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        progress = tqdm(
            pool.map(inspect, images), "Reading", len(images), leave=False, disable=None, delay=1
        )
        findings = pl.DataFrame(list(progress), schema=_SCHEMA, orient="row")
    with replacing(memo) as draft:
        findings.write_parquet(draft)
    return findings.drop("stamp")
