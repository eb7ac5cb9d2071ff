import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vericam_assets.vehicles import alignment
from vericam_assets.vehicles.alignment import Alignment, align, project
from vericam_assets.vehicles.common_frame import Frames
from vericam_assets.vehicles.photos import Photo
from vericam_assets.vehicles.plate_finder import clone_plate, find_plate

VIEW = np.array([[1.2, 0.08, -50], [-0.05, 1.15, -30], [1e-4, 5e-5, 1]])


def seen_as(photo, matrix):
    return cv2.warpPerspective(photo, matrix, photo.shape[1::-1])


def test_a_known_view_is_recovered_and_cropped_to_the_overlap(cars):
    photos = cars[0][0], seen_as(cars[0][0], VIEW)
    found = align(*photos)
    points = np.array([[100, 120], [300, 140], [200, 380]])
    across = np.linalg.inv(found.to_frame[1]) @ found.to_frame[0]
    np.testing.assert_allclose(project(across, points), project(VIEW, points), atol=1)
    frames = Frames(photos, found)
    assert found.far == 0
    assert frames.overlap.mean() > 0.9
    assert cv2.absdiff(*frames.pair)[frames.overlap].mean() < 2


def test_the_vehicle_is_aligned_though_rough_ground_has_more_matches(cars):
    """The vehicle is high in the photo, and moves 40 pixels more than the gravel under it."""
    vehicle = cars[1][0][int(find_plate(cars[1][0])[:, 1].max()) - 170 :][:190]
    noise = np.random.default_rng(0).integers(256, size=(90, 110, 3), dtype=np.uint8)
    gravel = cv2.resize(noise // 2 + 20, (vehicle.shape[1], 350), interpolation=cv2.INTER_CUBIC)
    found = align(*(np.vstack([np.roll(vehicle, shift, 1), gravel]) for shift in (0, 40)))
    across = np.linalg.inv(found.to_frame[1]) @ found.to_frame[0]
    np.testing.assert_allclose(project(across, np.array([[200, 120]])), [[240, 120]], atol=1.5)


def test_the_order_of_the_photos_has_no_say_and_a_record_keeps_everything(cars):
    one, other = align(*cars[1]), Alignment.from_record(align(*cars[1][::-1]).record())
    assert np.array_equal(Frames(cars[1], one).pair, Frames(cars[1][::-1], other).pair[::-1])


@pytest.mark.parametrize("finds_plates", [True, False])
def test_a_cloned_plate_is_no_alignment(cars, monkeypatch, finds_plates):
    """Generated vehicles all have much the same grille, so this one is upside down."""
    donor, photo = cars[0][0], cars[3][0][::-1].copy()
    cloned = clone_plate(donor, find_plate(donor), photo, find_plate(photo))
    if not finds_plates:
        monkeypatch.setattr(alignment, "find_plate", lambda _: None)
    assert align(donor, cloned) == alignment.ONE_PATCH


def test_each_failure_has_its_reason(cars):
    photo = cars[0][0]
    noise = np.random.default_rng(0).integers(256, size=photo.shape, dtype=np.uint8)
    assert align(photo, np.zeros_like(photo)) == align(photo, noise) == alignment.TOO_FEW
    shifted = seen_as(photo, np.array([[1.0, 0, 190], [0, 1, 290], [0, 0, 1]]))
    assert (
        align(seen_as(photo, np.array([[1.0, 0, -40], [0, 1, -60], [0, 0, 1]])), shifted)
        == alignment.LITTLE_OVERLAP
    )


@pytest.mark.parametrize(
    "matrix",
    [
        np.diag([-1, 1, 1]),
        np.diag([1, 0.3, 1]),
        np.diag([6, 6, 1]),
        [[1, 0, 0], [0, 1, 0], [-0.005, 0, 1]],
    ],
    ids=["mirrored", "squashed", "zoomed", "torn"],
)
def test_an_absurd_homography_is_refused(cars, monkeypatch, matrix):
    def fitted(points, *_):
        return np.array(matrix, float), np.ones((len(points), 1), np.uint8)

    monkeypatch.setattr(cv2, "findHomography", fitted)
    assert align(*cars[0]) == alignment.ABSURD


@given(st.lists(st.tuples(st.integers(0, 400), st.integers(0, 300)), min_size=1, max_size=20))
def test_the_densest_patch_is_that_of_a_plain_search(points):
    most = max(
        sum(left <= x <= left + 150 and top <= y <= top + 90 for x, y in points)
        for left, _ in points
        for _, top in points
    )
    assert alignment._outside_densest_patch(np.array(points)) == len(points) - most


def test_real_cars_align_with_themselves_and_not_under_a_cloned_plate(real_data):
    """Training cars."""
    photos = [
        [
            Photo.load(real_data / "vehicle-pairs" / f"vehicle-{car:02}" / f"{n}.jpg").pixels
            for n in (0, 1)
        ]
        for car in (2, 3, 5, 7)
    ]
    assert all(isinstance(align(*own), Alignment) for own in photos)
    for (donor, _), (photo, _) in zip(photos, photos[::-1], strict=True):
        assert isinstance(
            align(donor, clone_plate(donor, find_plate(donor), photo, find_plate(photo))), str
        )
