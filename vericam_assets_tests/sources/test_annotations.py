import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vericam_assets.core.errors import VeriCamError
from vericam_assets.sources.annotations.masks import find_masks
from vericam_assets_tests.datasets import LAYOUTS, NAMES, SIZE, put, write_dataset
from vericam_assets_tests.support import dataset_in, put_image


def read(dataset):
    found = dataset.annotations
    scale = SIZE if found.relative else (1, 1)
    shapes = {
        image: [s.scaled(*scale) for s in found.shapes.get(image, ())] for image in found.images
    }
    return {
        image: (
            part,
            [(NAMES.index(found.names[s.kind]), *map(round, s.box)) for s in shapes[image]],
        )
        for image, part in dataset.partitions
    }


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_its_split_and_boxes_as_a_folder_and_as_a_zip(tmp_path, frames, layout):
    truth = write_dataset(root := tmp_path / "set", layout, frames)
    assert read(dataset_in(root)) == truth
    assert read(dataset_in(shutil.make_archive(root, "zip", tmp_path, "set"))) == truth
    assert read(dataset_in(shutil.make_archive(tmp_path / "bare", "zip", root))) == truth
    assert read(dataset_in(tmp_path)) == {f"set/{image}": rest for image, rest in truth.items()}


def test_a_file_means_only_the_images_that_it_lists(tmp_path, frames):
    truth = write_dataset(tmp_path / "a", "yolo", frames)
    put_image(tmp_path / "a" / "runs" / "plot.png", 0)
    assert dataset_in(tmp_path / "a" / "data.yaml").images == sorted(truth)
    put(far := tmp_path / "b.yaml", f"path: {tmp_path}/a\ntrain: images/train\nnc: 3\n")
    assert len(dataset_in(far).annotations.shapes) == 22
    write_dataset(tmp_path / "c", "coco", frames)
    file = tmp_path / "c" / "annotations" / "instances_val2017.json"
    assert dataset_in(file).images == [f"val2017/{camera}-3.jpg" for camera in range(9)]


def test_a_copy_of_a_dataset_means_its_own_images(tmp_path, frames):
    truth = write_dataset(root := tmp_path / "a", "yolo", frames)
    put(root / "data.yaml", f"path: {root}\ntrain: images/train\nval: {root}/images/val\nnc: 3")
    assert dataset_in(shutil.copytree(root, tmp_path / "b")).images == sorted(truth)


def test_class_names_stay_text(tmp_path, frames):
    write_dataset(tmp_path, "yolo", frames)
    text = "train: images\\train\nnames:\n  1: no\n  0: 007\n  2: é\n"
    put(tmp_path / "data.yaml", text.replace("\n", "\r").encode("utf-16"))
    assert dataset_in(tmp_path).annotations.names == ["007", "no", "é"]


def test_captions_and_other_files_are_no_annotations(tmp_path):
    put_image(tmp_path / "1.png", 0)
    put(tmp_path / "1.txt", "3 cars on a wet road")
    put(tmp_path / "1.xml", "<exif/>")
    put(tmp_path / "args.yaml", "epochs: [")
    put(tmp_path / "notes.json", '{"images": 1}')
    assert dataset_in(tmp_path).annotations is None


LABEL, XML = "labels/train/0-1.txt", "VOC2012/Annotations/0-1.xml"


@pytest.mark.parametrize(
    ("layout", "file", "old", "new", "cause"),
    [
        ("yolo", LABEL, "\n1 ", "\nbus ", "line 2: expected a class"),
        ("yolo", LABEL, "\n1 ", "\n3 ", "line 2: the class is 3, and must be from 0 to 2"),
        ("yolo", LABEL, ".", ",", "line 1: expected a class"),
        ("yolo", LABEL, " 0.2\n", " 36\n", "line 1: places must be shares"),
        ("yolo", LABEL, " 0.2\n", " nan\n", "line 1: expected a class"),
        ("yolo", "data.yaml", "bike]", "bike]\nnc: 4", "line 5: nc must be the number of names"),
        ("yolo", "data.yaml", "val:", "\tval:", "line 3: not valid YAML"),
        ("yolo", "data.yaml", "licence", "train", "line 5: train is given twice"),
        ("voc", XML, "<xmin>56", "<xmin>", "line 5: an object needs a name"),
        ("voc", XML, "</annotation>", "", "line 8: not valid XML"),
        (
            "roboflow coco",
            "val/_annotations.coco.json",
            '"year": 2026',
            "2026",
            "line 3: not valid",
        ),
    ],
)
def test_a_malformed_annotation_is_named_with_its_line(
    tmp_path, frames, layout, file, old, new, cause
):
    write_dataset(tmp_path, layout, frames[:2])
    put(tmp_path / file, (tmp_path / file).read_text().replace(old, new))
    with pytest.raises(VeriCamError, match=f"{tmp_path / file}, {cause}"):
        dataset_in(tmp_path).classes()
    assert len(dataset_in(tmp_path).images) == 8


@given(
    st.integers(0, 4), st.sampled_from([{"bbox": [1, 2]}, {"image_id": 9}, {"category_id": "x"}])
)
def test_a_bad_coco_annotation_is_found_on_its_own_line(tmp_path_factory, place, fault):
    rows = [{"image_id": 1, "category_id": 1, "note": '"annotations": [{'} for _ in range(5)]
    rows[place] |= fault
    start = '{"info": {"annotations": [1]}, "images": [{"id": 1, "file_name": "a.jpg"}],\n'
    start += '"categories": [{"id": 1, "name": "car"}], "annotations": [\n'
    put(
        file := tmp_path_factory.mktemp("coco") / "a.json",
        start + ",\n".join(map(json.dumps, rows)) + "]}",
    )
    with pytest.raises(VeriCamError, match=f"a.json, line {place + 3}: "):
        dataset_in(file).classes()


def test_xml_reads_no_other_file(tmp_path, frames):
    write_dataset(tmp_path, "voc", frames[:1])
    put(tmp_path / "secret", "secret")
    start = f'<!DOCTYPE annotation [<!ENTITY e SYSTEM "{tmp_path}/secret">]>'
    put(tmp_path / XML, start + (tmp_path / XML).read_text().replace("bus", "bus&e;"))
    assert dataset_in(tmp_path).annotations.names == ["bus", "car"]


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("images/a.jpg", "masks/a.png"),
        ("train_images/a.jpg", "train_masks/a_mask.gif"),
        ("a_sat.jpg", "a_mask.png"),
        ("img_dir/val/a.jpg", "ann_dir/val/a.png"),
        ("JPEGImages/a.jpg", "SegmentationClass/a.png"),
        ("leftImg8bit/ulm/a_leftImg8bit.png", "gtFine/ulm/a_gtFine_labelIds.png"),
    ],
)
def test_a_mask_is_found_by_its_layout(image, mask):
    assert find_masks([image, mask, "other/a.jpg"]) == ({image: [mask]}, [])


def test_a_class_called_mask_has_no_masks_and_an_orphan_is_no_image():
    assert find_masks(["mask/1.jpg", "no_mask/1.jpg", "with_mask/1.jpg"]) == ({}, [])
    assert find_masks(["1.jpg", "label/1.jpg", "label/2.jpg", "label/3.jpg"]) == ({}, [])
    files = [f"{folder}/{n}.png" for folder in ("images", "masks") for n in "abc"]
    assert find_masks(files[1:])[1] == ["masks/a.png"]


@pytest.mark.parametrize("kept", [0, 0.2, 0.6])
def test_a_file_that_was_cut_short_does_not_pass_for_no_annotations(tmp_path, frames, kept):
    write_dataset(tmp_path, "roboflow coco", frames)
    text = (file := tmp_path / "val/_annotations.coco.json").read_text()
    put(file, text[: int(kept * len(text))])
    with pytest.raises(VeriCamError, match=r"coco\.json, line \d+: not valid JSON"):
        dataset_in(tmp_path).classes()
