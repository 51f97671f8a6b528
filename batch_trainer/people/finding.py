"""From an account's tastes to its people."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from batch_trainer.people.account import Account, prepare
from batch_trainer.people.histories import Background, Histories
from batch_trainer.people.judges import Judges, fitted_judges
from batch_trainer.people.merging import merge
from batch_trainer.people.relabelling import by_size, relabel
from batch_trainer.people.tastes import find_tastes
from batch_trainer.people.ties import measure_ties
from whoplays.compiled import Array

FEWEST_SESSIONS, FEWEST_PLAYS = 8, 30  # for a verdict
CANDIDATES = 12
SURE = 0.5

Witness = Callable[[str, Array, Array], None]


class Found(NamedTuple):
    person: Array  # int32[plays]: from 0 within the account, most sessions first; -1 for a guest
    confidence: Array  # float32[plays]
    shared: Array  # float32[accounts]: the probability of several people; NaN for not enough data
    certainty: Array  # float32[people], in account order: the share of the person's plays expected to be right


def find_people(histories: Histories, background: Background, seed: int, known_counts: Array | None = None) -> Found:
    """Label every play. An account's result depends only on its own plays and the background."""
    starts = histories.account_starts
    person, confidence = np.zeros(starts[-1], np.int32), np.ones(starts[-1], np.float32)
    shared = np.full(len(starts) - 1, np.nan, np.float32)
    certainty = [np.ones(1, np.float32)] * len(shared)
    opened = np.r_[0, np.cumsum(np.diff(histories.session) != 0)]
    enough = np.flatnonzero(np.diff(starts) >= FEWEST_PLAYS)
    for index in enough[opened[starts[enough + 1] - 1] - opened[starts[enough]] + 1 >= FEWEST_SESSIONS]:
        plays = slice(starts[index], starts[index + 1])
        known = 0 if known_counts is None else int(known_counts[index])
        found = search(prepare(histories, index, background), fitted_judges(), known)
        person[plays], confidence[plays], shared[index], certainty[index] = found
    return Found(person, confidence, shared, np.concatenate([np.zeros(0), *certainty], dtype=np.float32))


def search(
    account: Account, judges: Judges, known: int = 0, witness: Witness = lambda *_: None
) -> tuple[Array, Array, float, Array]:
    label = by_size(account, find_tastes(account)[account.piece])
    if label.max() + 1 < len(account.vectors):
        label, _ = relabel(account, label, account.piece_starts)
    while (clusters := label.max() + 1) > max(known, 1):
        witness("same", label, label)
        floor = -np.inf if clusters > CANDIDATES else SURE
        joined, odds, features = merge(
            measure_ties(account, label), judges.same, floor, max(min(clusters * 2 // 3, 40), known, 1)
        )
        if (joined == np.arange(clusters)).all():
            odds[np.triu_indices(clusters)] = -np.inf
            nearest, smaller = odds.argmax(axis=1)[1:], np.arange(1, clusters)
            cases = np.column_stack(
                [
                    features[smaller, nearest],
                    odds[smaller, nearest],
                    np.log(smaller),
                    np.full(clusters - 1, np.log(clusters)),
                ]
            )
            witness("apart", label, cases)
            apart = judges.apart.log_odds(cases)
            if apart.min() > 0 and not known:
                break
            joined[apart.argmin() + 1] = nearest[apart.argmin()]
        label = by_size(account, joined[label])
        if label.max() < 40:
            label, _ = relabel(account, label, account.piece_starts)
    label, confidence = relabel(account, label, np.arange(len(label) + 1))
    certainty = np.bincount(label, confidence) / np.bincount(label)
    return label, confidence, float(expit(3.0 if label.max() else -3.0)), certainty
