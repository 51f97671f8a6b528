"""The ledger of erased accounts. It holds each one's 64-bit key and the time, never the id."""

import time
from collections.abc import Sequence

import msgspec
import numpy as np
import polars as pl

from whoplays.compiled import Array
from whoplays.keys import keys_of
from whoplays.texts import Texts

NEVER = -1
CLOCK_SLACK_MS = 86_400_000


class Ledger(msgspec.Struct, frozen=True):
    """One entry for each erasure, oldest first. Times are epoch milliseconds."""

    keys: tuple[int, ...] = ()
    times: tuple[int, ...] = ()

    def adding(self, accounts: Sequence[str]) -> Ledger:
        keys = np.unique(keys_of(Texts.of(list(accounts)))).tolist()
        return Ledger((*self.keys, *keys), self.times + (time.time_ns() // 1_000_000,) * len(keys))


class Erased:
    """Answers questions about a ledger, a column at a time."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self._keys, latest = np.unique(np.array(ledger.keys[::-1], np.int64), return_index=True)
        self._times = np.array(ledger.times[::-1], np.int64)[latest]

    def __len__(self) -> int:
        """The number of erasures, which only grows."""
        return len(self.ledger.keys)

    def at(self, accounts: Texts) -> Array:
        """When each account was last erased, in epoch milliseconds, or NEVER."""
        if not len(self):
            return np.full(accounts.size, NEVER, np.int64)
        keys = keys_of(accounts)
        rows = np.minimum(np.searchsorted(self._keys, keys), len(self._keys) - 1)
        return np.where(self._keys[rows] == keys, self._times[rows], NEVER)

    def since(self, erasures: int) -> Array:
        """The keys of the accounts erased after the ledger had this length."""
        return np.array(self.ledger.keys[erasures:], np.int64)

    def without(self, plays: pl.DataFrame) -> pl.DataFrame:
        """The plays, less those that `covers` names."""
        if not len(self):
            return plays
        gone = covers(self.at(Texts.of(plays["account_id"])), plays["timestamp"].to_physical().to_numpy())
        return plays.filter(~gone) if gone.any() else plays


def covers(erased_at: Array, timestamps: Array) -> Array:
    """Which plays an erasure applies to: those made before it, and those whose date, far ahead, cannot be true."""
    ahead = timestamps > time.time() * 1000 + CLOCK_SLACK_MS
    return (erased_at != NEVER) & ((timestamps <= erased_at) | ahead)
