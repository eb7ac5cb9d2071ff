import pytest

from vericam_assets.vehicles.alignment import align
from vericam_assets.vehicles.compositing import Canvas
from vericam_assets.vehicles.photos import Photo


@pytest.fixture(scope="package")
def cars(fronts):
    """Two photos of each vehicle."""
    folders = sorted(fronts.glob("vehicle-*"))
    return [[Photo.load(folder / f"{n}.jpg").pixels for n in (0, 1)] for folder in folders]


@pytest.fixture(scope="package")
def canvases(cars):
    return [Canvas(photos, align(*photos)) for photos in cars[:2]]
