"""What VeriCam wrote into an output folder, and what each file is about."""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path

from vericam_assets.core.files import (
    LITTER,
    OWN_FOLDER_MARK,
    check_format,
    file_digest,
    stays_inside,
    write_record,
)

RECORD = ".vericam-output.json"
FORMAT = 1
# Beside a result that is yet to be published: its facts.
ABOUT = ".about.json"
# Ultralytics leaves these beside what it trains on.
_CACHES = (".cache", ".npy")

# Digests of what a file rests on, by kind, such as `images`, `cameras` and `split`.
Facts = dict[str, str]


@dataclass(frozen=True)
class Entry:
    # A `fingerprint`, or two while the file is being replaced.
    content: list[str]
    about: Facts

    def agrees_with(self, facts: Mapping[str, str]) -> bool:
        """Whether it belongs to the result that has these facts."""
        shared = self.about.keys() & facts.keys()
        return bool(shared) and all(self.about[kind] == facts[kind] for kind in shared)


@dataclass(frozen=True)
class Record:
    # By their paths in the folder.
    files: dict[str, Entry] = field(default_factory=dict)
    # For writing exports again: the dataset as the user spelt it, and whether they hold copies.
    images: str | None = None
    copied: bool = False

    def save(self, out: Path) -> None:
        files = {name: asdict(self.files[name]) for name in sorted(self.files)}
        write_record(
            out / RECORD, FORMAT, {"images": self.images, "copied": self.copied, "files": files}
        )

    @classmethod
    def load(cls, out: Path) -> "Record | None":
        """None if the folder has no record, or a damaged one."""
        try:
            stored = json.loads((out / RECORD).read_bytes())
            check_format(out / RECORD, stored["format"], FORMAT)
            files = {name: Entry(**entry) for name, entry in stored["files"].items()}
            # A folder can come from anyone, and its record says what to delete.
            inside = {name: entry for name, entry in files.items() if stays_inside(name)}
            return cls(inside, stored["images"], bool(stored.get("copied")))
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            return None


def fingerprint(path: Path) -> str | None:
    """Of a file's bytes, or of a tree's links. None for anything that VeriCam does not write."""
    if path.is_symlink() or not path.exists():
        return None
    if not path.is_dir():
        return file_digest(path) if path.is_file() else None
    hasher = hashlib.sha256()
    for name, target in sorted(tree_entries(path)):
        hasher.update(os.fsencode(f"{name}\0{target}\0"))
    return hasher.hexdigest()[:32]


def tree_entries(tree: Path) -> Iterator[tuple[str, str]]:
    """Each file and link in a tree, with its target, or else its digest. A picture has its size."""
    for folder, folders, files in os.walk(tree):
        prefix = Path(folder).relative_to(tree).as_posix()
        for name in (*folders, *files):
            if os.path.islink(path := os.path.join(folder, name)):
                yield f"{prefix}/{name}", os.readlink(path)
            elif not (
                name in (OWN_FOLDER_MARK, *LITTER) or name.endswith(_CACHES) or os.path.isdir(path)
            ):
                small = name.endswith((".txt", ".xml")) and os.path.isfile(path)
                yield (
                    f"{prefix}/{name}",
                    file_digest(Path(path)) if small else str(os.path.getsize(path)),
                )


def describe(result: Path, **facts: str) -> None:
    (result / ABOUT).write_text(json.dumps(facts_of(result) | facts, sort_keys=True))


def facts_of(result: Path) -> Facts:
    return json.loads((result / ABOUT).read_text()) if (result / ABOUT).exists() else {}
