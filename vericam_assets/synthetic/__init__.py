"""A generated dataset in LPLCv2's layout. It shows that the code runs, not how accurate it is."""

import json
import logging
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from filelock import FileLock
from tqdm import tqdm

from vericam_assets.core.files import new_folder
from vericam_assets.synthetic.scenes import LIGHT, Street

log = logging.getLogger(__name__)

# Raise this when the pictures change.
_VERSION = 1
NOTICE = "GENERATED.txt"
# A long tail, down to cameras that the paper's filter drops.
DEMO_SIZES = (*(round(85 / rank**0.56) for rank in range(1, 41)), 8, 5, 3)


def demo_dataset(parent: Path) -> Path:
    """The demo dataset's folder under `parent`, generated on first use."""
    return generated_once(
        parent, _VERSION, "demo", lambda root: generate_dataset(root, DEMO_SIZES, unlabelled=12)
    )


def generated_once(parent: Path, version: int, name: str, generate: Callable[[Path], None]) -> Path:
    root = parent / "datasets" / f"v{version}" / name
    root.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(root.with_suffix(".lock")):
        if not root.exists():
            log.info("Generating the demo dataset in %s", root)
            generate(root)
    return root


def is_generated(root: Path) -> bool:
    return (root / NOTICE).is_file()


def generate_dataset(root: Path, sizes: Sequence[int], unlabelled: int = 0, seed: int = 0) -> None:
    """Camera `i` gets `sizes[i]` frames; `unlabelled` more come from one with no ID."""
    annotations, cameras = {}, {}
    with new_folder(root) as draft:
        (draft / "images").mkdir()
        plan = [*enumerate(sizes), (None, unlabelled)]
        for number, (camera, count) in enumerate(tqdm(plan, "Drawing", leave=False, disable=None)):
            rng = np.random.default_rng([seed, number])
            # As real ones do, some cameras now and then turn to face another street.
            usual, other = Street(rng), Street(rng)
            turned = 0.2 if number % 5 == 4 else 0
            names = [f"{uuid.UUID(bytes=rng.bytes(16), version=4)}.jpg" for _ in range(count)]
            cameras[json.dumps(camera)] = names
            for name in names:
                time, rain = str(rng.choice(list(LIGHT))), bool(rng.random() < 0.15)
                street = other if rng.random() < turned else usual
                picture, plates = street.photograph(time, rain, rng)
                picture.save(draft / "images" / name, quality=85)
                annotations[name] = {
                    "cam": camera,
                    "time": time,
                    "rain": rain,
                    "faulty": False,
                    "anns": plates,
                }
        (draft / "annotations_v2.json").write_text(json.dumps(annotations, sort_keys=True))
        (draft / "cams.json").write_text(json.dumps(cameras))
        (draft / NOTICE).write_text("VeriCam drew these images. No camera took them.\n")
