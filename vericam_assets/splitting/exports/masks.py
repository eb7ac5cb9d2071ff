"""Images and their masks, in the dataset's own folders below one for each partition."""

import posixpath
import re
from collections import Counter

from vericam_assets.core.files import digest
from vericam_assets.sources.partition_names import partition_names
from vericam_assets.splitting.exports.job import UNSAFE, Export


def write_masks(job: Export) -> None:
    masks, rows = job.dataset.masks, job.rows["image", "part"].rows()
    sets = {
        image: {name: f"{part}/{_unsplit(name)}" for name in (image, *masks.get(image, ()))}
        for image, part in rows
    }
    uses = Counter(place.casefold() for places in sets.values() for place in places.values())
    files = {}
    for image, places in sets.items():
        # An image and its masks get the same new name, so that they still pair up.
        taken = any(uses[place.casefold()] > 1 for place in places.values())
        for name, place in places.items():
            folder, file = posixpath.split(place)
            files[f"{folder}/{digest(image)[:8]}-{file}" if taken else place] = name
    job.place(files)


def _unsplit(name: str) -> str:
    """Without the names of its earlier partition, as in `train/images` or `train_masks`."""
    *folders, file = (UNSAFE.sub("_", part) for part in name.split("/") if part not in ("", ".."))
    words = [re.split(r"(?<=[-_ ])|(?=[-_ ])", folder) for folder in folders]
    earlier = partition_names(word for each in words for word in each)
    kept = ("".join(word for word in each if word not in earlier).strip("-_ .") for each in words)
    return "/".join([*filter(None, kept), file])
