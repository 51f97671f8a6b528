"""The `--model` folder, on a disk or on S3: all that passes between the trainer, the workers and their operator."""

import re
import time
from collections.abc import Sequence
from pathlib import Path

import msgspec

from whoplays.errors import WhoplaysError
from whoplays.models.document import Document, Overtaken, Seen
from whoplays.models.erased import Erased, Ledger
from whoplays.models.index import Entry, Index
from whoplays.models.shelf import SNAPSHOTS, DiskShelf, S3Shelf
from whoplays.models.store import DiskStore, open_store
from whoplays.snapshot import BadSnapshot, Snapshot

__all__ = ["ModelFolder", "Overtaken"]

KEEP = 5
_VERSION = re.compile(r"\d{8}T\d{9}-[\w-]+")


class _Withdrawals(msgspec.Struct, frozen=True):
    """Each change withdraws items (true) or restores them. Version n is the list after n changes."""

    changes: tuple[tuple[bool, tuple[str, ...]], ...] = ()

    def items(self, version: int | None = None) -> set[str]:
        items: set[str] = set()
        for withdrawn, changed in self.changes[:version]:
            (items.update if withdrawn else items.difference_update)(changed)
        return items


class _Request(msgspec.Struct, frozen=True):
    reason: str | None = None


class _Archives(msgspec.Struct, frozen=True):
    urls: tuple[str, ...] = ()


class ModelFolder:
    """`current`, `erased`, `withdrawn_version` and `retrain_requested` are cheap enough to poll."""

    def __init__(self, url: str | Path) -> None:
        self.store = store = open_store(url)
        self.index = Document(store, "snapshots.json", Index)
        self._shelf = DiskShelf(store) if isinstance(store, DiskStore) else S3Shelf(store)
        self._ledger, self._erased = Document(store, "erased.json", Ledger), Erased(Ledger())
        self._withdrawals = Document(store, "withdrawn.json", _Withdrawals)
        self._request = Document(store, "retrain.json", _Request)
        self._archives = Document(store, "archives.json", _Archives)

    def current(self) -> str | None:
        return self.index.read().content.current

    def require_current(self) -> str:
        if (version := self.current()) is None:
            raise WhoplaysError(f"There is no model in {self.store.url}. Check --model, or run `whoplays train` first.")
        return version

    def versions(self) -> list[str]:
        """Of the kept snapshots, oldest first."""
        return self.index.read().content.versions

    def load(self, version: str | None = None) -> Snapshot:
        """The current snapshot, or a kept one, checked and mapped. It stays usable after it has been pruned."""
        wanted, kept = version or self.require_current(), self.versions()
        try:
            if wanted not in kept:
                raise BadSnapshot(f"{self.store.url} keeps no snapshot {wanted}. See `whoplays rollback --list`.")
            return self._shelf.get(wanted, kept)
        except BadSnapshot:
            if version is None and self.current() != wanted:
                return self.load()
            raise

    def publish(
        self,
        snapshot: Snapshot,
        seen: Seen[Index] | None = None,
        keep: int = KEEP,
        inputs: str = "",
        erasures: int = 0,
    ) -> None:
        """Make the snapshot current, and prune all but `keep`. See `Entry` for `inputs` and `erasures`.

        `seen` is `index.read()` from before the training. If another process has published or rolled back since,
        this raises Overtaken: the snapshot might give a person's id to someone else.
        """
        seen = seen or self.index.read()
        if snapshot.version in seen.content.versions:
            raise WhoplaysError(f"Snapshot {snapshot.version} is published already. Roll back to make it current.")
        self.commit(seen, seen.content.publishing(Entry(snapshot.version, inputs, erasures), keep), [snapshot])

    def commit(self, seen: Seen[Index], index: Index, new: Sequence[Snapshot]) -> None:
        """Store the new snapshots, replace the index, and remove the snapshots that it does not name."""
        # Whoever is writing a folder that exists by now read the index before this change, and so will be overtaken.
        present = {name for name in self.store.names(SNAPSHOTS) if _VERSION.fullmatch(name)}
        try:
            for snapshot in new:
                self._shelf.put(snapshot)
        except OSError, WhoplaysError:
            if self.index.read().stamp == seen.stamp:  # otherwise the winner has swept the files away
                self._remove({snapshot.version for snapshot in new})
                raise
        try:
            self.index.replace(seen, index)
        except Overtaken:
            self._remove({snapshot.version for snapshot in new} - set(self.versions()))
            raise
        self._remove((present | set(seen.content.versions)) - set(index.versions))

    def roll_back(self, version: str | None = None, hold: float = 0) -> str:
        """Make a kept snapshot current, by default the one before. Scheduled trainers then wait `hold` seconds."""

        def rolled(index: Index) -> Index:
            return index.rolling_back(self.load(version or index.before_current()).version, time.time() + hold)

        self.require_current()
        return str(self.index.change(rolled).current)

    def withdrawn_version(self) -> int:
        return len(self._withdrawals.read().content.changes)

    def withdrawn(self, version: int | None = None) -> list[str]:
        """The items that must not be recommended: now, or at an earlier `withdrawn_version`."""
        return sorted(self._withdrawals.read().content.items(version))

    def withdraw(self, items: Sequence[str], undo: bool = False) -> None:
        def changed(log: _Withdrawals) -> _Withdrawals:
            news = set(items) & log.items() if undo else set(items) - log.items()
            return _Withdrawals((*log.changes, (not undo, tuple(sorted(news))))) if news else log

        self._withdrawals.change(changed)

    def erased(self) -> Erased:
        if (ledger := self._ledger.read().content) is not self._erased.ledger:
            self._erased = Erased(ledger)
        return self._erased

    def erase(self, accounts: Sequence[str]) -> None:
        """Enter the accounts in the ledger, which workers and trainers obey."""
        self._ledger.change(lambda ledger: ledger.adding(accounts))

    def archives(self) -> list[str]:
        """The folder's own archive first, then every other that a trainer has used with it."""
        return list(dict.fromkeys([f"{self.store.url}/archive", *self._archives.read().content.urls]))

    def note_archive(self, url: str) -> None:
        """So that an erasure can find it."""
        if url not in self.archives():
            self._archives.change(lambda known: _Archives((*known.urls, url)))

    def request_retrain(self, reason: str | None) -> None:
        """Ask a scheduled trainer to start early. None takes the request away."""
        self._request.change(lambda _: _Request(reason))

    def retrain_requested(self) -> str | None:
        """The reason, if a request is waiting."""
        return self._request.read().content.reason

    def _remove(self, versions: set[str]) -> None:
        for version in versions:
            self.store.remove(f"{SNAPSHOTS}/{version}")
