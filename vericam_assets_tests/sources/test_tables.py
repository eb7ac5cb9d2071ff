import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from vericam_assets.core.errors import VeriCamError
from vericam_assets.sources.tables import read_table, write_table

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
    "all quoted": '"image";"camera"\n"são joão.jpg" ;"007"\n"b.jpg";"Straße 1"'.encode(),
    "a note of two lines": CLEAN.replace("a\n", "a,note\n")
    .replace("007", '007,"wet\nand, dark"')
    .encode(),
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
        ("image,Camera,camera\n", "two columns named 'camera'"),
        ('image,camera,note\na,1,\nb,2,"12 inch\nc,3,\n', "line 3: a quote"),
        ('image,camera,note\na,1,"open', "line 2: a quote"),
        ('image,camera,note\na,1,"\nb,2,\nc,3,5"\nd,4,\n', "line 2: a quote"),
        ('image,camera,note\na,1,"x\n' + "b,2,\n" * 40_000, "line 2: a quote"),
        ("image,camera\n\0\0\0", "not a text file"),
        ('image,camera\n"a.jpg,1\nb.jpg,2\n', "line 2: a quote"),
    ],
    ids=lambda value: value[:40],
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


def cells_of(path):
    return read_table(path, ["image", "camera"]).cells["image", "camera"].rows()


@pytest.mark.parametrize("count", [1, 3, 50, 3000])
def test_valid_utf_8_is_always_utf_8(tmp_path, count):
    rows = [(f"images/6011_2_20201118_105832095_冀A{n:05}_P1.jpg", "1") for n in range(count)]
    (path := tmp_path / "t.csv").write_text("\n".join(map(",".join, [("image", "camera"), *rows])))
    assert cells_of(path) == rows


NAMES = st.text(st.characters(codec="utf-8", exclude_characters="\0,") | st.sampled_from('\n\r";'))


@given(st.lists(st.tuples(NAMES, NAMES), min_size=1))
def test_our_own_tables_read_back_whatever_their_names_hold(tmp_path_factory, names):
    rows = [(f"a{image},.jpg", f"c{camera}1") for image, camera in names]
    path = tmp_path_factory.mktemp("table") / "t.csv"
    write_table(
        pl.DataFrame([(*row, 0) for row in rows], ["image", "camera", "n"], orient="row"), path
    )
    assert cells_of(path) == cells_of(path.with_suffix(".parquet")) == rows


def test_parquet_may_have_lists_in_the_columns_that_are_not_used(tmp_path):
    table = pl.DataFrame({"Image": ["a.jpg"], "box": [[1, 2]], "camera": [3], "raw": [b"\xff"]})
    table.write_parquet(path := tmp_path / "t.parquet")
    assert cells_of(path) == [("a.jpg", "3")]
    with pytest.raises(VeriCamError, match="'box' holds lists"):
        read_table(path, ["image", "box"])


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 1, row)
            if name == "merged":
                sheet.merge_range("C2:C3", "gate")
    return path


def test_a_workbook_reads_as_its_csv_would(tmp_path):
    rows = [["Cameras"], [], ["Image", "Camera"], ["é.jpg", 3, "a note"], [], ["b.jpg", "007"]]
    path = workbook(tmp_path / "t.xlsx", about=[["Read me"]], cameras=rows)
    assert cells_of(path) == [("é.jpg", "3"), ("b.jpg", "007")]
    assert list(read_table(path, ["image"]))[1].where.endswith("t.xlsx, row 6")
    workbook(path, merged=[["image", "camera"], ["a.jpg"], ["b.jpg"]])
    assert cells_of(path) == [("a.jpg", "gate"), ("b.jpg", "gate")]
    with pytest.raises(VeriCamError, match="several sheets: train, test"):
        cells_of(workbook(path, train=rows, test=rows))
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(VeriCamError, match="not a workbook"):
        cells_of(path)
