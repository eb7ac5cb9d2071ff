"""Start the Dagster UI and daemon and the MLflow UI on loopback, and stop them together."""

import logging
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from vericam_assets.errors import VeriCamError
from vericam_assets.home import LOOPBACK, dagster_port, home, mlflow_port
from vericam_assets.pipeline.instance import dagster_home, open_instance
from vericam_assets.tracking.store import Store

log = logging.getLogger(__name__)

_START_SECONDS = 300
_STOP_SECONDS = 30


@dataclass(frozen=True)
class _Server:
    name: str
    port: int
    arguments: Sequence[str]

    @property
    def log_file(self) -> Path:
        return home() / "logs" / f"{self.name.lower()}.log"


def serve() -> None:
    """Run until Ctrl-C, SIGTERM or a closed terminal, or until a server dies."""
    store = Store.current()
    # Both stores exist before several processes open them.
    with open_instance(), store.client() as client:
        client.search_experiments(max_results=1)
    servers = [
        _Server("Dagster", dagster_port(), ["dagster", "dev", "-m", "vericam_assets.definitions"])
    ]
    if not store.is_server:
        options = ["--workers", "1", "--no-serve-artifacts"]
        options += ["--default-artifact-root", str(store.artifacts)]
        servers.append(_Server("MLflow", mlflow_port(), ["mlflow", "server", *options]))
    for server in servers:
        if _answers(server.port):
            raise VeriCamError(
                f"Port {server.port} is in use. Stop what holds it, or set "
                f"VERICAM_{server.name.upper()}_PORT to another."
            )
    environment = os.environ | {
        "VERICAM_HOME": str(home()),
        "DAGSTER_HOME": str(dagster_home()),
        "DAGSTER_DISABLE_TELEMETRY": "1",
        "MLFLOW_BACKEND_STORE_URI": store.uri,
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    for number in _STOP_SIGNALS:
        signal.signal(number, _interrupt)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        log.info("Starting. Logs are in %s", home() / "logs")
        running = [
            (server, stack.enter_context(_started(server, environment))) for server in servers
        ]
        deadline = time.monotonic() + _START_SECONDS
        while waiting := [server for server in servers if not _answers(server.port)]:
            if time.monotonic() > deadline:
                raise VeriCamError(f"{waiting[0].name} did not start. See {waiting[0].log_file}.")
            _watch(running)
        log.info("Dagster: http://%s:%d\nMLflow:  %s", LOOPBACK, dagster_port(), store.ui)
        log.info("Ctrl-C stops them.")
        while True:
            _watch(running)
    log.info("Stopped.")


_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def _interrupt(*_: object) -> None:
    """Only the first signal interrupts; a second would leave servers behind."""
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


def _watch(running: Sequence[tuple[_Server, subprocess.Popen[bytes]]]) -> None:
    for server, process in running:
        if process.poll() is not None:
            raise VeriCamError(f"{server.name} stopped unexpectedly. See {server.log_file}.")
    time.sleep(0.5)


@contextmanager
def _started(server: _Server, environment: dict[str, str]) -> Iterator[subprocess.Popen[bytes]]:
    server.log_file.parent.mkdir(exist_ok=True)
    address = ["--host", LOOPBACK, "--port", str(server.port)]
    with server.log_file.open("wb") as output:
        process = subprocess.Popen(
            [sys.executable, "-m", *server.arguments, *address],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env=environment,
            start_new_session=True,
        )
    try:
        yield process
    finally:
        # The whole group is told, so that runs under way are recorded as interrupted.
        with suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, signal.SIGINT)
            process.wait(_STOP_SECONDS)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _answers(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0
