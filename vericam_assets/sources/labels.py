"""Camera labels from a table, or from a folder for each camera."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from vericam_assets.core.errors import VeriCamError
from vericam_assets.sources.file_kinds import CLIP, PICTURE, kind_of
from vericam_assets.sources.partition_names import partition_names
from vericam_assets.sources.scan import ImageIndex
from vericam_assets.sources.tables import read_table

NOT_KNOWN = frozenset({"", "-", "null", "none", "unknown", "nan", "na", "n/a", "#n/a"})


@dataclass(frozen=True)
class Label:
    camera: str | None = None
    time: str | None = None
    # The value in the column that a split is to balance.
    category: str | None = None
    # Images with one value here share a partition.
    together: str | None = None


def camera_id(value: object, where: str) -> str | None:
    """A camera ID as text, or None for the spellings of "not known"."""
    if value is None:
        return None
    if isinstance(value, float) and (value.is_integer() or value != value):
        value = f"{value:.0f}"
    if isinstance(value, bool) or not isinstance(value, int | str):
        raise VeriCamError(f"{where}: a camera ID is a whole number or text, not {value!r}.")
    # IDs that look the same are the same, or one camera could land in two partitions.
    text = " ".join(unicodedata.normalize("NFC", str(value)).split())
    # The apostrophe is how our own CSVs keep a spreadsheet from running the text.
    text = re.sub(r"^'(?=[=+\-@])", "", text)
    return None if text.lower() in NOT_KNOWN else text


def camera_ids(typed: Iterable[str]) -> dict[str, str | None]:
    """The ID for each cell of a column. Where it has both `3` and `3.0`, they are one camera."""
    ids = {cell: camera_id(cell, "") for cell in set(typed)}
    known = set(ids.values())
    whole = {cell: re.sub(r"^(-?\d+)[.,]0+$", r"\1", name or "") for cell, name in ids.items()}
    return {cell: whole[cell] if whole[cell] in known else name for cell, name in ids.items()}


def read_label_table(
    path: Path, index: ImageIndex, column: str | None = None, together: str | None = None
) -> dict[str, Label]:
    labels: dict[str, Label] = {}
    # A table of classes need not know any camera.
    column, together = (name and name.strip().lower() for name in (column, together))
    required = list(dict.fromkeys(filter(None, (column, together)))) or ["camera"]
    table = read_table(path, ("image", *required), ("camera", "time"))
    groups = camera_ids(table.cells[together] if together else ())
    cameras = camera_ids(table.cells.get_column("camera", default=()))
    table.refuse(table.cells.filter(image=""), "the image cell is empty.")
    for row in table:
        where = row.where
        image = index.find(row.cells["image"], path.parent)
        label = Label(
            cameras.get(row.cells.get("camera", "")),
            row.cells.get("time", "").lower() or None,
            row.cells[column] or None if column else None,
            groups[row.cells[together]] if together else None,
        )
        if (earlier := labels.setdefault(image, label)).camera != label.camera:
            raise VeriCamError(
                f"{where}: {image} has two cameras, {earlier.camera} and {label.camera}."
            )
        if earlier.together != label.together:
            raise VeriCamError(f"{where}: {image} has two values of {together}.")
    return labels


def labels_from_folders(root: Path, images: list[str]) -> dict[str, Label]:
    """Each top-level folder is a camera, unless one folder holds all the others."""
    paths = {image: image.split("/")[:-1] for image in images if "/" in image}
    # A folder of archives beside `images/` must not make that a camera.
    paths = {
        image: parts for image, parts in paths.items() if kind_of(root / image) in (PICTURE, CLIP)
    }
    depth = 0
    while paths and all(len(parts) > depth + 1 for parts in paths.values()):
        if len({parts[depth] for parts in paths.values()}) > 1:
            break
        depth += 1
    names = {parts[depth] for parts in paths.values()}
    if len(names) < 2:
        raise VeriCamError(
            f"{root} has no camera labels. Give it annotations_v2.json, a labels.csv with the "
            "columns image and camera, or a folder for each camera. --labels names another table."
        )
    if len(partition_names(names)) == len(names):
        raise VeriCamError(
            f"The folders in {root} are partitions, not cameras. Add a labels.csv with the "
            "columns image and camera."
        )
    return {image: Label(camera_id(parts[depth], image)) for image, parts in paths.items()}
