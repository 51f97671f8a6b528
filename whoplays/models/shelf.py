"""Where a model folder keeps its snapshots' files, and the local copies that let those on S3 be mapped."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from whoplays.models.store import DiskStore, S3Store, flush
from whoplays.snapshot import BadSnapshot, Snapshot

SNAPSHOTS = "snapshots"
CACHED = 2  # the one in use and the one before it


class DiskShelf:
    def __init__(self, store: DiskStore) -> None:
        self._folder = store.root / SNAPSHOTS

    def put(self, snapshot: Snapshot) -> None:
        folder = self._folder / snapshot.version
        snapshot.save(folder)
        for path in (*folder.iterdir(), folder, self._folder):
            flush(path)

    def get(self, version: str, kept: Collection[str]) -> Snapshot:
        return Snapshot.open(self._folder / version)


class S3Shelf:
    def __init__(self, store: S3Store) -> None:
        root = os.environ.get("WHOPLAYS_CACHE") or Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "whoplays")
        self._store = store
        self._cache = Path(root).expanduser() / hashlib.sha256(store.url.encode()).hexdigest()[:16]

    def put(self, snapshot: Snapshot) -> None:
        with self._lock(), tempfile.TemporaryDirectory(dir=self._cache) as folder:
            snapshot.save(folder)
            self._store.upload(Path(folder), f"{SNAPSHOTS}/{snapshot.version}")

    def get(self, version: str, kept: Collection[str]) -> Snapshot:
        """Removing a copy does not disturb a process that has it mapped."""
        copy = self._cache / version
        with self._lock():
            others = sorted((path for path in self._cache.iterdir() if path != copy), key=os.path.getmtime)
            spared = [path for path in others if path.name in kept][-(CACHED - 1) :]
            for path in set(others) - set(spared):
                shutil.rmtree(path)
            with suppress(BadSnapshot):
                return Snapshot.open(copy)
            shutil.rmtree(copy, ignore_errors=True)
            copy.mkdir()
            self._store.download(f"{SNAPSHOTS}/{version}", copy)
            return Snapshot.open(copy)

    def _lock(self) -> FileLock:
        self._cache.mkdir(mode=0o700, parents=True, exist_ok=True)
        return FileLock(self._cache.with_suffix(".lock"))
