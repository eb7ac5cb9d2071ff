"""A bucket as a source, through fsspec. Credentials stay with the provider's own library."""

import io
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any, TypeVar

import numpy as np
import tenacity

from vericam_assets.core.errors import UnreachableError, VeriCamError
from vericam_assets.core.files import digest
from vericam_assets.core.home_cache import array_cache
from vericam_assets.sources.images import UnreadableImageError
from vericam_assets.sources.source import MISSING, Flat, Status

# The extra that each kind of address needs.
EXTRAS = {"s3": "s3", "gs": "gcs", "gcs": "gcs", "az": "azure", "abfs": "azure"}
PATIENCE_SECONDS = 120.0
# Of a clip or an archive, which are read in parts.
_BLOCK = 1 << 20
# What says that an object has changed, in each provider's spelling.
_VERSIONS = ("ETag", "etag", "generation", "LastModified", "last_modified", "mtime")
# Trying again does not help against these.
_LASTING = re.compile("Credential|Auth|Validation|ValueError|PermissionError|FileNotFoundError")

T = TypeVar("T")


def checked_url(url: str) -> str:
    """It is stored and shown, so it may hold no secret. The messages do not repeat it."""
    scheme, _, rest = url.partition("://")
    if scheme.lower() not in EXTRAS:
        raise VeriCamError(f"An address must start with {', '.join(f'{s}://' for s in EXTRAS)}.")
    # Azure names its account after the container, as container@account.
    if re.search(r"^[^/@]*:.*@|\?.*=|::", rest) or (
        EXTRAS[scheme.lower()] != "azure" and "@" in rest.split("/")[0]
    ):
        raise VeriCamError(
            "Leave keys and tokens out of the address, which is stored. Give them as the "
            "provider's own tools take them, such as in AWS_ACCESS_KEY_ID."
        )
    if not rest.strip("/"):
        raise VeriCamError(f"{scheme}:// needs a bucket's name.")
    return f"{scheme.lower()}://{rest.strip('/')}"


@dataclass(frozen=True)
class Bucket(Flat):
    url: str
    overlapping = 32

    def __str__(self) -> str:
        return self.url

    @property
    def root(self) -> Path:  # type: ignore[override]
        return Path(self.url)

    @cached_property
    def _system(self) -> Any:
        import fsspec

        scheme = self.url.partition(":")[0]
        # With more, s3fs asks for an object's size before it fetches that.
        options = {"max_concurrency": 1} if scheme == "s3" else {}
        pool = {"config_kwargs": {"max_pool_connections": self.overlapping}} if options else {}
        try:
            return self._patiently(
                fsspec.core.url_to_fs, self.url, use_listings_cache=False, **options, **pool
            )[0]
        except ImportError as error:
            extra = EXTRAS[scheme]
            raise UnreachableError(
                f'To read {self}, install the {extra} extra: pip install ".[{extra}]" in '
                "VeriCam's folder."
            ) from error

    def _patiently(self, call: Callable[..., T], *arguments: Any, **options: Any) -> T:
        """A provider's message may quote a key or a signed address, so only its kind is shown."""

        def passing(error: BaseException) -> bool:
            lasting = isinstance(error, ImportError) or _LASTING.search(type(error).__name__)
            return isinstance(error, Exception) and not lasting

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(passing),
            wait=tenacity.wait_random_exponential(0.5, 10),
            stop=tenacity.stop_after_delay(PATIENCE_SECONDS),
            reraise=True,
        )
        try:
            return retrying(call, *arguments, **options)
        except ImportError:
            raise
        except FileNotFoundError:
            raise UnreadableImageError(MISSING) from None
        except Exception as error:
            advice = "Run again to go on." if passing(error) else "Check your credentials."
            raise UnreachableError(
                f"Cannot reach {self} ({type(error).__name__}). {advice}"
            ) from None

    @cached_property
    def files(self) -> dict[str, Status]:
        system = self._system
        prefix = system._strip_protocol(self.url).rstrip("/") + "/"
        try:
            listed = self._patiently(system.find, prefix, detail=True)
        except UnreadableImageError:
            raise UnreachableError(f"There is no bucket {self}.") from None
        return {
            path.removeprefix(prefix): _status(info)
            for path, info in listed.items()
            if path.startswith(prefix) and not path.endswith("/")
        }

    def status(self, name: str) -> Status:
        """One object does not need the whole listing."""
        if "files" in vars(self):
            return super().status(name)
        return _status(self._patiently(self._system.info, self.where(name)))

    def open(self, name: str) -> IO[bytes]:
        return io.BufferedReader(_Parts(self, name), _BLOCK)

    def part(self, name: str, stamp: str, start: int | None, end: int | None) -> bytes:
        """It is fetched once for as long as the object is unchanged and the cache has room."""
        cache, key = array_cache(), digest(self.where(name), stamp, start, end)
        if (held := cache.get("objects", key)) is not None:
            return held.tobytes()
        data: bytes = self._patiently(self._system.cat_file, self.where(name), start=start, end=end)
        cache.put("objects", key, np.frombuffer(data, np.uint8))
        return data

    def fetch(self, name: str) -> bytes:
        return self.part(name, self.status(name).stamp, None, None)

    def first_bytes(self, name: str, count: int) -> bytes:
        size, stamp, _ = self.status(name)
        return self.part(name, stamp, 0, min(count, size)) if size else b""


def _status(info: dict[str, Any]) -> Status:
    version = next((info[key] for key in _VERSIONS if info.get(key)), None)
    return Status(info["size"], f"{info['size']}:{str(version).strip(chr(34))}")


class _Parts(io.RawIOBase):
    """An object as a file, in blocks that start at fixed places, so that they are found again."""

    def __init__(self, bucket: Bucket, name: str) -> None:
        self._bucket, self._name, self._place = bucket, name, 0
        self._size, self._stamp, _ = bucket.status(name)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._place = max(0, offset + (0, self._place, self._size)[whence])
        return self._place

    def readinto(self, buffer: Any) -> int:
        if self._place >= self._size:
            return 0
        start = self._place // _BLOCK * _BLOCK
        block = self._bucket.part(self._name, self._stamp, start, min(start + _BLOCK, self._size))
        data = block[self._place - start :][: len(buffer)]
        buffer[: len(data)] = data
        self._place += len(data)
        return len(data)
