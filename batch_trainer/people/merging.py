"""Merges the clusters that are likeliest to be one person's, by the judge of pairs."""

import numpy as np

from batch_trainer.people.judges import Judge
from batch_trainer.people.ties import ESTRANGED, FEATURES, ISOLATED, OWN_GROUPS, Ties, absorb, describe
from whoplays.compiled import Array, kernel


def merge(ties: Ties, judge: Judge, least_odds: float, fewest: int) -> tuple[Array, Array, Array]:
    """Merge the best pair, again and again, down to `fewest` clusters or until no pair's log odds reach `least_odds`.

    Returns the cluster that each has joined, and for pairs of those left the log odds and features. Uses up `ties`.
    """
    return _merge(*ties, *judge, float(least_odds), int(fewest))


@kernel
def _merge(
    between: Array, totals: Array, products: Array, hidden: Array, output: Array, least_odds: float, fewest: int
) -> tuple[Array, Array, Array]:
    clusters = len(between)
    joined, odds = np.empty(clusters, np.int32), np.zeros((clusters, clusters))
    features = np.empty((clusters, clusters, FEATURES), np.float32)
    for a in range(clusters):
        joined[a] = a
    changed = -1
    for left in range(clusters, 0, -1):
        best, keep, drop = -np.inf, 0, 0
        for a in range(clusters):
            if joined[a] != a:
                continue
            for b in range(a):
                if joined[b] != b:
                    continue
                if left == clusters or changed in (a, b):
                    pair = features[a, b]
                    describe(between, totals, products, a, b, pair)
                    odds[a, b] = output[-1]
                    for unit in range(len(hidden)):
                        total = hidden[unit, FEATURES]
                        for feature in range(FEATURES):
                            total += hidden[unit, feature] * pair[feature]
                        odds[a, b] += output[unit] * max(total, 0)
                    if pair[ESTRANGED] > 0 or pair[OWN_GROUPS] > ISOLATED:
                        odds[a, b] = min(odds[a, b], 0)  # never so sure that the other judge is not asked
                if odds[a, b] > best:
                    best, keep, drop = odds[a, b], b, a
        if left <= fewest or best < least_odds:
            break
        absorb(between, totals, products, keep, drop)
        for a in range(clusters):
            if joined[a] == drop:
                joined[a] = keep
        changed = keep
    return joined, odds, features
