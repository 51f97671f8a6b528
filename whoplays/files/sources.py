"""From what the user named (files, folders, globs, archives, URLs) to streams of bytes."""

import bz2
import glob
import gzip
import lzma
import re
import shutil
import tarfile
import tempfile
import weakref
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

import fsspec
import polars as pl
import pyarrow as pa

from whoplays.errors import WhoplaysError

PARQUET = (".parquet", ".pq")
JSON = (".jsonl", ".ndjson", ".json")
DELIMITED = (".csv", ".tsv", ".tab", ".psv")
_DECOMPRESS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": partial(pa.input_stream, compression="zstd"),
    ".lz4": partial(pa.input_stream, compression="lz4"),
}
_DAMAGE = (OSError, EOFError, UnicodeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError)
# What tools leave beside data: _SUCCESS, .crc files, __MACOSX, a spreadsheet's lock file.
_CLUTTER = re.compile(r"(^|/)([._]|~\$|readme|licen[cs]e)", re.IGNORECASE)


@dataclass(frozen=True)
class Source:
    """One file, perhaps inside an archive. It is `named` if the user gave it, not just the folder that holds it."""

    name: str
    open_raw: Callable[[], Any]
    named: bool = False

    @property
    def suffix(self) -> str:
        """In lower case, and leaving out that of any compression."""
        path = self._path
        return (path.with_suffix("") if path.suffix in _DECOMPRESS else path).suffix

    @property
    def is_table(self) -> bool:
        return self.named or self.suffix in (*PARQUET, *JSON, *DELIMITED, ".txt", "")

    @property
    def _path(self) -> PurePosixPath:
        return PurePosixPath(re.sub(r"\.tgz$", ".tar.gz", self.name.lower()))

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The decompressed bytes. A failure to read them, at any time, names the file."""
        with _naming(self.name), self.open_raw() as raw:
            yield _DECOMPRESS[self._path.suffix](raw) if self._path.suffix in _DECOMPRESS else raw


def find_sources(given: str | Path) -> list[Source]:
    """Every file that `given` stands for, in the order of their names."""
    name = str(given) if "://" in str(given) else str(Path(given).expanduser())
    with _naming(name):
        found = _remote(name) if "://" in name else _local(name)
    sources = [member for source in found for member in _unpacked(source)]
    if not any(source.is_table for source in sources):
        raise WhoplaysError(f"Found no Parquet, CSV, TSV or JSON file at {given}. Check the path.")
    return sources


def _local(name: str) -> list[Source]:
    sources = []
    matches = [name] if Path(name).exists() else sorted(glob.glob(name, recursive=True))  # noqa: PTH207
    for path in map(Path, matches):
        if path.is_dir():
            inside = (file for file in sorted(path.rglob("*")) if not file.is_dir())
            files = [file for file in inside if not _CLUTTER.search(file.relative_to(path).as_posix())]
        else:
            files = [path] if str(path) == name or not _CLUTTER.search(path.name) else []
        sources += [Source(file.as_posix(), partial(file.open, "rb"), str(file) == name) for file in files]
    return sources


def _remote(url: str) -> list[Source]:
    try:
        store, path = fsspec.url_to_fs(url)
    except (ImportError, ValueError) as error:
        raise WhoplaysError(f"Cannot open {url}: {error}. For s3://, install whoplays[s3].") from error
    if store.isfile(path):
        return [Source(url, partial(store.open, path), named=True)]
    root = path.partition("*")[0].rpartition("/")[0] if "*" in path else path
    files = sorted(store.glob(path) if "*" in path else store.find(path))
    kept = (file for file in files if not _CLUTTER.search(file.removeprefix(root)))
    return [Source(store.unstrip_protocol(file), partial(store.open, file)) for file in kept]


def _unpacked(source: Source) -> list[Source]:
    if source.suffix not in (".zip", ".tar"):
        return [source]
    # A compressed tar can only be read from its start, so each of its files would otherwise cost the whole.
    copy = tempfile.NamedTemporaryFile()  # noqa: SIM115
    with source.open() as stream:
        shutil.copyfileobj(stream, copy)
        copy.seek(0)
        archive = fsspec.filesystem(source.suffix[1:], fo=copy, skip_instance_cache=True)
        weakref.finalize(archive, copy.close)
        names = [name for name in sorted(archive.find("")) if not _CLUTTER.search(name.removeprefix("./"))]
    return [Source(f"{source.name}/{name}", partial(archive.open, name)) for name in names]


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except (*_DAMAGE, pa.ArrowException, pl.exceptions.PolarsError) as error:
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0].rstrip(".")
        raise WhoplaysError(f"Cannot read {name}: {reason}. Check that it is whole, and what its name says.") from error
