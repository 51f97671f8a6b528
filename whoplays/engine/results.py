"""The engine's answers as tables, with the columns of the `user-assignments` and `sessions` messages."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from whoplays.compiled import Array
from whoplays.engine.columns import COUNT, KEY, LIST, PERSON, TEXT, THOUSANDTHS, TIME, Column, to_frame
from whoplays.engine.json_rows import json_rows
from whoplays.engine.recording import Closed
from whoplays.engine.state import SPLITS
from whoplays.plays import Plays
from whoplays.snapshot import Snapshot
from whoplays.texts import Texts

_SPLITS, _NOTHING = Texts.of(SPLITS), Texts.of([])


class _Table(ABC):
    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def columns(self) -> dict[str, Column]: ...

    def to_frame(self) -> pl.DataFrame:
        return to_frame(self.columns())

    def to_json(self) -> Texts:
        """One message for each row."""
        return json_rows(self.columns()) if len(self) else _NOTHING


@dataclass(frozen=True)
class Assignments(_Table):
    """One for each play, in the plays' order. List n comes with play `listed[n]`.

    The lists are made only when a table is asked for, which any thread may do while the engine goes on.
    """

    snapshot: Snapshot
    plays: Plays
    answers: Array
    listed: Array
    lists: Callable[[], Array]

    def __len__(self) -> int:
        return len(self.answers)

    @property
    def confidence(self) -> Array:
        return self.answers["confidence"] / 1000

    @property
    def known_item(self) -> Array:
        return self.answers["item"] >= 0

    def columns(self) -> dict[str, Column]:
        answers, names, each, list_of = self.answers, self.snapshot.names, np.arange(len(self)), np.full(len(self), -1)
        list_of[self.listed] = np.arange(len(self.listed))
        return {
            "event_id": Column(TEXT, each, self.plays.event_id),
            "account_id": Column(TEXT, each, self.plays.account_id),
            "item_id": Column(TEXT, each, self.plays.item_id),
            "timestamp": Column(TIME, self.plays.timestamp),
            "session_id": Column(KEY, answers["session"]),
            "split": Column(TEXT, answers["split"], _SPLITS),
            "person_id": Column(PERSON, answers["person"]),
            "confidence": Column(THOUSANDTHS, answers["confidence"]),
            "people": Column(COUNT, answers["people"]),
            "topic": Column(
                TEXT, np.where(self.known_item, self.snapshot.items.topic[answers["item"]], -1), names.topics
            ),
            "recommendations": Column(LIST, list_of, names.items, self.lists()),
            "snapshot": Column(TEXT, 0 * each, Texts.of([self.snapshot.version])),
        }


@dataclass(frozen=True)
class Sessions(_Table):
    """Summaries. A session that goes on after its summary went out gets another, which replaces the first."""

    accounts: Texts
    closed: Closed

    def __len__(self) -> int:
        return int(self.closed.size[0])

    @property
    def account_id(self) -> Texts:
        return self.accounts.take(self.closed.accounts[: len(self)])

    def columns(self) -> dict[str, Column]:
        closed, sessions = self.closed, self.closed.sessions[: len(self)]
        return {
            "session_id": Column(KEY, sessions["id"]),
            "account_id": Column(TEXT, closed.accounts[: len(self)], self.accounts),
            "device_id": Column(
                TEXT, np.arange(len(self)), Texts.over(closed.devices, closed.device_offsets[: len(self) + 1])
            ),
            "start": Column(TIME, sessions["start"]),
            "end": Column(TIME, sessions["end"]),
            "plays": Column(COUNT, sessions["plays"]),
            "split": Column(TEXT, sessions["split"], _SPLITS),
            "person_id": Column(PERSON, sessions["person"]),
            "confidence": Column(THOUSANDTHS, sessions["confidence"]),
        }
