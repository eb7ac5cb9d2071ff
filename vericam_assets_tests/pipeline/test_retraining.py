"""The schedule, the contest for champion, and a watch that follows the alias."""

import json

import dagster as dg
import numpy as np
import polars as pl
from click.testing import CliRunner
from sklearn.metrics import roc_auc_score

from vericam_assets.benchmark import challenge
from vericam_assets.benchmark.challenge import neutral_ground
from vericam_assets.cli import main
from vericam_assets.definitions import defs
from vericam_assets.embedding.batch_embedder import BatchEmbedder
from vericam_assets.embedding.checkpoints import load_checkpoint
from vericam_assets.pipeline.runtime.instance import open_instance
from vericam_assets.sources.frame_tables import frames_of
from vericam_assets.watching.status import statuses
from vericam_assets.watching.watches import find_watches
from vericam_assets_tests.support import draw_streets, vericam

NAME = "vericam-labelled-grid"


def due():
    with open_instance() as instance:
        context = dg.build_schedule_context(
            instance, resources=defs.resources, repository_def=defs.get_repository_def()
        )
        with context:
            return defs.resolve_schedule_def("changed_labels").evaluate_tick(context).run_requests


def aliases():
    versions = json.loads(vericam("models", "list", NAME, "--json"))
    return {alias: version["number"] for version in versions for alias in version["aliases"]}


def by_the_network_alone(source, checkpoint, _, images):
    vectors = BatchEmbedder(load_checkpoint(checkpoint)[0]).embed(frames_of(source, images))
    same = images["camera"].to_numpy()[:, None] == images["camera"].to_numpy()
    return 100 * roc_auc_score(same.ravel(), (vectors @ vectors.T).ravel())


def test_only_a_better_model_is_promoted_and_ids_survive_it(feed, presets, tmp_path, monkeypatch):
    # Their edges alone tell these few streets apart, so every model would tie.
    monkeypatch.setattr(challenge, "ari_of", by_the_network_alone)
    truth = draw_streets(root := tmp_path / "labelled", [8] * 14, ("morning", "night", "evening"))
    (protocol := tmp_path / "protocol.json").write_text(
        json.dumps({"train": list(range(8)), "val": [8, 9, 10, 11], "test": [12, 13]})
    )

    def label(scrambled):
        """Wrong labels on the training cameras make a worse model."""
        cameras = np.array(list(truth.values()))
        if scrambled is not None:
            cameras[cameras < 8] = np.random.default_rng(scrambled).permutation(
                cameras[cameras < 8]
            )
        pl.DataFrame({"image": list(truth), "camera": cameras}).write_csv(root / "labels.csv")

    label(scrambled=1)
    options = ["--preset", presets["grid"], "--protocol", protocol, "--min-images", 2]
    vericam("watch", root, "--retrain", *options, "--out", tmp_path / "unused", "--settle", 0)
    assert len(due()) == 1
    assert f"models:/{NAME}/1: it is the champion" in vericam("retrain")
    assert due() == []

    feed.deliver(range(5), 3)
    following = ["--model", f"models:/{NAME}@champion", "--out", feed.out, "--settle", 0]
    vericam("watch", feed.images, *following)
    vericam("update", feed.images)
    before = feed.column()

    label(scrambled=None)
    (request,) = due()
    with open_instance() as instance:
        assert (
            defs.resolve_job_def("retrain").execute_in_process(request.run_config, instance).success
        )
    assert (aliases(), due()) == ({"champion": 2}, [])
    assert statuses(find_watches(str(feed.images)))[0].wanted
    vericam("update", feed.images)
    events = pl.read_parquet(feed.out / "current" / "events.parquet").filter(revision=2)
    assert events["detail"][0] == f"models:/{NAME}/2, in place of models:/{NAME}/1"
    changes = {(before[image], now) for image, now in feed.column().items() if before[image] != now}
    assert changes == set(events.drop_nulls("from_camera")["from_camera", "camera"].rows())
    assert sum(before[image] == now for image, now in feed.column().items()) > len(before) / 2

    label(scrambled=2)
    assert "/3: refused: ARI" in vericam("retrain")
    assert aliases() == {"champion": 2, "challenger": 3}
    assert CliRunner().invoke(main, ["models", "promote", NAME]).exit_code == 3
    listed = vericam("models")
    assert "for version 2, on 4 validation cameras" in listed
    assert f"Trained on 64 images from 8 cameras of {root}" in listed

    vericam("models", "promote", NAME, 3, "--force")
    assert aliases() == {"champion": 3}
    for restored in (2, 1):
        assert f"Version {restored} of {NAME} is champion again" in vericam(
            "models", "rollback", NAME
        )
    assert "no earlier champion" in vericam("models", "rollback", NAME, fails=True)
    label(scrambled=None)
    assert "judged before (rolled back)" in vericam("retrain")
    assert "refused" in vericam("models", "promote", NAME, 2, "--margin", 100, fails=True)
    assert aliases() == {"champion": 1, "challenger": 2}


def test_a_contest_leaves_out_every_camera_that_either_model_trained_on():
    def seen(*rows):
        return pl.DataFrame(rows, ["content", "camera", "split"], orient="row")

    champion = seen(("1", "a", "train"), ("2", "old name", "train"), ("5", "c", "val"))
    challenger = seen(
        ("9", "a", "val"),
        ("2", "b", "val"),
        ("3", "b", "val"),
        ("5", "c", "val"),
        ("6", "d", "train"),
    )
    assert neutral_ground(challenger, champion)["camera"].to_list() == ["c"]
