"""Whether the files in an output folder tell one story."""

import json
import os

import polars as pl

from vericam_assets.ledger.ledger_file import load_ledger


def assert_one_result(out, root, users=()):
    def ours(pattern):
        return [path for path in out.glob(pattern) if str(path.relative_to(out)) not in users]

    tables = {path.stem: pl.read_parquet(path) for path in ours("*.parquet")}
    for path in ours("*.csv"):
        assert pl.read_csv(path, infer_schema=False).height == tables[path.stem].height
    ledger = load_ledger(out / "ledger.zip") if ours("ledger.zip") else None
    for name in {"cameras", "splits"} & tables.keys():
        assert sorted(tables[name]["image", "camera"].rows()) == sorted(
            ledger.usable["image", "camera"].rows()
        )
        if "skipped" in tables:
            listed = [*tables[name]["image"], *tables["skipped"]["image"]]
            assert sorted(listed) == sorted(ledger.files["image"])
    exports = [*ours("yolo/*.txt"), *ours("protocol*.json"), *ours("imagefolder")]
    if "splits" not in tables:
        assert (exports, ours("split.json"), ledger and ledger.split) == ([], [], None)
        return
    splits = tables["splits"]
    column = splits.columns[2]
    parts = {image: str(part) for image, part in splits["image", column].rows()}
    assert parts == dict(ledger.usable["image", "partition"].rows())
    title = "fold {}" if column == "fold" else "{}"
    sizes = {title.format(part): count for part, count in splits[column].value_counts().rows()}
    for summary in (*ours("split.json"), *ours("audit.json")):
        counted = json.loads(summary.read_text())["partitions"].items()
        assert all(part["images"] == sizes.get(name, 0) for name, part in counted)
    for path in exports:
        assert ("fold" in path.name or path.is_dir()) or column == "split"
        _assert_export(path, root, splits.with_columns(part=pl.col(column).cast(pl.String)))


def _assert_export(path, root, splits):
    def having(column, wanted, part):
        return set(splits.filter((pl.col("part") == part) == wanted)[column])

    name, _, fold = path.stem.partition("-fold-")
    if path.is_dir():
        links = [link for link in path.rglob("*") if link.is_symlink()]
        found = [
            (os.path.relpath(link.resolve(), root), link.parts[-3].removeprefix("fold-"))
            for link in links
        ]
        assert sorted(found) == sorted(splits["image", "part"].rows())
    elif path.suffix == ".txt":
        listed = {os.path.relpath(line, root) for line in path.read_text().splitlines()}
        assert listed == having("image", not fold or name == "val", fold or name) != set()
    else:
        assert set(json.loads(path.read_text())["test"]) == having("camera", True, fold or "test")
