"""The engine's answers as tables, with the columns of the `user-assignments` and `sessions` messages."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from whoplays.compiled import Array
from whoplays.engine.sessions import Closed
from whoplays.engine.state import SPLITS
from whoplays.json_rows import join, json_rows
from whoplays.keys import hexadecimal
from whoplays.plays import Plays
from whoplays.ragged import starts_from
from whoplays.snapshot import Snapshot
from whoplays.snapshot.parts import GUEST
from whoplays.texts import TEXT, Texts

_TIME = pa.timestamp("ms", "UTC")
_SPLITS = pa.array(SPLITS, TEXT)
_THOUSANDTHS = pa.array(np.arange(1001) / 1000)


def person_ids(ids: Array) -> pa.Array:
    """People's ids as users see them: p1, p2 and so on, and null for a guest."""
    return join("p", pa.array(np.ascontiguousarray(ids), mask=ids == GUEST).cast(TEXT))


class _Table:
    columns: dict[str, pa.Array]

    def to_frame(self) -> pl.DataFrame:
        plain = {
            name: column.dictionary_decode() if isinstance(column, pa.DictionaryArray) else column
            for name, column in self.columns.items()
        }
        return pl.DataFrame(pa.table(plain))

    def to_json(self) -> Texts:
        """One message for each row."""
        return json_rows(self.columns)


@dataclass(frozen=True)
class Assignments(_Table):
    """One for each play, in the plays' order. `lists[n]` came with play `listed[n]`."""

    snapshot: Snapshot
    plays: Plays
    answers: Array
    listed: Array
    lists: Array

    def __len__(self) -> int:
        return len(self.answers)

    @property
    def confidence(self) -> Array:
        return self.answers["confidence"] / 1000

    @property
    def known_item(self) -> Array:
        return self.answers["item"] >= 0

    @cached_property
    def columns(self) -> dict[str, pa.Array]:  # type: ignore[override]
        answers, names, known = self.answers, self.snapshot.names, self.known_item
        topic = np.where(known, self.snapshot.items.topic[answers["item"]], -1)
        return {
            "event_id": self.plays.event_id.to_arrow(TEXT),
            "account_id": self.plays.account_id.to_arrow(TEXT),
            "item_id": self.plays.item_id.to_arrow(TEXT),
            "timestamp": pa.array(self.plays.timestamp, _TIME),
            "session_id": hexadecimal(answers["session"]).to_arrow(TEXT),
            "split": _coded(answers["split"], _SPLITS),
            "person_id": person_ids(answers["person"]),
            "confidence": _coded(answers["confidence"], _THOUSANDTHS),
            "people": pa.array(answers["people"].astype(np.int32)),
            "topic": pc.take(names.topics.to_arrow(TEXT), pa.array(topic, mask=topic < 0)),
            "recommendations": self._recommendations(),
            "snapshot": pa.repeat(pa.scalar(self.snapshot.version, TEXT), len(self)),
        }

    def _recommendations(self) -> pa.Array:
        lists, lengths = self.lists[np.argsort(self.listed)], np.full(len(self), -1)
        lengths[self.listed] = (self.lists >= 0).sum(1)
        items = self.snapshot.names.items.to_arrow(TEXT).take(lists[lists >= 0])
        return pa.LargeListArray.from_arrays(starts_from(np.maximum(lengths, 0)), items, mask=pa.array(lengths < 0))


@dataclass(frozen=True)
class Sessions(_Table):
    """Summaries. A session that goes on after its summary went out gets another, which replaces the first."""

    accounts: Texts
    closed: Closed

    def __len__(self) -> int:
        return int(self.closed.size[0])

    @cached_property
    def account_id(self) -> Texts:
        return self.accounts.take(self.closed.accounts[: len(self)])

    @cached_property
    def columns(self) -> dict[str, pa.Array]:  # type: ignore[override]
        sessions = self.closed.sessions[: len(self)]
        devices = Texts(self.closed.devices, self.closed.device_offsets[: len(self) + 1]).to_arrow(TEXT)
        return {
            "session_id": hexadecimal(sessions["id"]).to_arrow(TEXT),
            "account_id": self.account_id.to_arrow(TEXT),
            "device_id": pc.if_else(sessions["device_bytes"] > 0, devices, None),
            "start": pa.array(sessions["start"].copy(), _TIME),
            "end": pa.array(sessions["end"].copy(), _TIME),
            "plays": pa.array(sessions["plays"].copy()),
            "split": _coded(sessions["split"], _SPLITS),
            "person_id": person_ids(sessions["person"]),
            "confidence": _coded(sessions["confidence"], _THOUSANDTHS),
        }


def _coded(codes: Array, values: pa.Array) -> pa.Array:
    return pa.DictionaryArray.from_arrays(codes.astype(np.int32), values, safe=False)
