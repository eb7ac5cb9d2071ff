import polars as pl
import pytest

from vericam_assets.datasets.tables import read_table, write_table
from vericam_assets.errors import VeriCamError

CLEAN = "image,camera\nsão joão.jpg,007\nb.jpg,Straße 1\n"
SAVED = {
    "clean": CLEAN.encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16 tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r").encode(),
    "semicolons": ("sep=;\n" + CLEAN.replace(",", ";")).encode(),
    "title": ("Cameras, 2026\n\n" + CLEAN + ",\n\n").encode(),
    "header case": CLEAN.replace("image,camera", " Image , CAMERA ").encode(),
    "more columns": CLEAN.replace("\n", ",x,\n").encode(),
    "joined files": (CLEAN + "image,camera\n").encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, form):
    (path := tmp_path / "t.csv").write_bytes(SAVED[form])
    rows = [
        (row.cells["image"], row.cells["camera"]) for row in read_table(path, ["image", "camera"])
    ]
    assert rows == [("são joão.jpg", "007"), ("b.jpg", "Straße 1")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "needs a header row with the columns image, camera"),
        ("file,cam\na,b\n", "needs a header row"),
        ("image,camera,camera\n", "two columns named 'camera'"),
        ("image,camera\na,b.jpg,1\n", "line 2: more cells"),
        ('image,camera\n"a.jpg,1\nb.jpg,2\n', "line 2: a quote"),
    ],
)
def test_an_ambiguous_table_is_refused_with_the_cause(tmp_path, text, cause):
    (path := tmp_path / "t.csv").write_text(text)
    with pytest.raises(VeriCamError, match=rf"t\.csv.*{cause}"):
        read_table(path, ["image", "camera"])


def test_formulas_stay_text_in_the_csv_and_raw_in_parquet(tmp_path):
    table = pl.DataFrame({"image": ["=1+1.jpg", "a.jpg"], "camera": ["@x", "7"], "n": [-1, 2]})
    write_table(table, tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text() == "image,camera,n\n./=1+1.jpg,'@x,-1\na.jpg,7,2\n"
    assert pl.read_parquet(tmp_path / "t.parquet").equals(table)
