"""What augmentation does to a frame. Each alteration returns a copy."""

from collections.abc import Callable

from numpy.random import Generator
from PIL import Image, ImageEnhance, ImageOps

Alteration = Callable[[Image.Image, Generator], Image.Image]


def cropped(
    frame: Image.Image, rng: Generator, least: float = 0.5, most: float = 0.9
) -> Image.Image:
    """To this share of each side."""
    width, height = (int(side * rng.uniform(least, most)) for side in frame.size)
    left, top = rng.integers([frame.width - width + 1, frame.height - height + 1]).tolist()
    return frame.crop((left, top, left + width, top + height))


def tilted(frame: Image.Image, rng: Generator) -> Image.Image:
    return frame.rotate(rng.uniform(3, 20) * rng.choice([-1, 1]), Image.Resampling.BILINEAR)


def bordered(frame: Image.Image, rng: Generator) -> Image.Image:
    """Each side gets a border of its own width."""
    left, top, right, bottom = rng.integers(frame.height // 3, size=4).tolist()
    return ImageOps.expand(frame, (left, top, right, bottom), tuple(rng.integers(256, size=3)))


def recoloured(frame: Image.Image, rng: Generator) -> Image.Image:
    bands = frame.split()
    frame = Image.merge("RGB", [bands[band] for band in rng.permutation(3)])
    for change in (ImageEnhance.Color, ImageEnhance.Brightness, ImageEnhance.Contrast):
        frame = change(frame).enhance(rng.uniform(0.6, 1.4))
    return frame


def flipped_and_cropped(frame: Image.Image, rng: Generator) -> Image.Image:
    return cropped(ImageOps.mirror(frame) if rng.random() < 0.5 else frame, rng, 0.8, 1)


def all_at_once(frame: Image.Image, rng: Generator) -> Image.Image:
    frame = ImageOps.mirror(frame) if rng.random() < 0.5 else frame
    return ImageOps.pad(recoloured(cropped(tilted(frame, rng), rng, 0.7, 1), rng), (416, 416))


ALTERATIONS: dict[str, Alteration] = {
    "mirrored": lambda frame, _: ImageOps.mirror(frame),
    "upside down": lambda frame, _: ImageOps.flip(frame),
    "turned by right angles": lambda frame, rng: frame.rotate(
        int(rng.choice([90, 180, 270])), expand=True
    ),
    "tilted by 3 to 20 degrees": tilted,
    "turned by any angle": lambda frame, rng: frame.rotate(
        rng.uniform(0, 360), Image.Resampling.BILINEAR, expand=True
    ),
    "cropped to 50 to 90% a side": cropped,
    "cropped and stretched": lambda frame, rng: cropped(frame, rng, 0.7).resize(frame.size),
    "in an uneven border": bordered,
    "recoloured": recoloured,
    "all at once": all_at_once,
}
