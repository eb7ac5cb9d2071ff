"""Start the Dagster daemon, with or without the UIs on loopback, and stop them together."""

import logging
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from vericam_assets.core import supervisor
from vericam_assets.core.errors import VeriCamError
from vericam_assets.core.home import LOOPBACK, dagster_port, home, mlflow_port, report_port
from vericam_assets.pipeline.runtime.instance import dagster_home, open_instance, retraining_cron
from vericam_assets.pipeline.runtime.orphans import LOCATION, end_orphans
from vericam_assets.tracking.store import TRAINING_VIEW, Store
from vericam_assets.watching.status import heartbeat

log = logging.getLogger(__name__)

_START_SECONDS = 300
_STOP_SECONDS = 30
_DYING_SECONDS = 1


@dataclass(frozen=True)
class _Server:
    name: str
    # None for the daemon alone.
    port: int | None
    arguments: Sequence[str]

    @property
    def log_file(self) -> Path | None:
        """The daemon alone writes to our own output, which a service manager rotates."""
        return home() / "logs" / f"{self.name.lower()}.log" if self.port else None

    @property
    def is_up(self) -> bool:
        return _answers(self.port) if self.port else heartbeat().exists()


def _choose_servers(store: Store, *, with_ui: bool, with_daemon: bool) -> list[_Server]:
    code = ["-m", LOCATION]
    if not with_ui:
        return [
            _Server("Daemon", None, ["dagster._daemon", "run", "--log-level", "warning", *code])
        ]
    program = ["dagster", "dev"] if with_daemon else ["dagster_webserver"]
    reports = ["uvicorn", f"{__package__}.report_server:app"]
    servers = [
        _Server("Dagster", dagster_port(), [*program, *code]),
        _Server("Report", report_port(), reports),
    ]
    if not store.is_server:
        options = ["--workers", "1", "--no-serve-artifacts"]
        options += ["--default-artifact-root", str(store.artifacts)]
        servers.append(_Server("MLflow", mlflow_port(), ["mlflow", "server", *options]))
    for server in servers:
        if server.is_up:
            raise VeriCamError(
                f"Port {server.port} is in use. Stop what holds it, or set "
                f"VERICAM_{server.name.upper()}_PORT to another."
            )
    return servers


def run_servers(*, with_ui: bool) -> None:
    """Run until Ctrl-C, SIGTERM or a closed terminal, or until a server dies."""
    retraining_cron()
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(home() / "daemon.lock", timeout=0))
        except Timeout:
            if not with_ui:
                raise VeriCamError(f"A daemon is running for {home()} already.") from None
            log.info("A daemon is running already, so this starts the UIs alone.")
            _run(with_ui=True, with_daemon=False)
        else:
            heartbeat().unlink(missing_ok=True)
            stack.callback(heartbeat().unlink, missing_ok=True)
            _run(with_ui=with_ui, with_daemon=True)


def _run(*, with_ui: bool, with_daemon: bool) -> None:
    store = Store.current()
    servers = _choose_servers(store, with_ui=with_ui, with_daemon=with_daemon)
    # Both stores exist before several processes open them. A server may come up later.
    _end_orphans()
    if with_ui and not store.is_server:
        with store.client() as client:
            client.search_experiments(max_results=1)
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
        # A run in a long step is killed before it can say that it was stopped.
        stack.callback(_end_orphans)
        log.info("Starting.%s", f" Logs are in {home() / 'logs'}" if with_ui else "")
        running = [
            (server, stack.enter_context(_started(server, environment))) for server in servers
        ]
        deadline = time.monotonic() + _START_SECONDS
        while waiting := [server for server in servers if not server.is_up]:
            if time.monotonic() > deadline:
                if not with_ui:
                    log.warning("The sensor has not run. Is it switched off in the Dagster UI?")
                    break
                raise VeriCamError(f"{waiting[0].name} did not start. See {waiting[0].log_file}.")
            _watch(running)
        if with_ui:
            log.info("Dagster: http://%s:%d", LOOPBACK, dagster_port())
            log.info("MLflow:  %s/#/experiments%s", store.ui, TRAINING_VIEW)
        log.info("Running. Ctrl-C stops it.")
        while True:
            _watch(running)
    log.info("Stopped.")


def _end_orphans() -> None:
    with open_instance() as instance:
        end_orphans(instance)


_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def _interrupt(*_: object) -> None:
    """Only the first signal interrupts; a second would leave servers behind."""
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


def _watch(running: Sequence[tuple[_Server, subprocess.Popen[bytes]]]) -> None:
    for server, process in running:
        if process.poll() is not None:
            raise VeriCamError(f"{server.name} stopped. See {server.log_file or 'above'}.")
    time.sleep(0.5)


@contextmanager
def _started(server: _Server, environment: dict[str, str]) -> Iterator[subprocess.Popen[bytes]]:
    (home() / "logs").mkdir(exist_ok=True)
    address = ["--host", LOOPBACK, "--port", str(server.port)] if server.port else []
    with server.log_file.open("wb") if server.log_file else nullcontext() as output:
        process = subprocess.Popen(
            [sys.executable, "-m", supervisor.__name__, *server.arguments, *address],
            stdin=subprocess.PIPE,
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
        process.communicate()
        # A killed server's socket answers until the system has cleared it away.
        time.sleep(_DYING_SECONDS)


def _answers(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0
