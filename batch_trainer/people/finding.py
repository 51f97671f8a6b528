"""The people of many accounts."""

from typing import NamedTuple

import numpy as np

from batch_trainer.people.account import prepare
from batch_trainer.people.histories import Background, Histories
from batch_trainer.people.judges import fitted_judges
from batch_trainer.people.search import search
from whoplays.compiled import Array
from whoplays.ragged import changes, starts_from

FEWEST_SESSIONS, FEWEST_PLAYS = 8, 30  # for a verdict
UNJUDGED_CERTAINTY = 0.8  # assumed: most accounts are one person's, and the first person of the rest has most plays


class Found(NamedTuple):
    person: Array  # int32[plays]: from 0 within the account, most sessions first; -1 for a guest
    confidence: Array  # float32[plays]: of that label, if the people found are the true ones
    shared: Array  # float32[accounts]: the probability of several people; NaN for not enough data
    certainty: Array  # float32[people], in account order: the share of the person's plays expected to be right


def find_people(histories: Histories, background: Background, seed: int, known_counts: Array | None = None) -> Found:
    """Label every play. An account's result depends only on its own plays, the background and the seed.

    `known_counts` gives the number of people of each account, or 0 where it is to be found. Every account has at least
    one person, even with no plays.
    """
    starts = histories.account_starts
    known = np.zeros(len(starts) - 1, np.int32) if known_counts is None else known_counts
    person, confidence = np.zeros(starts[-1], np.int32), np.ones(starts[-1], np.float32)
    shared = np.where(known > 0, known > 1, np.nan).astype(np.float32)
    certainty = list(np.where(known > 0, 1 / np.maximum(known, 1), UNJUDGED_CERTAINTY)[:, None])
    for index in np.flatnonzero(
        np.where(known > 0, (known > 1) & (np.diff(starts) > 0), has_enough(histories))
    ).tolist():
        plays = slice(starts[index], starts[index + 1])
        people = search(prepare(histories, index, background), fitted_judges(), seed, int(known[index]))
        person[plays], confidence[plays], certainty[index] = people.person, people.confidence, people.certainty
        if not known[index]:
            shared[index] = people.shared
    return Found(person, confidence, shared, np.concatenate([np.zeros(0), *certainty], dtype=np.float32))


def has_enough(histories: Histories) -> Array:
    """Which accounts have enough history for a verdict."""
    starts = histories.account_starts
    sessions = np.diff(starts_from(changes(histories.session))[starts])
    return (np.diff(starts) >= FEWEST_PLAYS) & (sessions >= FEWEST_SESSIONS)
