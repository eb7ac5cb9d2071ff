"""The built-in model on generated streets. It shows that the code works, not how accurate it is."""

import shutil

import numpy as np
import polars as pl
import pytest
from PIL import Image, ImageChops, ImageDraw, ImageFont, ImageOps
from sklearn.metrics import adjusted_rand_score

import vericam_assets
from vericam_assets import VeriCamError, discover
from vericam_assets.discovery import network
from vericam_assets.ledger import arrivals
from vericam_assets.parameters import METHOD
from vericam_assets_tests.support import cameras_in_space, draw_streets, picture, snapshot


def found_in(folder):
    return dict(discover(folder).cameras["image", "camera"].rows())


def agreement(truth, found):
    return adjusted_rand_score(list(truth.values()), [found[image] for image in truth])


@pytest.mark.parametrize("sizes", [[1], [12], [1, 1], [6, 6], [36, 2, 2]], ids=str)
def test_a_small_collection_gets_its_true_cameras(tmp_path, sizes):
    truth = draw_streets(tmp_path, sizes)
    found = found_in(tmp_path)
    assert len(set(found.values())) == len(sizes)
    assert agreement(truth, found) == 1


def test_a_large_collection_by_day_and_night(tmp_path):
    truth = draw_streets(tmp_path, [4] * 28, times=("morning", "night", "evening", "night"))
    assert agreement(truth, found_in(tmp_path)) > 0.9


def test_portrait_video_between_bars(tmp_path):
    def pillarboxed(frame):
        return ImageOps.pad(ImageOps.fit(frame, (202, 360)), (640, 360))

    truth = draw_streets(tmp_path, [4] * 5, times=["afternoon"], edit=pillarboxed)
    assert agreement(truth, found_in(tmp_path)) == 1


def with_logo_and_bars(frame):
    frame = ImageOps.pad(frame.resize((480, 360)), (640, 360))
    draw = ImageDraw.Draw(frame)
    draw.ellipse((420, 250, 550, 350), "navy", "white", 5)
    draw.text((485, 300), "DOT", "yellow", ImageFont.load_default(48), "mm")
    draw.text(
        (90, 4),
        "CITY TRAFFIC 2026-03-01",
        "white",
        ImageFont.load_default(28),
        stroke_width=3,
        stroke_fill="black",
    )
    return frame


def test_a_shared_logo_caption_and_border_join_nothing(tmp_path):
    truth = draw_streets(tmp_path, [4] * 4, edit=with_logo_and_bars)
    assert agreement(truth, found_in(tmp_path)) == 1


def test_bars_and_a_logo_on_some_cameras_do_not_make_them_one(tmp_path):
    truth = draw_streets(tmp_path, [4] * 12, times=("morning", "night"))
    for name, camera in truth.items():
        if camera % 3 == 0:
            with_logo_and_bars(Image.open(tmp_path / name)).save(tmp_path / name, quality=70)
    discovery = discover(tmp_path)
    assert agreement(truth, dict(discovery.cameras["image", "camera"].rows())) > 0.85


def test_a_camera_with_most_frames_stays_whole(tmp_path):
    truth = draw_streets(tmp_path, [60] + [2] * 11 + [1] * 3)
    found = found_in(tmp_path)
    assert len({found[image] for image in truth if truth[image] == 0}) == 1
    # Drawn streets are much alike, and one or two frames say little against a likeness.
    assert agreement(truth, found) > 0.9


def test_the_scene_above_a_passing_bus_is_no_overlay(tmp_path):
    for seed, name in enumerate(list(draw_streets(tmp_path, [12], times=["afternoon"]))[:2]):
        frame = Image.open(tmp_path / name)
        frame.paste(picture(seed, frame.size), (0, round(0.4 * frame.height)))
        frame.save(tmp_path / name)
    assert len(set(found_in(tmp_path).values())) == 1


def test_a_zoomed_frame_joins_its_camera_with_less_confidence(tmp_path):
    truth = draw_streets(tmp_path, [6, 6])
    with Image.open(tmp_path / (name := next(iter(truth)))) as frame:
        box = [
            round(share * side)
            for share, side in zip((0.05, 0, 0.7, 0.65), frame.size * 2, strict=True)
        ]
        frame.crop(box).resize(frame.size).save(tmp_path / "zoom.jpg", quality=95)
    images = discover(tmp_path).images
    zoom, original = (images.filter(image=image).row(0, named=True) for image in ("zoom.jpg", name))
    assert zoom["view"] != original["view"]
    assert zoom["camera"] == original["camera"]
    assert zoom["confidence"] == images["confidence"].min()


def test_bursts_change_nothing(tmp_path):
    truth, rng = draw_streets(tmp_path, [2, 1]), np.random.default_rng(0)
    for name, camera in list(truth.items()):
        for copy in range(20):
            shifted = ImageChops.offset(
                Image.open(tmp_path / name), *rng.integers(-3, 4, 2).tolist()
            )
            shifted.save(tmp_path / f"{copy}-{name}", quality=70 + copy)
            truth[f"{copy}-{name}"] = camera
    assert agreement(truth, found_in(tmp_path)) == 1


@pytest.mark.parametrize("cameras", [2, 12])
def test_input_as_it_really_comes(tmp_path, cameras):
    root = tmp_path / "ünï cödé"
    name = next(iter(draw_streets(root, [4] * cameras)))
    clean, exif = Image.open(root / name), Image.Exif()
    exif[0x0112] = 8
    twins = {
        "a/same.JPG": (clean.rotate(-90, expand=True), {"exif": exif}),
        "b/same.JPG": (clean.convert("CMYK"), {}),
        "b/c d/é.PNG": (clean.convert("RGBA"), {}),
        "deep.tif": (Image.fromarray(np.asarray(clean.convert("L"), np.uint16) * 257), {}),
        "large.webp": (clean.resize((clean.width * 3, clean.height * 3)), {}),
        "grey.bmp": (clean.convert("L"), {}),
    }
    for twin, (image, options) in twins.items():
        (root / twin).parent.mkdir(parents=True, exist_ok=True)
        image.save(root / twin, **options)
    shutil.copy(root / name, root / "copy.jpg")
    Image.new("RGB", (640, 360)).save(root / "black.jpg")
    (root / "empty.jpg").touch()
    (root / "cut.jpg").write_bytes((root / name).read_bytes()[:2000])
    (root / "._a.jpg").write_bytes(b"resource fork")
    (root / "Thumbs.db").write_bytes(b"thumbnails")
    before = snapshot(root)
    discovery = discover(root, out=tmp_path / "out")
    found = dict(discovery.cameras["image", "camera"].rows())
    assert {found[image] for image in [*twins, "copy.jpg"]} == {found[name]}
    # Among a dozen generated streets, two can be too alike to tell apart.
    assert 0.9 * cameras <= len(set(found.values())) <= cameras
    assert dict(discovery.skipped.rows()) == {
        "black.jpg": "blank frame or flat card",
        "cut.jpg": "truncated or damaged",
        "empty.jpg": "empty file",
    }
    assert snapshot(root) == before


def test_file_names_and_label_files_have_no_say(tmp_path):
    truth = draw_streets(tmp_path / "a", [4, 4, 4])
    renamed = {name: f"{index % 2}/{99 - index}.jpg" for index, name in enumerate(truth)}
    for name, other in renamed.items():
        (tmp_path / "b" / other).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(tmp_path / "a" / name, tmp_path / "b" / other)
    (tmp_path / "b" / "labels.csv").write_text("image,camera\n0/99.jpg,x\n1/88.jpg,x\n")
    first, second = (discover(tmp_path / folder).cameras for folder in "ab")
    assert {(renamed[image], *rest) for image, *rest in first.rows()} == set(second.rows())


def test_a_folder_without_a_scene_is_refused(tmp_path):
    with pytest.raises(VeriCamError, match="holds no images"):
        discover(tmp_path)
    Image.new("RGB", (1, 1)).save(tmp_path / "dot.png")
    with pytest.raises(VeriCamError, match=r"shows a scene \(blank frame or flat card: 1\)"):
        discover(tmp_path)


def test_cluster_labels_each_row_whatever_its_length():
    vectors, truth = cameras_in_space([200, 9, 1], noise=0.3)
    scaled = (vectors * np.arange(1, 211)[:, None]).tolist()
    assert adjusted_rand_score(truth, vericam_assets.cluster(scaled, resolution=0.7)) == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(([1, 2],), "one row an image"), (([[1], [np.nan]],), "Row 1"), (([[1]], 80), "not 80")],
)
def test_cluster_names_bad_input(arguments, cause):
    with pytest.raises(VeriCamError, match=cause):
        vericam_assets.cluster(*arguments)


def test_a_repeated_call_fits_and_embeds_nothing(streets, monkeypatch):
    first = vericam_assets.split(streets)
    for owner, name in ((network, "embed"), (arrivals, "tight_groups")):
        monkeypatch.setattr(owner, name, lambda *_: pytest.fail("worked again"))
    assert vericam_assets.split(streets).table.equals(first.table)
    assert not vericam_assets.split(streets, ratios=(50, 50)).table.equals(first.table)
    assert discover(streets).cameras["camera"].equals(first.table["camera"])
    monkeypatch.setitem(vars(METHOD.joining), "joined_above", 0.71)
    with pytest.raises(pytest.fail.Exception, match="worked again"):
        discover(streets)


def test_labels_stand_and_the_rest_is_discovered(tmp_path):
    truth = draw_streets(images := tmp_path / "images", [4] * 8)
    of = {camera: [name for name in truth if truth[name] == camera] for camera in range(8)}
    # One camera that turned, one that only looks like two, and a label that clashes with our IDs.
    given = {of[0][0]: "007", of[1][0]: "007", of[3][0]: "cam-0001", "gone.png": "x"}
    given |= {image: "ab"[index % 2] for index, image in enumerate(of[2])}
    rows = [f"{image},{camera}" for image, camera in given.items()]
    (labels := tmp_path / "given.csv").write_text("\n".join(["image,camera", *rows]))
    split = vericam_assets.split(images, labels=labels)
    cameras = [set(split.table.filter(pl.col("image").is_in(of[c]))["camera"]) for c in of]
    assert cameras[:4] == [{"007"}, {"007"}, {"a", "b"}, {"cam-0001"}]
    assert len(set().union(*cameras)) == 8
    assert split.table.select("camera", "split").n_unique() == 8
    assert split.skipped.rows() == [("gone.png", "missing file")]
    assert "gone.png" in split.notes[0]
