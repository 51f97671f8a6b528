"""Rival recommenders that need no training. Each gives a function from rows of the new sessions to items' scores."""

from collections.abc import Callable

import numpy as np
import polars as pl
from scipy import sparse

from whoplays.compiled import Array
from whoplays_tools.evaluation.households.halves import Halves
from whoplays_tools.evaluation.households.homes import SEEN
from whoplays_tools.evaluation.households.scores import LISTED

RULE_STEPS = 10
NEIGHBOURS = 50
SCORES = 4_000_000  # computed at a time

Scorer = Callable[[Array], Array]


def lists_of(halves: Halves, scorer: Scorer) -> pl.DataFrame:
    """The new sessions with their `recommendations`. Popularity settles ties, and so fills a short list."""
    by_plays, lists = np.argsort(-halves.items.plays, kind="stable"), []
    nudge = np.empty(len(by_plays))
    nudge[by_plays] = np.linspace(1e-9, 0, len(by_plays))
    ranks, sessions = min(LISTED, len(by_plays)), np.arange(len(halves.new))
    for rows in np.array_split(sessions, min(len(sessions), len(sessions) * len(by_plays) // SCORES + 1)):
        worse = -nudge - scorer(rows)
        best = np.argpartition(worse, ranks - 1, axis=1)[:, :ranks]
        lists.append(np.take_along_axis(best, np.argsort(np.take_along_axis(worse, best, 1)), 1))
    items = halves.items.ids.gather(np.vstack(lists).ravel()).reshape((len(sessions), ranks))
    return halves.new.with_columns(recommendations=items.arr.to_list())


def popularity(halves: Halves) -> Scorer:
    return lambda rows: np.tile(halves.items.plays, (len(rows), 1))


def sequential_rules(halves: Halves) -> Scorer:
    """Ludewig and Jannach's SR: an item that came d plays after the last one seen gains 1 / d each time."""
    item, session, size = halves.history.item, halves.history.session, len(halves.items)
    rules = sparse.csr_array((size + 1, size), dtype=np.float32)  # the last row, for an unknown item, stays empty
    for steps in range(1, RULE_STEPS + 1):
        same = session[:-steps] == session[steps:]
        pairs = (item[:-steps][same], item[steps:][same])
        rules += sparse.csr_array((np.full(same.sum(), 1 / steps, np.float32), pairs), shape=rules.shape)
    return lambda rows: rules[halves.seen[rows, -1]].toarray()


def v_sknn(halves: Halves) -> Scorer:
    """Ludewig and Jannach's V-SKNN: the items of the past sessions most like this one, its later plays counting more.

    A neighbour counts for less the longer ago the last item that it shares was played, and rare items count for more.
    Every past session is a candidate. The items just played, which every neighbour has, are not offered.
    """
    past = halves.counts(halves.history.session, halves.history.item).sign()
    rarity = np.log(past.shape[0] / np.maximum(past.sum(0), 1)).astype(np.float32)
    holders = sparse.vstack([past.T, sparse.csr_array((1, past.shape[0]), dtype=np.float32)], format="csr")
    lengths, weighted = np.sqrt(past.sum(1)), sparse.csr_array(past * rarity)

    def score(rows: Array) -> Array:
        seen = halves.seen[rows]
        shares = [holders[seen[:, place]] for place in range(SEEN)]
        similar = sum(share * ((place + 1) / SEEN) for place, share in enumerate(shares)) / lengths
        recency = shares[0] / SEEN
        for place in range(1, SEEN):
            recency = recency.maximum(shares[place] / (SEEN - place))
        scores = (_strongest(sparse.coo_array(similar)).multiply(recency) @ weighted).toarray()
        row, column = np.nonzero(seen >= 0)
        scores[row, seen[row, column]] = 0
        return scores

    return score


def _strongest(similar: sparse.coo_array) -> sparse.csr_array:
    order = np.lexsort((-similar.data, similar.row))
    row = similar.row[order]
    kept = order[np.arange(len(row)) - np.searchsorted(row, row) < NEIGHBOURS]
    return sparse.csr_array((similar.data[kept], (similar.row[kept], similar.col[kept])), shape=similar.shape)
