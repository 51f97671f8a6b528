"""Who played each play of the history, by either method."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from batch_trainer.history import History
from whoplays.compiled import Array
from whoplays.engine.state import FIRST, HANDOVER, NO_SPLIT, TIMEOUT
from whoplays.ragged import changes, owners_of
from whoplays.snapshot.parts import GUEST


@dataclass(frozen=True)
class Labels:
    history: History
    person: Array  # of each play: their number in the account, or GUEST
    confidence: Array
    people_starts: Array  # each account's range among all people
    certainty: Array  # of each person
    shared: Array  # of each account

    def where(self, kept: Array) -> Labels:
        history = self.history.where(kept)
        return Labels(
            history, self.person[kept], self.confidence[kept], self.people_starts, self.certainty, self.shared
        )

    @property
    def people(self) -> int:
        return int(self.people_starts[-1])

    @cached_property
    def account_of(self) -> Array:
        """Each person's account."""
        return owners_of(self.people_starts)

    @cached_property
    def row(self) -> Array:
        """Each play's person among all people. Guests share the row after the last."""
        first = self.people_starts.astype(np.int32)[self.history.account]
        return np.where(self.person == GUEST, np.int32(self.people), first + self.person)

    @cached_property
    def split(self) -> Array:
        """Why a session began with each play, if one did."""
        history = self.history
        split = np.where(changes(self.person), np.uint8(HANDOVER), np.uint8(NO_SPLIT))
        opens = np.flatnonzero(changes(history.session))
        split[opens] = TIMEOUT
        device = history.account[opens].astype(np.int64) << 32 | history.device[opens] + 1
        split[opens[np.unique(device, return_index=True)[1]]] = FIRST
        return split

    @cached_property
    def session_starts(self) -> Array:
        """Of the sessions as handovers split them."""
        return np.append(np.flatnonzero(self.split), len(self.split))

    def count(self, plays: Array | slice = slice(None), weights: Array | None = None) -> Array:
        """For each person, how many of these plays are theirs."""
        return np.bincount(self.row[plays], weights, self.people + 1)[:-1]

    def account_sum(self, values: Array) -> Array:
        """For each person, the sum of `values` over the people of their account."""
        return np.add.reduceat(values, self.people_starts[:-1])[self.account_of]
