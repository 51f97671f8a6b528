"""What one stage of a worker hands to the next."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from stream_app.records import RecordBatch
from whoplays.compiled import Array
from whoplays.fields import PLAY_FIELDS
from whoplays.plays import Plays
from whoplays.texts import Texts

# A partition has two sources of plays: the plays topic itself, and what other partitions forward to it.
DIRECT, FORWARDED = 0, 1


class Fetch(NamedTuple):
    """Records of one partition, each with a key, value, offset and timestamp. The next fetch starts at `end`."""

    topic: str
    partition: int
    records: list[Any]
    end: int


def are_few(fetches: Iterable[Fetch]) -> bool:
    """If so, the stages take turns: overlapping would put a tiny round in every queue, for plays to wait behind."""
    return sum(len(fetch.records) for fetch in fetches) < 1500


class Horizon(NamedTuple):
    """Where the broker last said that a source ends, and when, in epoch seconds."""

    end: int
    seen: float


@dataclass(frozen=True)
class Arrival:
    """The plays of one source before the offset `end`, each with the offset of the record that brought it.

    `origins` has a row for each forwarded play: its partition and offset on the plays topic.
    """

    partition: int
    source: int
    end: int
    plays: Plays
    offsets: Array
    origins: Array | None = None
    sent_at: float | None = None

    def take(self, chosen: Array) -> Arrival:
        """The plays for which `chosen` is true."""
        if chosen.all():
            return self
        rows = np.flatnonzero(chosen)
        origins = None if self.origins is None else self.origins[rows]
        return replace(self, plays=self.plays.take(rows), offsets=self.offsets[rows], origins=origins)


@dataclass
class Delivery:
    """Record batches for Kafka. Once it has them all, `then` gets the last offset written to each partition."""

    batches: dict[tuple[str, int], list[RecordBatch]] = field(default_factory=dict)
    then: Callable[[dict[tuple[str, int], int]], None] | None = None

    def add(self, topic: str, partitions: dict[int, list[RecordBatch]]) -> None:
        for partition, batches in partitions.items():
            if batches:
                self.batches.setdefault((topic, partition), []).extend(batches)

    @property
    def size(self) -> int:
        return sum(len(batch.data) for batches in self.batches.values() for batch in batches)


class Round(NamedTuple):
    """One fetch, decoded. `delivery` holds its rejects and the plays that it forwards."""

    arrivals: list[Arrival]
    delivery: Delivery
    horizons: dict[tuple[int, int], Horizon]  # by partition and source


def to_rows(plays: Plays, **others: Array) -> pa.RecordBatch:
    columns = {name: getattr(plays, name) for name in PLAY_FIELDS} | others
    return pa.record_batch({name: c.to_arrow() if isinstance(c, Texts) else c for name, c in columns.items()})


def to_plays(rows: pa.RecordBatch) -> Plays:
    columns: list[Any] = [
        rows[name].to_numpy() if name == "timestamp" else Texts.of(rows[name]) for name in PLAY_FIELDS
    ]
    return Plays.of(*columns)
