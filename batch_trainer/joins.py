"""Streams that change hands at a known place, made by joining those of two readers."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from batch_trainer.items import rows_of
from whoplays.change_points import Streams
from whoplays.compiled import Array
from whoplays.ragged import by_owner, owners_of, places_of

TRIES = 200  # draws of a reader, to find one who has enough plays around a given moment


class Joined(NamedTuple):
    streams: Streams
    join: Array  # the place of the second reader's first play; 0 in a stream that is one reader's


@dataclass(frozen=True)
class Readers:
    """One stream for each reader. `order` is each play's rank in the whole log."""

    streams: Streams
    order: Array

    @classmethod
    def of(cls, plays: pl.DataFrame, item_ids: pl.Series) -> Readers:
        """Each account of a frame of `PLAY_SCHEMA` is a reader."""
        plays = plays.sort("timestamp", maintain_order=True)
        account = plays["account_id"].rank("dense").to_numpy().astype(np.int32) - 1
        order, starts = by_owner(account, account.max() + 1)
        return cls(Streams(rows_of(plays["item_id"], item_ids)[order], starts), order)

    def __len__(self) -> int:
        return len(self.streams.starts) - 1

    def take(self, rows: Array) -> Readers:
        return Readers(self.streams.take(rows), Streams(self.order, self.streams.starts).take(rows).item)


def end_to_end(streams: Streams, first: Array, second: Array, rng: np.random.Generator | None = None) -> Joined:
    """All of each `first` stream and then all of its `second`. With `rng`, each of the two is shuffled."""
    both = streams.take(np.column_stack([first, second]).ravel())
    if rng is not None:
        both = both._replace(item=both.item[np.argsort(owners_of(both.starts) + rng.random(len(both.item)))])
    return Joined(Streams(both.item, both.starts[::2]), both.lengths[::2])


def at_one_moment(readers: Readers, before: Array, after: Array, rng: np.random.Generator) -> tuple[Joined, Joined]:
    """One reader's last `before` plays up to a moment, and then another's first `after` plays from it.

    Also the control, in which the same reader goes on. Rows for which no reader is found are left out.
    """
    streams, span = readers.streams, int(readers.order.max()) + 1
    keys = owners_of(streams.starts).astype(np.int64) * span + readers.order
    moment = rng.choice(readers.order, len(before))

    def find(earlier: Array, later: Array, barred: Array) -> tuple[Array, Array]:
        """A reader, drawn evenly from those with so many plays on each side of the moment, and their next play."""
        found, row = np.full(len(moment), -1), np.zeros(len(moment), np.int64)
        able = np.flatnonzero(streams.lengths >= (earlier + later).min())
        for _ in range(TRIES if len(able) else 0):
            open_ = np.flatnonzero(found < 0)
            reader = rng.choice(able, len(open_))
            at = np.searchsorted(keys, reader * span + moment[open_])
            fits = (at - streams.starts[reader] >= earlier[open_]) & (streams.starts[reader + 1] - at >= later[open_])
            fits &= reader != barred[open_]
            found[open_[fits]], row[open_[fits]] = reader[fits], at[fits]
        return found, row

    none, nobody = np.zeros_like(before), np.full(len(before), -1)
    first, end = find(before, none, nobody)
    second, start = find(none, after, first)
    alone, middle = find(before, after, nobody)
    kept, single = (first >= 0) & (second >= 0), alone >= 0
    both = streams.pieces(
        np.column_stack([end - before, start])[kept].ravel(), np.column_stack([before, after])[kept].ravel()
    )
    control = streams.pieces((middle - before)[single], (before + after)[single])
    return Joined(Streams(both.item, both.starts[::2]), before[kept]), Joined(control, none[single])


def is_join(joined: Joined) -> Array:
    """For each play."""
    places = places_of(joined.streams.starts)
    return (places > 0) & (places == np.repeat(joined.join, joined.streams.lengths))
