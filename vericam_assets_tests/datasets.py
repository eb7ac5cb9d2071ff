"""Small annotated datasets and clips, in the layouts that people have."""

import json

import av
import numpy as np

from vericam_assets.synthetic.scenes import Street
from vericam_assets_tests.support import encoded

NAMES = ["car", "bus", "bike"]
SIZE = (320, 180)


def street_frames(cameras, each, seed=7):
    """For each camera, its pictures."""
    streets = [(Street(rng := np.random.default_rng([seed, n])), rng) for n in range(cameras)]
    return [
        [street.photograph("afternoon", False, rng)[0].resize(SIZE) for _ in range(each)]
        for street, rng in streets
    ]


def boxes_of(camera, number):
    """Class, left, top, width and height. Three of nine cameras see buses, and one sees bikes."""
    kinds = [0] * (number > 0) + [1] * (camera % 3 == 0) + [2] * (camera == 4)
    return [(kind, 16 + 32 * kind + 8 * number, 18 + 9 * camera, 64, 36) for kind in kinds]


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())


def yolo_text(boxes):
    width, height = SIZE
    return "".join(
        f"{kind} {(x + w / 2) / width} {(y + h / 2) / height} {w / width} {h / height}\n"
        for kind, x, y, w, h in boxes
    )


def voc_text(name, boxes):
    objects = "".join(
        f"<object><name>{NAMES[kind]}</name><colour>red</colour>\n<bndbox><xmin>{x}</xmin>"
        f"<ymin>{y}</ymin><xmax>{x + w}</xmax><ymax>{y + h}</ymax></bndbox></object>\n"
        for kind, x, y, w, h in boxes
    )
    size = "<size><width>{}</width><height>{}</height></size>".format(*SIZE)
    return f"<annotation>\n<filename>{name}</filename>{size}\n{objects}</annotation>\n"


def coco_text(images, first_class=1):
    """IDs start at 0 in each file."""
    listed = [(number, box) for number, boxes in enumerate(images.values()) for box in boxes]
    content = {
        "info": {"year": 2026},
        "categories": [{"id": first_class + k, "name": name} for k, name in enumerate(NAMES)],
        "images": [
            {"id": number, "file_name": name, "width": SIZE[0], "height": SIZE[1], "rain": True}
            for number, name in enumerate(images)
        ],
        "annotations": [
            {"id": n, "image_id": image, "category_id": first_class + kind, "bbox": box, "track": 5}
            for n, (image, (kind, *box)) in enumerate(listed)
        ],
    }
    return json.dumps(content, indent=1)


# Where each layout keeps an image.
LAYOUTS = {
    "yolo": "images/{part}/{stem}.jpg",
    "yolo lists": "images/{stem}.jpg",
    "roboflow yolo": "{part}/images/{stem}.jpg",
    "darknet": "obj/{stem}.jpg",
    "coco": "{part}2017/{stem}.jpg",
    "roboflow coco": "{part}/{stem}.jpg",
    "voc": "VOC2012/JPEGImages/{stem}.jpg",
    "roboflow voc": "{part}/{stem}.jpg",
}


def write_dataset(root, layout, frames):
    """Each camera's last frame is in val. Returns each image's partition and boxes."""
    truth, parts = {}, {"train": {}, "val": {}}
    for camera, pictures in enumerate(frames):
        for number, picture in enumerate(pictures):
            part, stem = "val" if number == len(pictures) - 1 else "train", f"{camera}-{number}"
            image, boxes = LAYOUTS[layout].format(part=part, stem=stem), boxes_of(camera, number)
            put(root / image, encoded(picture, "JPEG", quality=90))
            truth[image], parts[part][image] = (part, boxes), boxes
            if "voc" in layout:
                file = image.replace("JPEGImages", "Annotations").replace(".jpg", ".xml")
                put(root / file, voc_text(f"{stem}.jpg", boxes))
            elif "coco" not in layout and boxes:
                put(
                    root / image.replace("images/", "labels/").replace(".jpg", ".txt"),
                    yolo_text(boxes),
                )
    for number, (part, images) in enumerate(parts.items()):
        bare = {image.rpartition("/")[2]: boxes for image, boxes in images.items()}
        name, text = {
            "yolo lists": (f"{part}.txt", "".join(f"./{image}\n" for image in images)),
            "darknet": (f"{part}.txt", "".join(f"data/{image}\n" for image in images)),
            "coco": (f"annotations/instances_{part}2017.json", coco_text(bare)),
            "roboflow coco": (f"{part}/_annotations.coco.json", coco_text(bare, number)),
            "voc": (f"VOC2012/ImageSets/Main/{part}.txt", "".join(f"{n[:-4]}\n" for n in bare)),
        }.get(layout, ("README.txt", "Made for a test."))
        put(root / name, text)
    settings = {
        "yolo": "path: /elsewhere/set\ntrain: images/train\nval: [images/val]\n",
        "yolo lists": "train: train.txt\nval: val.txt\ntest:\n",
        "roboflow yolo": "train: ../train/images\nval: ../val/images\n",
    }
    if layout in settings:
        put(root / "data.yaml", settings[layout] + "names: [car, bus, bike]\nlicence: CC0\n")
    elif layout == "darknet":
        put(root / "obj.names", "\n".join(NAMES))
    return truth


def write_clip(path, pictures, each=20, codec="mpeg4", keyframe_every=12, **options):
    """Each picture for so many frames."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", options=options) as clip:
        stream = clip.add_stream(codec, 10, width=SIZE[0], height=SIZE[1], bit_rate=2_000_000)
        stream.codec_context.gop_size = keyframe_every
        for picture in pictures:
            for _ in range(each):
                clip.mux(stream.encode(av.VideoFrame.from_image(picture)))
        clip.mux(stream.encode())
