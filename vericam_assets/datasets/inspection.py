"""Digest and test-decode image files, remembering the result until a file changes."""

import os
import stat
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import polars as pl
from tqdm import tqdm

from vericam_assets.datasets import looks
from vericam_assets.datasets.images import UnreadableImageError, decode
from vericam_assets.datasets.scan import stamp_of
from vericam_assets.files import content_digest, digest, replacing

MISSING = "missing file"
MAX_FILE_BYTES = 500_000_000
_MEMO_FORMAT = 2
_SCHEMA = {
    **dict.fromkeys(("image", "stamp", "content", "problem"), pl.String),
    **dict.fromkeys(("texture", "daylight"), pl.Float64),
}


def memo_file(root: Path, memo_folder: Path) -> Path:
    return memo_folder / f"{digest(_MEMO_FORMAT, str(root))}.parquet"


def inspect_files(root: Path, images: Sequence[str], memo_folder: Path) -> pl.DataFrame:
    """One row an image: its `content` digest and its looks, or the `problem` with reading it."""
    memo = memo_file(root, memo_folder)
    earlier = pl.read_parquet(memo, glob=False).to_dicts() if memo.exists() else ()
    known = {row["image"]: row for row in earlier}

    def inspect(image: str) -> dict[str, Any]:
        if (printable := os.fsencode(image).decode(errors="backslashreplace")) != image:
            return {"image": printable, "problem": "file name is not UTF-8"}
        try:
            status = (root / image).stat()
            stamp = stamp_of(status)
            if image in known and known[image]["stamp"] == stamp:
                return known[image]
            return {"image": image, "stamp": stamp, **_examine(root / image, status)}
        except (FileNotFoundError, ValueError):
            return {"image": image, "problem": MISSING}
        except OSError as error:
            return {"image": image, "problem": f"cannot be read ({error.strerror})"}

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        progress = tqdm(
            pool.map(inspect, images), "Reading", len(images), leave=False, disable=None, delay=1
        )
        findings = pl.DataFrame(list(progress), schema=_SCHEMA)
    with replacing(memo) as draft:
        findings.write_parquet(draft)
    return findings.drop("stamp")


def _examine(path: Path, status: os.stat_result) -> dict[str, Any]:
    if not stat.S_ISREG(status.st_mode):
        return {"problem": "not a file"}
    if status.st_size > MAX_FILE_BYTES:
        return {"problem": f"more than {MAX_FILE_BYTES:,} bytes"}
    data = path.read_bytes()
    try:
        picture = decode(data, at_least=max(looks.SIZE))
    except UnreadableImageError as error:
        return {"problem": str(error)}
    return {"content": content_digest(data), **looks.measure(picture)}
