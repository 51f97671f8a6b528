"""The accounts' states of one partition: recent changes in memory, the rest in RocksDB."""

import time
from bisect import bisect
from collections import deque
from itertools import islice, takewhile
from typing import Any, NamedTuple

import numpy as np
from rocksdict import Rdict

from stream_app import store
from stream_app.progress import FORMAT, check_format
from stream_app.records import RecordBatch, record_batches
from whoplays.compiled import Array
from whoplays.texts import Texts

# What the worker keeps in front of the engine's bytes. Times are epoch milliseconds.
HEADER = np.dtype(
    [
        ("format", "u1"),
        ("open", "?"),  # it has played since its sessions were last closed
        ("has_memory", "?"),
        ("earliest", "<i8"),  # when it was created, or its earliest play: an erasure at or after this covers it
        ("played", "<i8"),  # when the worker last gave it a play
        ("offsets", "<i8", 2),  # for each source, the offset before which its plays are in this state
    ]
)
BLANK = bytes([FORMAT]).ljust(HEADER.itemsize, b"\0")
_PURGE_SECONDS = 3600


class Accounts(NamedTuple):
    """Some accounts' states. One that has none has a blank header and an empty row."""

    keys: list[bytes]
    headers: Array
    states: Texts

    @classmethod
    def of(cls, keys: list[bytes], values: list[bytes]) -> Accounts:
        check_format(max({value[0] for value in values} - {FORMAT}, default=FORMAT))
        size = HEADER.itemsize
        headers = np.frombuffer(bytearray().join([value[:size] for value in values]), HEADER)
        return cls(keys, headers, Texts.of_bytes([value[size:] for value in values]))


class States:
    """Changes reach RocksDB only after they have reached the changelog, so the disk is never ahead of Kafka."""

    def __init__(self, db: Rdict) -> None:
        self.db: Any = db  # rocksdict's types do not say that a raw database holds only bytes
        self._changes: dict[bytes, bytes] = {}  # what the changelog lacks; an empty value is a deletion
        self._saving: deque[dict[bytes, bytes]] = deque()  # what is on its way there, oldest first
        self._cursor = b""
        self._purged_at = -np.inf
        self._purge_at = time.monotonic() + _PURGE_SECONDS  # for the deletions of an earlier run

    @property
    def unsaved(self) -> int:
        return len(self._changes)

    @property
    def estimated_size(self) -> int:
        return self.db.property_int_value("rocksdb.estimate-num-keys") or 0

    def get(self, keys: list[bytes]) -> Accounts:
        return Accounts.of(keys, self._values(keys, BLANK))

    def memories(self, accounts: Accounts) -> list[bytes]:
        memories = [b""] * len(accounts.keys)
        rows = np.flatnonzero(accounts.headers["has_memory"]).tolist()
        for row, memory in zip(rows, self._values([store.MEMORY_PREFIX + accounts.keys[row] for row in rows], b"")):
            memories[row] = memory
        return memories

    def put(self, accounts: Accounts, memories: Texts | None = None) -> None:
        """An empty row of `memories` leaves that memory as it is."""
        if memories is not None:
            for row in np.flatnonzero(memories.lengths).tolist():
                accounts.headers["has_memory"][row] = True
                memory = memories.data[memories.offsets[row] : memories.offsets[row + 1]]
                self._changes[store.MEMORY_PREFIX + accounts.keys[row]] = memory.tobytes()
        headers = accounts.headers.view(f"V{HEADER.itemsize}").tolist()
        self._changes.update(zip(accounts.keys, map(bytes.__add__, headers, accounts.states.to_bytes())))

    def delete(self, keys: list[bytes]) -> None:
        for key in keys:
            self._changes[key] = self._changes[store.MEMORY_PREFIX + key] = b""

    def scan(self, count: int) -> Accounts:
        """The next states in a round of all those that have not just changed."""
        rows = islice(self.db.items(from_key=self._cursor), count)
        found = list(takewhile(lambda row: row[0] < store.OWN_KEYS, rows))
        self._cursor = found[-1][0] + b"\0" if len(found) == count else b""
        settled = dict(found)
        for changes in (self._changes, *self._saving):
            for key in changes.keys() & settled.keys():
                del settled[key]
        return Accounts.of(list(settled), list(settled.values()))

    def start_saving(self, progress: bytes) -> list[RecordBatch]:
        """What the changelog lacks, and last the progress. Call `saved` when it has them."""
        changes, keys = self._changes, sorted(self._changes)  # RocksDB takes sorted keys faster
        memories = bisect(keys, store.MEMORY_PREFIX)
        # A memory that got there without its state would learn a session twice, so they share a record batch.
        pairs = {key: changes.pop(key) for memory in keys[memories:] for key in (memory, memory[1:])}
        singles = {key: changes[key] for key in keys[:memories] if key in changes} | {store.PROGRESS_KEY: progress}
        self._changes = {}
        self._saving.append(singles | pairs)
        return [
            batch
            for records, together in ((pairs, 2), (singles, 1))
            for batch in record_batches(Texts.of_bytes(list(records)), Texts.of_bytes(list(records.values())), together)
        ]

    def saved(self, offset: int) -> None:
        """The changelog has the oldest changes that were on their way, the last of them at this offset."""
        store.write(self.db, self._saving[0].items(), offset)
        if b"" in self._saving.popleft().values():
            self._purge_at = self._purged_at + _PURGE_SECONDS

    def purge(self) -> None:
        """Clear deleted states off the disk, unless that was done lately."""
        if time.monotonic() > self._purge_at:
            self._purged_at, self._purge_at = time.monotonic(), np.inf
            store.purge(self.db)

    def _values(self, keys: list[bytes], absent: bytes) -> list[bytes]:
        found, missing = {}, keys
        for changes in (self._changes, *reversed(self._saving)):
            found.update({key: changes[key] for key in changes.keys() & missing})
            missing = [key for key in missing if key not in found]
        if missing:
            found.update(zip(missing, self.db.get(missing)))
        return [found[key] or absent for key in keys]
