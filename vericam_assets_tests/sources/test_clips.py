import av
import polars as pl
import pytest
from PIL import Image

from vericam_assets import audit, discover, split
from vericam_assets.sources import clips
from vericam_assets.sources.inspection import inspect_files
from vericam_assets.sources.source import Folder
from vericam_assets_tests.datasets import SIZE, put, write_clip
from vericam_assets_tests.support import encoded

SUFFIXES = ["mp4", "avi", "mov", "mkv"]


def write_stills(root, frames):
    for camera, pictures in enumerate(frames):
        for number, picture in enumerate(pictures[:2]):
            put(root / f"{camera}-{number}.jpg", encoded(picture, "JPEG"))


def test_clips_join_the_pictures_of_their_camera(tmp_path, frames):
    write_stills(tmp_path, frames)
    for camera, suffix in enumerate(SUFFIXES):
        write_clip(tmp_path / f"{camera}-clip.{suffix}", [Image.new("RGB", SIZE), *frames[camera]])
    found = discover(tmp_path).cameras
    assert found.height == 22
    assert (
        len({(image[0], camera) for image, camera, _ in found.rows()})
        == found["camera"].n_unique()
        == 9
    )


def test_a_clip_that_cuts_to_another_camera_ties_the_two(tmp_path, frames):
    write_stills(tmp_path / "train", frames[:6])
    write_stills(tmp_path / "test", frames[6:7])
    assert audit(tmp_path).leaked_fraction < 0.1
    write_clip(tmp_path / "train" / "0-clip.mp4", [*frames[0][:3], frames[6][3]])
    assert audit(tmp_path).leaked_fraction == 1
    for seed in range(3):
        found = split(tmp_path, seed=seed)
        assert found.table.filter(pl.col("image").str.contains("/[06]-"))["split"].n_unique() == 1
    assert "that one clip shows" in found.notes[0]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_damaged_clip_is_listed(tmp_path, frames, suffix):
    options = {"movflags": "faststart"} if suffix in ("mp4", "mov") else {}
    write_clip(whole := tmp_path / f"whole.{suffix}", frames[0], **options)
    put(tmp_path / f"cut.{suffix}", whole.read_bytes()[: whole.stat().st_size // 2])
    put(tmp_path / f"list.{suffix}", f"ffconcat version 1.0\nfile {whole.name}\n")
    found = inspect_files(source := Folder(tmp_path), source.scan().images, tmp_path / "memo")
    assert found["problem"].to_list() == [clips.DAMAGED, clips.DAMAGED, None]


@pytest.mark.parametrize(("each", "keyframe_every"), [(100, 12), (100, 1000), (3, 1000)])
def test_few_frames_are_decoded(tmp_path, frames, each, keyframe_every):
    write_clip(file := tmp_path / "a.mp4", frames[0][:1], 4 * each, "libx264", keyframe_every)

    class Counting:
        decoded = 0

        def __getattr__(self, name):
            return getattr(clip, name)

        def decode(self, stream):
            for frame in clip.decode(stream):
                self.decoded += 1
                yield frame

    with av.open(str(file)) as clip:
        assert len(list(clips._frames(counting := Counting(), clip.streams.video[0]))) >= 4
    assert counting.decoded <= min(25, 2 * each)
