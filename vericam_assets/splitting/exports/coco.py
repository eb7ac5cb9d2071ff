"""A split as one COCO file a partition, with its images in `images/`."""

import json
from collections.abc import Sequence
from typing import Any

from vericam_assets.core.files import stays_inside
from vericam_assets.sources.annotations.base import Shape
from vericam_assets.sources.annotations.coco import Coco, Entry
from vericam_assets.sources.file_kinds import SUFFIXES
from vericam_assets.splitting.exports.job import Export, distinct, safe_name

_Record = dict[str, Any]


def write_coco(job: Export) -> None:
    images = job.annotated["image"].to_list()
    if isinstance(found := job.dataset.annotations, Coco):
        entries, categories, rest = [found.entries[i] for i in images], found.categories, found.rest
    else:
        entries, rest = [_entry(job, image) for image in images], {}
        categories = [{"id": kind, "name": name} for kind, name in enumerate(job.class_names, 1)]
    names = _file_names([entry.record["file_name"] for entry in entries], images)
    job.place({f"images/{name}": image for name, image in zip(names, images, strict=True)})

    kinds, image_ids = _ids(categories), _ids([entry.record for entry in entries])
    ids = iter(_ids([each for entry in entries for _, each in entry.annotations]))
    records, annotations = {}, {}
    for image, entry, name, own in zip(images, entries, names, image_ids, strict=True):
        records[image] = entry.record | {"id": own, "file_name": name}
        annotations[image] = [
            each | {"id": next(ids), "image_id": own, "category_id": kinds[kind]}
            for kind, each in entry.annotations
        ]
    categories = [each | {"id": own} for each, own in zip(categories, kinds, strict=True)]
    for suffix, table in job.variants(job.annotated).items():
        for (split,), part in table.group_by("split"):
            # pycocotools needs `info` to score results.
            content = {"info": {}, **rest, "categories": categories}
            content["images"] = [records[image] for image in part["image"]]
            content["annotations"] = [
                each for image in part["image"] for each in annotations[image]
            ]
            job.write(f"{split}{suffix}.json", json.dumps(content).encode())


def _ids(records: Sequence[_Record]) -> list[Any]:
    """Their own, unless files that each count from the start have made those ambiguous."""
    own = [record.get("id") for record in records]
    unique = None not in own and len(set(map(str, own))) == len(own)
    return own if unique else list(range(1, len(own) + 1))


def _file_names(own: list[str], images: list[str]) -> list[str]:
    """Their own if those will do, or else their paths in the dataset, or else names of ours."""
    for names in (own, images):
        plain = all(stays_inside(name) and "\\" not in name for name in names)
        if plain and len({name.casefold().removeprefix("./") for name in names}) == len(names):
            return names
    stems, suffixes = zip(*(safe_name(image, tuple(SUFFIXES)) for image in images), strict=True)
    return [stem + suffix for stem, suffix in zip(distinct(stems, images), suffixes, strict=True)]


def _entry(job: Export, image: str) -> Entry:
    width, height = size = job.size(image)
    record = {"file_name": image, "width": round(width), "height": round(height)}
    return Entry(record, [(each.kind, _annotation(each)) for each in job.shapes(image, size)])


def _annotation(shape: Shape) -> _Record:
    box, outline = ([round(value, 3) for value in values] for values in (shape.box, shape.outline))
    area = round(box[2] * box[3], 3)
    return {"bbox": box, "area": area, "iscrowd": 0, "segmentation": [outline] if outline else []}
