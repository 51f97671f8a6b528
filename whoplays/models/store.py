"""A folder that several processes share, on a disk or on S3.

Nobody holds a lock while working. Large files get names that are never used again, and a small document that lists
them is replaced only if it is still as it was read. So a writer that is killed leaves nothing to clear by hand.
"""

import errno
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol

import fsspec
from filelock import FileLock

from whoplays.errors import WhoplaysError


class Store(Protocol):
    url: str

    def stamp(self, name: str) -> str | None:
        """Cheap, and different whenever the file is. None if there is no such file."""

    def read(self, name: str) -> bytes | None:
        """None if there is no such file."""

    def write(self, name: str, content: bytes) -> None:
        """Write the whole file, durably, or none of it."""

    def swap(self, name: str, content: bytes, stamp: str | None) -> bool:
        """Write the file only if it still has this stamp."""

    def names(self, folder: str) -> list[str]:
        """What the folder holds."""

    def remove(self, name: str) -> None:
        """A file or a folder, if it is there."""


def open_store(url: str | Path) -> DiskStore | S3Store:
    scheme, found, rest = str(url).partition("://")
    if not found or scheme == "file":
        return DiskStore(Path(rest or url).expanduser().absolute())
    if scheme != "s3":
        raise WhoplaysError(f"Cannot keep files at a {scheme}:// address. Give a folder, or s3://BUCKET/PREFIX.")
    return S3Store(str(url).rstrip("/"))


class DiskStore:
    def __init__(self, root: Path) -> None:
        self.root, self.url = root, str(root)

    def stamp(self, name: str) -> str | None:
        try:
            status = (self.root / name).stat()
        except FileNotFoundError, NotADirectoryError:
            return None
        return f"{status.st_ino}-{status.st_mtime_ns}-{status.st_size}"

    def read(self, name: str) -> bytes | None:
        try:
            return (self.root / name).read_bytes()
        except FileNotFoundError:
            return None

    def write(self, name: str, content: bytes) -> None:
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_name(f"{path.name}.{secrets.token_hex(4)}.part")
        try:
            unfinished.write_bytes(content)
            flush(unfinished)
            unfinished.replace(path)
            flush(path.parent)
        finally:
            unfinished.unlink(missing_ok=True)

    def swap(self, name: str, content: bytes, stamp: str | None) -> bool:
        self.root.mkdir(parents=True, exist_ok=True)
        with FileLock(self.root / ".lock"):  # the kernel releases it when its holder dies
            if unchanged := self.stamp(name) == stamp:
                self.write(name, content)
        return unchanged

    def names(self, folder: str) -> list[str]:
        return sorted(path.name for path in (self.root / folder).glob("*"))

    def remove(self, name: str) -> None:
        if (path := self.root / name).is_dir():
            shutil.rmtree(path, onexc=_unless_raced)
        else:
            path.unlink(missing_ok=True)


def _unless_raced(_call: object, _path: str, error: BaseException) -> None:
    """Another process may be removing the folder too, or still writing in it, in which case it clears up itself."""
    if not isinstance(error, OSError) or error.errno not in (errno.ENOENT, errno.ENOTEMPTY):
        raise error


class S3Store:
    """The endpoint and the credentials come from the usual AWS_* variables and files."""

    def __init__(self, url: str) -> None:
        self.url = url
        try:
            self._s3 = fsspec.filesystem("s3", use_listings_cache=False)
        except ImportError as error:
            raise WhoplaysError(f"{url} needs s3fs. Run: pip install 'whoplays[s3]'") from error

    def stamp(self, name: str) -> str | None:
        bucket, key, _ = self._s3.split_path(f"{self.url}/{name}")
        with self._reaching(), suppress(FileNotFoundError):
            return self._s3.call_s3("head_object", Bucket=bucket, Key=key)["ETag"]
        return None

    def read(self, name: str) -> bytes | None:
        with self._reaching(), suppress(FileNotFoundError):
            return self._s3.cat_file(f"{self.url}/{name}")
        return None

    def write(self, name: str, content: bytes) -> None:
        with self._reaching():
            self._s3.pipe_file(f"{self.url}/{name}", content)

    def swap(self, name: str, content: bytes, stamp: str | None) -> bool:
        bucket, key, _ = self._s3.split_path(f"{self.url}/{name}")
        condition = {"IfMatch": stamp} if stamp else {"IfNoneMatch": "*"}
        with self._reaching():
            try:
                self._s3.call_s3("put_object", Bucket=bucket, Key=key, Body=content, **condition)
            except OSError as error:
                status = getattr(error.__cause__, "response", {}).get("ResponseMetadata", {}).get("HTTPStatusCode")
                if status not in (409, 412):
                    raise
                return self.read(name) == content  # a request that was sent again meets its own first attempt
        return True

    def names(self, folder: str) -> list[str]:
        """Taken from the objects' keys, since some servers go on listing a folder that has been emptied."""
        prefix = f"{self.url}/{folder}/".removeprefix("s3://")
        with self._reaching():
            return sorted({path.removeprefix(prefix).partition("/")[0] for path in self._s3.find(prefix)} - {""})

    def remove(self, name: str) -> None:
        with self._reaching(), suppress(FileNotFoundError):
            self._s3.rm(f"{self.url}/{name}", recursive=True)

    def upload(self, folder: Path, name: str) -> None:
        files = sorted(folder.iterdir())
        with self._reaching():
            self._s3.put(list(map(str, files)), [f"{self.url}/{name}/{file.name}" for file in files])

    def download(self, name: str, folder: Path) -> None:
        files = self.names(name)
        with self._reaching(), suppress(FileNotFoundError):  # the checksums tell what is missing
            self._s3.get([f"{self.url}/{name}/{file}" for file in files], [str(folder / file) for file in files])

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        from botocore.exceptions import BotoCoreError

        try:
            yield
        except (OSError, BotoCoreError) as error:
            advice = "Check the bucket, AWS_ENDPOINT_URL and the credentials."
            raise WhoplaysError(f"Cannot use {self.url}: {str(error).rstrip('.')}. {advice}") from error


def check_writable(store: Store) -> None:
    """Fail now, not after the work. Some servers ignore the condition of a write, which would let writers collide."""
    name = f".probe-{secrets.token_hex(8)}"
    try:
        store.swap(name, b"first", None)
        ignored = store.swap(name, b"second", None) or store.swap(name, b"third", '"0"')
        store.remove(name)
    except OSError as error:
        raise WhoplaysError(f"Cannot write in {store.url}: {error.strerror}. Name a folder that you may.") from error
    if ignored:
        raise WhoplaysError(f"The server of {store.url} ignores conditional writes. Upgrade it, or use a disk.")


def flush(path: Path) -> None:
    """Make a file, or a folder's list of names, outlast a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
