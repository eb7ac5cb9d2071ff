"""Put a result into a folder, in place of the one before, and touch nothing else there."""

import os
import posixpath
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from vericam_assets.core.errors import VeriCamError, some
from vericam_assets.core.files import LEDGER, OWN_FOLDER_MARK, digest, sync
from vericam_assets.core.home import lock_file
from vericam_assets.core.locks import taking_turns
from vericam_assets.ledger.folders import REVISIONS
from vericam_assets.ledger.journal import JOURNAL, Journal
from vericam_assets.ledger.ledger_file import is_ledger
from vericam_assets.outputs import names
from vericam_assets.outputs.record import Entry, Facts, Record, facts_of, fingerprint, tree_entries
from vericam_assets.outputs.replaced import REPLACED, keep_copies, worth_keeping
from vericam_assets.outputs.unrecorded import recognise

PathLike = str | os.PathLike[str]
_DRAFT = ".vericam-draft"


class Output:
    """A folder that `claim` has checked, and that no other command is writing."""

    def __init__(self, folder: Path, inputs: Iterable[PathLike | None], *, adds: bool) -> None:
        self.folder, self._adds = folder, adds
        given = [Path(each).expanduser() for each in inputs if each]
        self._inputs = {
            path.relative_to(folder).as_posix()
            for each in given
            for path in (each.resolve(), each.absolute().parent.resolve() / each.name)
            if path.is_relative_to(folder)
        }
        self._look()

    def _look(self) -> None:
        self.record = Record.load(self.folder) or recognise(self.folder)
        # What is as we wrote it, and what is there under one of our names but is not.
        self.ours: dict[str, Entry] = {}
        self._edited: set[str] = set()
        for name, entry in self.record.files.items():
            if not os.path.lexists(path := self.folder / name) or self._obstacle(name):
                continue
            if (content := fingerprint(path)) and content in entry.content:
                self.ours[name] = Entry([content], entry.about)
            elif name == LEDGER and content and is_ledger(path):
                # It is damaged, or was restored from a backup. With no facts, a copy is kept.
                self.ours[name] = Entry([content], {})
            else:
                self._edited.add(name)

    def _is_input(self, name: str) -> bool:
        return any(f"{each}/".startswith(f"{name}/") for each in self._inputs)

    def _obstacle(self, name: str) -> Path | None:
        """A file or a link where `name` needs a folder."""
        parents = (self.folder / parent for parent in Path(name).parents[:-1])
        return next((p for p in parents if p.is_symlink() or (p.exists() and not p.is_dir())), None)

    def _inherited(self) -> Facts:
        """A command that reads this folder's own result adds to it."""
        read = (entry for name, entry in self.record.files.items() if self._is_input(name))
        return {k: v for entry in read for k, v in entry.about.items()} if self._adds else {}

    def require_free(self, wanted: Collection[str]) -> None:
        advice = "Move it, or choose another --out."
        for name in (*wanted, *([f"{REPLACED}/copy"] if self.ours else [])):
            if obstacle := self._obstacle(name):
                raise VeriCamError(f"{obstacle} is a file or a link, not a folder. {advice}")
        taken = sorted(name for name in wanted if os.path.lexists(self.folder / name))
        # The dataset may be an export here, such as `out/yolo`.
        within = tuple(f"{each}/" for each in self._inputs if each in names.EXPORTS)
        taken += [name for name in self.ours if name.startswith(within)]
        if read := [self.folder / n for n in taken if self._is_input(n) or n.startswith(within)]:
            raise VeriCamError(
                f"The results would replace {some(read)}, which is their own input. Choose another "
                "--out."
            )
        if foreign := [name for name in taken if name not in self.ours.keys() | self._edited]:
            raise VeriCamError(
                f"The results would replace {some(map(self._culprit, foreign))}, which VeriCam did "
                f"not write. {advice}"
            )
        # An edited file can neither go, nor stay beside a result that it does not belong to.
        at_stake = self._edited & {*taken} if self._inherited() else self._edited
        if edited := sorted(name for name in at_stake if not self._is_input(name)):
            raise VeriCamError(
                f"{some(map(self._culprit, edited))} changed after VeriCam wrote its last result "
                f"there, and a new one would replace that. {advice}"
            )

    def _culprit(self, name: str) -> Path:
        """In a tree that should hold only links, the file that is none."""
        path = self.folder / name
        files = [path / inner for inner, _ in tree_entries(path) if not (path / inner).is_symlink()]
        return files[0] if len(files) == 1 else path

    def publish(
        self,
        source: Path,
        facts: Facts | None = None,
        *,
        add: Callable[[Path], None] | None = None,
        images: str | None = None,
        copied: bool = False,
        going_on: bool = False,
        anew: bool = False,
        ends_split: bool = False,
    ) -> None:
        """Copy in `source`'s visible files, and what `add` writes into the folder that it is given.

        An earlier file stays only if it agrees with the result's `facts`, and is no part of a split
        when it `ends_split`. Unless it is `going_on` from the folder's own ledger, a copy
        is kept of any split or history that goes. So it is if it goes on, but was split `anew`.
        """
        about = facts_of(source) | (facts or {}) | self._inherited()
        with self._drafting() as draft:
            for path in source.rglob("*"):
                if path.is_file() and (path.name == OWN_FOLDER_MARK or path.name[0] != "."):
                    target = draft / path.relative_to(source)
                    target.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(path, target)
            if add:
                add(draft)
            new = {name: Entry([fingerprint(draft / name) or ""], about) for name in _names(draft)}
            # The work may have taken hours.
            self._look()
            self.require_free(new)
            staying = self._staying(new, about | ({"split": ""} if ends_split else {}))
            if LEDGER in new and "splits.csv" in staying and LEDGER in self._agreeing(about):
                # These cameras are the split's, whose ledger knows more.
                staying |= {name: self.ours[name] for name in names.HISTORY if name in self.ours}
                new = {name: entry for name, entry in new.items() if name not in staying}
            going = {name: entry for name, entry in self.ours.items() if name not in staying}
            self._keep(
                going,
                worth_keeping(self.folder, going, new, about, going_on and not anew),
                going_on,
            )
            origin = (images, copied) if images else (self.record.images, self.record.copied)
            self._swap(draft, going, new, Record(staying | new, *origin))

    def _keep(self, going: Mapping[str, Entry], kept: dict[str, str], going_on: bool) -> None:
        """Corrections that wait for a ledger go with it."""
        journal = Journal(self.folder / JOURNAL)
        with journal.lock():
            ends = not going_on and LEDGER in going and fingerprint(journal.file)
            both = {LEDGER: going[LEDGER].content[0], JOURNAL: ends} if ends else {}
            keep_copies(self.folder, kept | both)
            if ends:
                journal.file.unlink()

    def _agreeing(self, about: Facts) -> set[str]:
        return {name for name, entry in self.ours.items() if entry.agrees_with(about)}

    def _staying(self, new: Collection[str], about: Facts) -> dict[str, Entry]:
        # Pages link to the report, so they go with it.
        agreeing = {name for name in self._agreeing(about) if not name.endswith(".html")}
        read = set(filter(self._is_input, self.ours))
        twins = {twin for name in read for twin in names.tables(posixpath.splitext(name)[0])}
        stay = (agreeing | read | (twins & self.ours.keys())) - {*new}
        # An edited file is the user's once it has served as an input.
        remembered = {name for name in self._edited if not self._is_input(name)}
        return {name: self.ours.get(name) or self.record.files[name] for name in stay | remembered}

    @contextmanager
    def _drafting(self) -> Iterator[Path]:
        draft, existed = self.folder / _DRAFT, self.folder.exists()
        shutil.rmtree(draft, ignore_errors=True)
        (draft / "new").mkdir(parents=True)
        try:
            yield draft / "new"
        finally:
            shutil.rmtree(draft, ignore_errors=True)
            if not existed:
                with suppress(OSError):
                    self.folder.rmdir()

    def _swap(
        self, draft: Path, going: dict[str, Entry], new: dict[str, Entry], after: Record
    ) -> None:
        """Stopped at any point, it leaves only files that the next command knows for ours."""
        either = {
            name: Entry(
                [c for side in (going, new) if name in side for c in side[name].content], {}
            )
            for name in going.keys() | new.keys()
        }
        Record(after.files | either, after.images, after.copied).save(self.folder)
        # Exports leave first, so that none is ever beside another split.
        for number, name in enumerate(sorted(going)):
            if name not in new or names.export_kind(name):
                (self.folder / name).rename(draft.with_name(str(number)))
        # No table is ahead of the ledger, and no export ahead of the tables.
        for name in sorted(new, key=lambda name: (name != LEDGER, bool(names.export_kind(name)))):
            if name == LEDGER:
                sync(draft / name)
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).replace(self.folder / name)
        after.save(self.folder)
        for parent in sorted({p for name in going for p in Path(name).parents[:-1]}, reverse=True):
            with suppress(OSError):
                (self.folder / parent).rmdir()


def _names(draft: Path) -> Iterator[str]:
    for folder, folders, files in os.walk(draft):
        prefix = Path(folder).relative_to(draft).as_posix().removeprefix(".")
        for name in [name for name in folders if posixpath.join(prefix, name) in names.TREES]:
            folders.remove(name)
            yield posixpath.join(prefix, name)
        yield from (posixpath.join(prefix, name) for name in files)


@contextmanager
def claim(
    out: PathLike,
    wanted: Collection[str],
    inputs: Iterable[PathLike | None] = (),
    *,
    adds: bool = False,
) -> Iterator[Output]:
    """Refuse now, before any work, if the files that are `wanted` could not be written.

    A command that `adds` leaves the folder's result in place if one of its `inputs` is part of it.
    """
    folder = Path(out).expanduser().resolve()
    if folder.parent.name == REVISIONS:
        raise VeriCamError(f"{out} holds a watch's results. Choose another --out.")
    try:
        tempfile.TemporaryFile(dir=next(p for p in (folder, *folder.parents) if p.exists())).close()
    except OSError as error:
        raise VeriCamError(f"Cannot write to {out}: {error.strerror}.") from error
    with taking_turns(lock_file(digest(str(folder))), f"another command on {out}"):
        output = Output(folder, inputs, adds=adds)
        output.require_free(wanted)
        yield output


@contextmanager
def drafting(
    out: PathLike | None,
    wanted: Collection[str],
    inputs: Iterable[PathLike | None],
    *,
    adds: bool = False,
) -> Iterator[tuple[Output | None, Path]]:
    """The claim on `out`, if there is one, and a scratch folder for the result."""
    with (
        nullcontext() if out is None else claim(out, wanted, inputs, adds=adds) as output,
        tempfile.TemporaryDirectory() as scratch,
    ):
        yield output, Path(scratch)
