"""Which MLflow store is in use, and how to reach it."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from filelock import FileLock
from sqlalchemy import NullPool, create_engine, make_url
from sqlalchemy.exc import DBAPIError

from vericam_assets.core.errors import VeriCamError
from vericam_assets.core.files import replacing
from vericam_assets.core.home import LOOPBACK, environment, home, mlflow_port

if TYPE_CHECKING:
    from mlflow import MlflowClient

_URI_VARIABLE = "MLFLOW_TRACKING_URI"
_CONNECT_SECONDS = 15
# Without this, a link opens in the view for language models.
TRAINING_VIEW = "?workflowType=machine_learning"


@dataclass(frozen=True)
class Store:
    uri: str
    folder: Path

    @classmethod
    def current(cls) -> "Store":
        folder = home() / "mlflow"
        folder.mkdir(exist_ok=True)
        own = f"sqlite:///{folder.as_posix()}/mlflow.db"
        return cls(os.environ.get(_URI_VARIABLE) or own, folder)

    @property
    def is_server(self) -> bool:
        return self.uri.startswith(("http://", "https://"))

    @property
    def file(self) -> Path | None:
        """That of a SQLite store."""
        name = make_url(self.uri).database if self.uri.startswith("sqlite") else None
        return Path(name) if name else None

    @property
    def public_uri(self) -> str:
        """The URI without any user name and password, for messages and links."""
        credentials, at, _ = urlsplit(self.uri).netloc.rpartition("@")
        return self.uri.replace(credentials + at, "", 1)

    @property
    def ui(self) -> str:
        return (
            self.public_uri.rstrip("/") if self.is_server else f"http://{LOOPBACK}:{mlflow_port()}"
        )

    @property
    def artifacts(self) -> str | None:
        """A server chooses for itself. Otherwise MLflow would write to the working directory."""
        return None if self.is_server else (self.folder / "artifacts").as_uri()

    @contextmanager
    def client(self, *, reading: bool = False) -> Iterator["MlflowClient"]:
        """One process at a time, because MLflow creates its tables and names without a lock.

        Those who are only `reading` from a server need not wait, and touch no global setting.
        """
        # MLflow takes seconds to import.
        import mlflow
        from mlflow.exceptions import MlflowException

        # It would log a traceback for the error that is reported below.
        logging.getLogger("mlflow.store.db.utils").setLevel(logging.CRITICAL)
        try:
            if reading and self.is_server:
                yield mlflow.MlflowClient(self.uri, self.uri)
                return
            with FileLock(self.folder / "store.lock"):
                before = os.environ.get(_URI_VARIABLE)
                try:
                    self._create()
                    self._knock()
                    # Logging a model uses the global URI, whatever client is at hand.
                    if not reading:
                        mlflow.set_tracking_uri(self.uri)
                    yield mlflow.MlflowClient(self.uri, self.uri)
                finally:
                    mlflow.set_tracking_uri(before)  # type: ignore[arg-type]
        except (MlflowException, DBAPIError) as error:
            said = str(getattr(error, "orig", error)).strip().replace(self.uri, self.public_uri)
            raise VeriCamError(f"MLflow at {self.public_uri} failed: {said}") from error

    def _create(self) -> None:
        """MLflow cannot finish a SQLite database that it was killed while creating."""
        import mlflow

        if self.file and not self.file.exists():
            # A pool would hold the file open, and Windows does not rename an open file.
            with (
                replacing(self.file, durable=True) as draft,
                environment(MLFLOW_SQLALCHEMYSTORE_POOLCLASS="NullPool"),
            ):
                uri = f"sqlite:///{draft.as_posix()}"
                mlflow.MlflowClient(uri, uri).search_experiments(max_results=1)

    def _knock(self) -> None:
        """MLflow would spend 100 seconds on a database that is down, and for ever on a mute one."""
        if self.uri.startswith("postgresql"):
            options = {"connect_timeout": _CONNECT_SECONDS}
            try:
                engine = create_engine(self.uri, poolclass=NullPool, connect_args=options)
            except ModuleNotFoundError as error:
                raise VeriCamError("PostgreSQL needs VeriCam's `postgres` extra.") from error
            engine.connect().close()
