"""Generated JPEGs, every one of them distinct, so that no cache can answer for another."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageChops, ImageDraw
from tqdm import tqdm

from vericam_assets.core.files import content_digest
from vericam_assets.core.parallel import in_order
from vericam_assets.sources.frames import Frame
from vericam_assets.synthetic.scenes import LIGHT, Street
from vericam_assets.synthetic.traffic import draw_vehicle

FULL_HD, SMALL = (1920, 1080), (352, 240)
# Whole photographs are slow to draw, so a camera's frames vary a few of them.
_PHOTOGRAPHS, _PICTURES = 3, 10


def draw_frames(
    folder: Path, sizes: list[int], size: tuple[int, int], seed: int = 0
) -> list[Frame]:
    """Camera `i` gets `sizes[i]` frames, in a folder of its own."""

    def draw_camera(camera: int) -> list[Frame]:
        rng, frames = np.random.default_rng([seed, camera]), []
        street, times = Street(rng), rng.choice(list(LIGHT), min(sizes[camera], _PHOTOGRAPHS))
        photographs = [street.photograph(time, False, rng)[0].resize(size) for time in times]
        (own := folder / str(camera)).mkdir(parents=True)
        for number in range(sizes[camera]):
            picture = _varied(photographs[number % len(photographs)], rng)
            picture.save(path := own / f"{number}.jpg", quality=90)
            frames.append(Frame(path, content_digest(path.read_bytes()), str(camera)))
        return frames

    cameras = in_order(draw_camera, range(len(sizes)))
    progress = tqdm(cameras, "Drawing", len(sizes), leave=False, disable=None)
    frames = [frame for camera in progress for frame in camera]
    assert len({frame.content for frame in frames}) == len(frames)
    return frames


def _varied(photograph: Image.Image, rng: np.random.Generator) -> Image.Image:
    picture = ImageChops.offset(photograph, *rng.integers(-2, 3, 2).tolist())
    foot = picture.width * rng.uniform(0.2, 0.8), picture.height * rng.uniform(0.5, 0.9)
    draw_vehicle(ImageDraw.Draw(picture), foot, picture.width * rng.uniform(0.08, 0.2), rng)
    return picture


def draw_files(folder: Path, cameras: int, files: int, size: tuple[int, int]) -> None:
    """So many distinct files for each camera. Drawing is slow, so each picture comes many times.

    The bytes after its end differ, and VeriCam does all its work on every one.
    """
    for frame in draw_frames(folder, [_PICTURES] * cameras, size):
        data = frame.read()
        for number in range(1, files // _PICTURES):
            frame.path.with_stem(f"{frame.path.stem}-{number}").write_bytes(
                b"%b%d" % (data, number)
            )
