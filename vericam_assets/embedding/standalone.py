"""Training away from the graph, on a machine that has only torch and timm.

`vericam pack` writes a folder with the job, its images and this package. In that folder, run:

    python -m vericam_assets.embedding.standalone

or, on several GPUs:

    torchrun --nproc-per-node gpu -m vericam_assets.embedding.standalone
"""

import argparse
import logging
import shutil
import sys
from dataclasses import asdict, replace
from pathlib import Path

from PIL import Image
from tqdm import tqdm

from vericam_assets.core.cache import ArrayCache
from vericam_assets.core.errors import VeriCamError
from vericam_assets.core.files import content_digest, new_folder, read_record, write_record
from vericam_assets.embedding.checkpoints import preset_from_json
from vericam_assets.embedding.settings import Network
from vericam_assets.embedding.training import TrainingJob, train
from vericam_assets.nn.checkpoint_files import CHECKPOINT
from vericam_assets.nn.process_group import joining
from vericam_assets.sources.frames import Frame
from vericam_assets.sources.images import MAX_PIXELS, decode, load_pixels, losslessly

_JOB_FILE = "job.json"
_JOB_FORMAT = 1


def pack(job: TrainingJob, folder: Path) -> None:
    record = asdict(replace(job, train=[], val=[]))
    with new_folder(folder) as draft:
        (draft / "images").mkdir()
        for part, frames in (("train", job.train), ("val", job.val)):
            for frame in tqdm(frames, f"Packing {part}", unit="image", leave=False, disable=None):
                content = content_digest(data := _travelling(frame, job.preset.network))
                (draft / "images" / content).write_bytes(data)
                record[part].append([content, frame.camera])
        write_record(draft / _JOB_FILE, _JOB_FORMAT, record)
        package = Path(__file__).parents[1]
        shutil.copytree(package, draft / package.name, ignore=shutil.ignore_patterns("__pycache__"))


def _travelling(frame: Frame, network: Network) -> bytes:
    """A file in which training sees just what it would in the original."""
    data = frame.read()
    if network.kind != "grid":
        return losslessly(
            Image.fromarray(load_pixels(data, network.height, network.width, network.fit))
        )
    # The signature is measured before resizing. HEIC and AVIF need decoders that it may lack there.
    return losslessly(decode(data, MAX_PIXELS)) if data[4:8] == b"ftyp" else data


def unpack(folder: Path) -> TrainingJob:
    record = read_record(folder / _JOB_FILE, _JOB_FORMAT)
    for part in ("train", "val"):
        record[part] = [
            Frame(folder / "images" / content, content, camera) for content, camera in record[part]
        ]
    return TrainingJob(preset_from_json(record.pop("preset")), **record)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Train a packed job. Run it again to resume.")
    parser.add_argument("folder", nargs="?", type=Path, default=Path(), help="from `vericam pack`")
    parser.add_argument("--device", default="auto", help="auto, cpu, cuda or cuda:N")
    parser.add_argument("--max-steps", type=int, help="stop after this many optimiser steps")
    parser.add_argument("--cache-gb", type=float, default=20, help="cap on the decoded images")
    options = parser.parse_args(arguments)
    if options.max_steps is not None and options.max_steps < 1:
        parser.error("--max-steps must be 1 or more")
    logging.basicConfig(format="%(message)s")
    folder = options.folder
    try:
        job = unpack(folder)
        job = replace(job, max_steps=options.max_steps or job.max_steps)
        cache = ArrayCache(folder / "cache", int(options.cache_gb * 1e9))
        with joining(options.device) as (group, device):
            logging.getLogger("vericam_assets").setLevel(
                logging.INFO if group.leads else logging.ERROR
            )
            train(job, folder / CHECKPOINT, folder / "resume", cache, device, group)
    except VeriCamError as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit("Stopped. Run the same command to resume.")
    if group.leads:
        print(f"Wrote {folder / CHECKPOINT}. Give it to `vericam run --checkpoint`.")


if __name__ == "__main__":
    main()
