import pytest

from vericam_assets.core.errors import VeriCamError
from vericam_assets.vehicles.pairs import box_masks, catalogue_pairs, load_photos
from vericam_assets_tests.support import picture, put_image


@pytest.fixture
def read(tmp_path):
    for car in range(10):
        for photo in range(2):
            put_image(tmp_path / "set" / f"car{car}" / f"{photo}.png", 2 * car + photo)

    def catalogue(text, splits=None, seed=0):
        (table := tmp_path / "set" / "pairs.csv").write_text(text, encoding="utf-8")
        if splits:
            (tmp_path / "splits.csv").write_text(splits)
        return catalogue_pairs(table, splits and tmp_path / "splits.csv", seed, tmp_path / "memo")

    return catalogue


PLAIN = "a,b\n" + "".join(f"car{n}/0.png,car{n}/1.png\n" for n in range(10))


def test_folders_are_vehicles_and_are_split_whole(read):
    pairs, skipped = read(PLAIN + "car3/1.png,car3/0.png\ncar3/0.png,car3/gone.png\n")
    assert sorted(set(pairs["vehicle"])) == [f"car{n}" for n in range(10)]
    assert sorted(split for _, split in set(pairs["vehicle", "split"].rows())) == [
        *["test"] * 2,
        *["train"] * 6,
        *["val"] * 2,
    ]
    assert skipped.rows() == [("car3/0.png", "car3/gone.png", "car3/gone.png: missing file")]
    assert not read(PLAIN, seed=1)[0]["split"].equals(read(PLAIN)[0]["split"])


def test_vehicles_that_share_a_picture_stay_together(read, tmp_path):
    put_image(tmp_path / "set" / "car7" / "1.png", 0)
    pairs, _ = read(PLAIN)
    assert set(pairs.filter(vehicle="car0")["a"]) == {"car0/0.png", "car7/0.png"}
    splits = "vehicle,split\n" + "".join(
        f"car{n},{'train' if n < 5 else 'test'}\n" for n in range(10)
    )
    with pytest.raises(VeriCamError, match="parts vehicles that share a photo: car0, car7"):
        read(PLAIN, splits)
    with pytest.raises(VeriCamError, match="line 11: the vehicle has no name"):
        read(PLAIN, splits.replace("car9", ""))
    with pytest.raises(VeriCamError, match="gives no partition for car9"):
        read(PLAIN, splits.replace("car9", "car10"))


@pytest.mark.parametrize(
    "table",
    [
        "a,b,boxes_b\ncar0/0.png,car0/1.png,100 200 400 100; 0 0 8 8",
        "A,B,Boxes A,Boxes B\ncar0/0.png,car0/1.png,,100 200 400 100; 0 0 8 8",
        "\ufeffB;A;Label;Boxes_B\r\n"
        'car0\\1.png;./CAR0/0.png;Different;"[100, 200, 400.0, 100];(0,0,8,8);"',
    ],
)
def test_rectangles_are_in_the_originals_pixels(read, tmp_path, table):
    picture(0, (928, 928)).save(tmp_path / "set" / "car0" / "1.png")
    (row,) = read(table)[0].to_dicts()
    first, second = box_masks(row, load_photos(tmp_path / "set", row))
    assert row["different"]
    assert not first.any()
    assert second[100:150, 50:250].all()
    assert (second > 0).sum() == 200 * 50 + 16
    with pytest.raises(VeriCamError, match=r"boxes_a lies outside car0/0\.png"):
        box_masks(row | {"boxes_a": row["boxes_b"]}, load_photos(tmp_path / "set", row))


@pytest.mark.parametrize("name", ["boxes", "bbox", "rectangles in b"])
def test_rectangles_under_another_name_are_not_passed_over(read, name):
    with pytest.raises(VeriCamError, match=f"name the column '{name}' boxes_a or boxes_b"):
        read(f"a,b,{name}\ncar0/0.png,car0/1.png,1 2 3 4")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("car0/0.png,car0/1.png,1,", "line 2: the label is same or different, not '1'"),
        ("car0/0.png,car0/1.png,,", "the label is same or different, not ''"),
        ("car0/0.png,car0/1.png,same,1 2 3 4", "with rectangles of differences cannot be same"),
        ("car0/0.png,car0/1.png,different,0.1 0.2 0.3 0.3", "is not a rectangle"),
        ("car0/0.png,car0/1.png,different,1 2 3", "'1 2 3' is not a rectangle"),
        ("car0/0.png,,same,", "needs a photo under both a and b"),
        ("x.png,y.png,same,\nx.png,y.png,different,", "line 3: the pair is listed again"),
        ("x.png,y.png,same,", "has no pair that can be read"),
        ("", "lists no pair"),
    ],
)
def test_a_mistake_is_named(read, rows, message):
    with pytest.raises(VeriCamError, match=message):
        read(f"a,b,label,boxes_a\n{rows}")
