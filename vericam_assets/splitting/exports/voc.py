"""A split in Pascal VOC's layout, whose loaders know an image by its name without the suffix."""

import posixpath
import re

from lxml import etree
from lxml.builder import E

from vericam_assets.sources.annotations.voc import SIDES, Voc
from vericam_assets.splitting.exports.job import Export, distinct, safe_name

# XML cannot hold these.
_CONTROLS = re.compile(r"[\x00-\x1f\ufffe\uffff]")


def write_voc(job: Export) -> None:
    images, found = job.annotated["image"].to_list(), job.dataset.annotations
    # A list of names is split at spaces.
    stems = [
        re.sub(r"\s", "_", safe_name(image, [posixpath.splitext(image)[1].lower()])[0])
        for image in images
    ]
    names = dict(zip(images, distinct(stems, images), strict=True))
    files, masked = {}, set()
    for image, name in names.items():
        files[f"JPEGImages/{name}.jpg"] = image
        for mask in job.dataset.masks.get(image, ()):
            folder = re.search(r"Segmentation(Class|Object)\w*|$", mask)
            place = f"{(folder and folder[0]) or 'SegmentationClass'}/{name}.png"
            files.setdefault(place, mask)
            masked.add(image)
        document = (
            found.document(image) if isinstance(found, Voc) and image in found.files else None
        )
        if document is None:
            document = _document(job, image)
        elif document.findtext("filename") == f"{name}.jpg":
            assert isinstance(found, Voc)
            files[f"Annotations/{name}.xml"] = found.files[image]
            continue
        for tag in document.iterfind("{*}filename"):
            tag.text = f"{name}.jpg"
        job.write(
            f"Annotations/{name}.xml", etree.tostring(document, encoding="utf-8", pretty_print=True)
        )
    job.place(files)

    for suffix, table in job.variants(job.annotated).items():
        sets = {split: part["image"].to_list() for (split,), part in table.group_by("split")}
        sets["trainval"] = sets.get("train", []) + sets.get("val", [])
        for split, listed in sets.items():
            tasks = {"Main": listed, "Segmentation": [image for image in listed if image in masked]}
            for task, those in tasks.items():
                if those:
                    lines = "".join(f"{names[image]}\n" for image in those)
                    job.write(f"ImageSets/{task}/{split}{suffix}.txt", lines.encode())


def _document(job: Export, image: str) -> etree._Element:
    width, height = size = job.size(image)
    sizes = E.size(E.width(str(round(width))), E.height(str(round(height))), E.depth("3"))
    document = E.annotation(E.folder("JPEGImages"), E.filename(), sizes)
    for shape in job.shapes(image, size):
        left, top, across, down = shape.box
        # Many readers take whole numbers only.
        sides = (str(round(side)) for side in (left, top, left + across, top + down))
        name = E.name(_CONTROLS.sub(" ", job.class_names[shape.kind]))
        flags = E.pose("Unspecified"), E.truncated("0"), E.difficult(str(int(shape.crowd)))
        document.append(E.object(name, *flags, E.bndbox(*map(E, SIDES, sides))))
    return document
