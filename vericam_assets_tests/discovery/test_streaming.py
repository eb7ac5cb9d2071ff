import numpy as np
import polars as pl

from vericam_assets import cluster, discover
from vericam_assets.discovery.collection import distinct_images
from vericam_assets.reports import gallery
from vericam_assets.sources import examining, signatures
from vericam_assets.workflow.collections import Collection
from vericam_assets.workflow.commands import run_here
from vericam_assets_tests.support import draw_streets, made_up_result


def test_every_distinct_image_has_its_layout_and_its_place_in_the_graph(tmp_path):
    truth = draw_streets(tmp_path, [30, 4, 3], times=["afternoon"])
    (tmp_path / "copy.jpg").write_bytes((tmp_path / next(iter(truth))).read_bytes())
    steps = {
        r.name: r for r in run_here("cpu", "discover", Collection(str(tmp_path)).register(), {})
    }
    found = discover(tmp_path)
    images, stored = distinct_images(found.catalogue), steps["collection_embeddings"].table()
    assert stored["content"].equals(images["content"])
    assert np.array_equal(stored["embedding"].to_numpy(), found.layouts)
    assert len(np.unique(found.layouts, axis=0)) == 37
    cameras = np.array([truth.get(image, 0) for image in images["image"]])
    assert len(set(zip(cluster(found.layouts, resolution=0.25), cameras, strict=True))) == 3
    edges = steps["collection_graph"].table().filter(pl.col("weight") > 0.5)
    assert edges.height == 37 - 3
    assert np.array_equal(cameras[edges["source"]], cameras[edges["target"]])


def test_a_file_is_decoded_once_unless_its_signature_is_lost(tmp_path, monkeypatch, fresh_home):
    draw_streets(root := tmp_path / "images", [5, 4])
    decoded, decode = [], examining.decode_grey
    for module in (examining, signatures):
        monkeypatch.setattr(module, "decode_grey", lambda *a: decoded.append(1) or decode(*a))
    layouts = discover(root).layouts
    assert len(decoded) == 9
    signatures.signature_cache().file.write_bytes(b"not a database" * 100)
    assert np.array_equal(discover(root).layouts, layouts)
    assert np.array_equal(discover(root).layouts, layouts)
    assert len(decoded) == 18


def test_the_gallery_stops_at_the_largest_cameras_and_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(gallery, "MOST_PAGES", 2)
    gallery.write_discovery(made_up_result([1] * 100 + [2] * 100, tmp_path), tmp_path)
    pages = [path.read_text() for path in sorted(tmp_path.rglob("*.html"))]
    assert [page.count('class="camera"') for page in pages] == [60, 60]
    assert "the largest 120; cameras.csv has all 200" in pages[0]
    assert 'id="cam-0101"' in pages[1]
    assert pl.read_csv(tmp_path / "cameras.csv")["camera"].n_unique() == 200
