import tracemalloc

import numpy as np
import polars as pl
import pytest

from vericam_assets import discover
from vericam_assets.clustering.graph import affinity_graph
from vericam_assets.core import scratch
from vericam_assets.discovery import matching, vector_files
from vericam_assets.discovery.collection import read_collection
from vericam_assets.discovery.reframing import find_features, inliers_between
from vericam_assets.discovery.views import layouts
from vericam_assets.reports import gallery
from vericam_assets.sources.frame_tables import frames_of
from vericam_assets.sources.source import Folder
from vericam_assets_tests.support import cameras_in_space, draw_streets, made_up_result


def test_embeddings_pass_through_parquet_without_being_held(tmp_path, monkeypatch):
    monkeypatch.setattr(scratch, "IN_MEMORY_BYTES", 10**6)
    count, path = 100_003, tmp_path / "embeddings.parquet"
    names = pl.Series(map(str, range(count)))
    rows = (np.arange(s, min(s + 8, count), dtype=np.float32) for s in range(0, count, 8))
    tracemalloc.start()
    assert (
        vector_files.write_embeddings(path, names, (np.repeat(r[:, None], 128, 1) for r in rows))
        == 128
    )
    vectors = vector_files.read_embeddings(path)
    unit = layouts(vectors, 64)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < vectors.nbytes / 4
    assert np.array_equal(vectors[:, 5], np.arange(count))
    np.testing.assert_allclose(unit[1:], 1 / 8, rtol=1e-5)
    stored = pl.read_parquet(path)
    assert stored["content"].equals(names)
    assert np.array_equal(stored["embedding"].to_numpy(), vectors)


@pytest.mark.parametrize("sizes", [[1], [9, 4]])
def test_a_graph_comes_back_as_it_was(tmp_path, sizes):
    graph = affinity_graph(cameras_in_space(sizes, noise=0.5)[0], 3)
    vector_files.write_graph(tmp_path / "graph.parquet", graph)
    np.testing.assert_equal(
        vars(vector_files.read_graph(tmp_path / "graph.parquet", sum(sizes))), vars(graph)
    )


def test_results_are_the_same_with_everything_on_disk(tmp_path, monkeypatch, fresh_home):
    draw_streets(root := tmp_path / "images", [5, 4, 3])
    discover(root, out=tmp_path / "memory")
    monkeypatch.setattr(scratch, "IN_MEMORY_BYTES", 1)
    discover(root, out=tmp_path / "disk")
    for name in ("cameras.csv", "ledger.zip"):
        assert (tmp_path / "disk" / name).read_bytes() == (tmp_path / "memory" / name).read_bytes()
    assert not list(fresh_home.glob("tmp*"))


def test_each_views_features_are_found_once(tmp_path, monkeypatch):
    zooms = iter([0, 0, 60, 60, 0, 0])
    truth = draw_streets(
        root := tmp_path / "images", [4, 2], edit=lambda f: f.crop((z := next(zooms), z, *f.size))
    )
    frames = {
        frame.path.name: frame
        for frame in frames_of(Folder(root), read_collection(Folder(root), tmp_path))
    }
    keyframes = [[frames[name] for name in list(truth)[start : start + 2]] for start in (0, 2, 4)]
    pairs, found = [(0, 1), (0, 2), (1, 2)], []
    plain = [
        inliers_between(*([find_features(f) for f in keyframes[view]] for view in pair))
        for pair in pairs
    ]
    monkeypatch.setattr(matching, "find_features", lambda f: found.append(f) or find_features(f))
    assert matching.count_inliers(pairs, keyframes) == plain
    assert (len(found), plain[0] > 20) == (6, True)


def test_the_gallery_stops_at_the_largest_cameras_and_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(gallery, "MOST_PAGES", 2)
    gallery.write_discovery(made_up_result([1] * 100 + [2] * 100, tmp_path), tmp_path)
    pages = [path.read_text() for path in sorted(tmp_path.rglob("*.html"))]
    assert [page.count('class="camera"') for page in pages] == [60, 60]
    assert "the largest 120; cameras.csv has all 200" in pages[0]
    assert 'id="cam-0101"' in pages[1]
    assert pl.read_csv(tmp_path / "cameras.csv")["camera"].n_unique() == 200
