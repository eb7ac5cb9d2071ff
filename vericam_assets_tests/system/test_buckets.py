"""Buckets, on a real S3 server behind a proxy that counts requests and can go down."""

import json
import re
import shutil
import socket
import socketserver
import subprocess
import threading
import time
from contextlib import suppress

import polars as pl
import pytest
import s3fs

from vericam_assets import VeriCamError, discover, split
from vericam_assets.sources import buckets
from vericam_assets_tests.datasets import street_frames, write_clip, write_dataset
from vericam_assets_tests.support import VERICAM, free_port, snapshot, wait_for

pytestmark = pytest.mark.system

KEY, SECRET = "AKIATESTKEY0123456", "a-secret-that-no-file-may-hold"


class Proxy(socketserver.ThreadingTCPServer):
    daemon_threads, request_queue_size = True, 128

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), None)
        self.target, self.fetched, self.down_until = port, [], 0
        # After so many objects, it goes down for so many seconds.
        self.outage = None

    def finish_request(self, client, _):
        with socket.create_connection(("127.0.0.1", self.target)) as server:
            threading.Thread(target=self._pass_on, args=(server, client), daemon=True).start()
            self._pass_on(client, server)

    def _pass_on(self, source, target):
        with suppress(OSError):
            while (data := source.recv(65536)) and time.monotonic() > self.down_until:
                self.fetched += re.findall(rb"^GET /data/(\S+)", data)
                if self.outage and len(self.fetched) >= self.outage[0]:
                    self.down_until, self.outage = time.monotonic() + self.outage[1], None
                target.sendall(data)
        for end in (source, target):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    if not (weed := shutil.which("weed")):
        pytest.fail("The bucket tests need SeaweedFS's `weed` on PATH.")
    folder = tmp_path_factory.mktemp("seaweed")
    credentials = [{"accessKey": KEY, "secretKey": SECRET}]
    identity = {
        "name": "test",
        "credentials": credentials,
        "actions": ["Admin", "Read", "List", "Write"],
    }
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    parts = ("master", "volume", "filer", "s3")
    ports = {f"{part}.port{kind}": free_port() for part in parts for kind in ("", ".grpc")}
    options = {
        "ip": "127.0.0.1",
        "ip.bind": "127.0.0.1",
        "dir": folder,
        "master.telemetry": "false",
    }
    options |= {
        "s3.config": folder / "s3.json",
        "s3.port.iceberg": 0,
        "master.volumeSizeLimitMB": 64,
    }
    command = [weed, "server", "-s3", *(f"-{k}={v}" for k, v in (options | ports).items())]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, cwd=folder) as process:
        endpoint = f"http://127.0.0.1:{ports['s3.port']}"
        client = s3fs.S3FileSystem(key=KEY, secret=SECRET, endpoint_url=endpoint)

        def is_up():
            with suppress(Exception):
                client.makedirs("data", exist_ok=True)
                return client.pipe("data/ready.txt", b"yes")

        try:
            wait_for(is_up, "SeaweedFS", 90)
            yield client, ports["s3.port"]
        finally:
            process.kill()


@pytest.fixture(scope="module")
def folder(server, tmp_path_factory):
    """More objects than one page of a listing has, also at s3://data/set and s3://data/set.zip."""
    root, frames = tmp_path_factory.mktemp("local") / "set", street_frames(40, 15)
    write_dataset(root, "yolo", [[*pictures[:14]] for pictures in frames[:16]] + frames[16:])
    for label in root.glob("labels/*/*.txt"):
        label.write_text("0 0.5 0.5 0.1 0.1\n")
    write_clip(root / "clips/0.mp4", frames[0][:3])
    server[0].pipe({f"data/set/{name}": data for name, data in snapshot(root).items()})
    server[0].put(shutil.make_archive(root, "zip", root), "data/set.zip")
    assert len(server[0].find("data/set")) > 1000
    return root


@pytest.fixture
def proxy(server, fresh_home, monkeypatch):
    with Proxy(server[1]) as made:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{made.server_address[1]}")
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", KEY)
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
        monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        s3fs.S3FileSystem.clear_instance_cache()
        threading.Thread(target=made.serve_forever, daemon=True).start()
        yield made
        made.shutdown()


def run(*arguments):
    done = subprocess.run([*VERICAM, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def test_a_bucket_a_zip_and_a_folder_give_one_result_despite_an_outage(folder, proxy, tmp_path):
    proxy.outage, sources = (
        (800, 15),
        ["s3://data/set", folder, f"{folder}.zip", "s3://data/set.zip"],
    )
    said = [run("split", s, "--copy", "--out", tmp_path / str(n)) for n, s in enumerate(sources)]
    assert proxy.down_until
    results = [
        (
            snapshot(out / "yolo"),
            *((out / f"{name}.csv").read_text() for name in ("splits", "skipped")),
        )
        for out in (tmp_path / str(number) for number in range(4))
    ]
    assert all(each == results[0] for each in results)
    assert results[0][2] == "image,reason\n"
    proxy.fetched.clear()
    run("split", "s3://data/set/", "--seed", "1", "--out", tmp_path / "again")
    assert proxy.fetched == []
    for data in (*snapshot(tmp_path).values(), "".join(said).encode()):
        assert (KEY.encode() in data, SECRET.encode() in data) == (False, False)


def test_a_long_outage_stops_the_run_and_the_next_goes_on(folder, proxy, tmp_path, monkeypatch):
    monkeypatch.setattr(buckets, "PATIENCE_SECONDS", 1)
    proxy.outage = 300, 3600
    with pytest.raises(VeriCamError, match=r"Cannot reach s3://data/set/images .*Run again"):
        discover("s3://data/set/images", out=tmp_path / "out")
    assert not (tmp_path / "out").exists()
    proxy.down_until = 0
    found = discover("s3://data/set/images")
    assert (found.cameras.height, found.skipped.height) == (584, 0)
    assert len(proxy.fetched) <= 584 + buckets.Bucket.overlapping


def test_a_wrong_key_and_a_wrong_name_are_named(folder, proxy, monkeypatch):
    for url, cause in {
        "s3://absent": "There is no bucket|no images",
        "s3://data/se": "no images",
    }.items():
        with pytest.raises(VeriCamError, match=cause):
            split(url)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    s3fs.S3FileSystem.clear_instance_cache()
    with pytest.raises(VeriCamError, match="Check your credentials"):
        split("s3://data/set")


def test_a_watch_follows_a_bucket(server, folder, proxy, tmp_path):
    files = snapshot(folder / "images")
    early = {name: data for name, data in files.items() if "-1." in name or "-2." in name}
    server[0].pipe({f"data/feed/{name}": data for name, data in early.items()})
    run("watch", "s3://data/feed", "--out", tmp_path / "out", "--export", "imagefolder")
    run("update")
    first = pl.read_csv(tmp_path / "out/current/splits.csv")
    server[0].pipe("data/feed/new.jpg", files["train/0-3.jpg"])
    proxy.fetched.clear()
    run("update", "s3://data/feed")
    later = pl.read_csv(tmp_path / "out/current/splits.csv")
    assert (later.filter(pl.col("image") != "new.jpg").equals(first), len(later)) == (True, 81)
    assert proxy.fetched == [b"feed/new.jpg"]
    assert len(list((tmp_path / "out/current/imagefolder").rglob("*.jpg"))) == 81
    assert "s3://data/feed: current" in run("status")
