"""Training away from the graph, on a machine that has only torch and timm.

`vericam pack` writes a folder with the job, its images and this package. In that folder, run:

    python -m vericam_assets.embedding.standalone

or, on several GPUs:

    torchrun --nproc-per-node gpu -m vericam_assets.embedding.standalone
"""

import argparse
import io
import logging
import shutil
import sys
from dataclasses import asdict, replace
from pathlib import Path

from PIL import Image
from tqdm import tqdm

from vericam_assets.datasets.cache import ArrayCache
from vericam_assets.datasets.frames import Frame
from vericam_assets.datasets.images import MAX_PIXELS, decode, load_pixels
from vericam_assets.embedding.checkpoints import preset_from_json
from vericam_assets.embedding.settings import Network
from vericam_assets.embedding.team import joining
from vericam_assets.embedding.training import TrainingJob, train
from vericam_assets.errors import VeriCamError
from vericam_assets.files import content_digest, new_folder, read_record, write_record

CHECKPOINT = "checkpoint.safetensors"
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
        picture = Image.fromarray(load_pixels(data, network.height, network.width, network.fit))
    elif data[4:8] == b"ftyp":
        # HEIC and AVIF need decoders that the other machine may lack.
        picture = decode(data, MAX_PIXELS)
        picture.info.clear()
    else:
        # The signature is measured before resizing.
        return data
    picture.save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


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
        with joining(options.device) as (team, device):
            logging.getLogger("vericam_assets").setLevel(
                logging.INFO if team.leads else logging.ERROR
            )
            train(job, folder / CHECKPOINT, folder / "resume", cache, device, team)
    except VeriCamError as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit("Stopped. Run the same command to resume.")
    if team.leads:
        print(f"Wrote {folder / CHECKPOINT}. Give it to `vericam run --checkpoint`.")


if __name__ == "__main__":
    main()
