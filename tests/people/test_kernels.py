"""The compiled parts, against worked examples and brute force."""

from itertools import product

import numba
import numpy as np

from batch_trainer.people.account import REACH, prepare
from batch_trainer.people.circumstances import circumstances
from batch_trainer.people.judges import fitted_judges
from batch_trainer.people.merging import merge
from batch_trainer.people.relabelling import _smooth
from batch_trainer.people.ties import measure_ties
from tests.people.planting import MINUTE, Visit, plant, taking_turns


def account_of(visits):
    histories, usual, _ = plant(visits)
    return prepare(histories, 0, usual)


def test_a_mention_is_linked_to_the_nearest_other_sessions():
    links = account_of([Visit(0, np.array([0, 0, 5 * day + 5])) for day in range(30)]).links
    assert (links.mention[2::3] == -1).all()
    first, middle = links.mention[0, 1], links.mention[45, 1]
    assert links.repeats[middle] == 2 and links.mention[46, 1] == middle
    assert (links.play[links.first[first] : links.end[first]] // 3).tolist() == list(range(REACH + 1))
    assert (links.play[links.first[middle] : links.end[middle]] // 3).tolist() == list(range(15 - REACH, 16 + REACH))


def test_sessions_clash_only_when_they_run_together():
    minutes = np.array([0, 60, 10, 20, 58, 70, 100, 110])
    found = circumstances(minutes * MINUTE, np.repeat([0, 1, 1, 0], 2), np.arange(0, 9, 2))
    assert found.clash.tolist() == [-1, 1, -1, -1]


def test_smoothing_gives_the_sum_over_every_path():
    rng = np.random.default_rng(0)
    evidence, prior = rng.normal(0, 2, (4, 3)).astype(np.float32), np.array([0.5, 0.3, 0.2], np.float32)
    step, expected = 0.9 * np.eye(3) + 0.1 * prior, np.zeros((4, 3))
    for path in product(range(3), repeat=4):
        expected[range(4), path] += (
            prior[path[0]] * step[path[:-1], path[1:]].prod() * np.exp(evidence[range(4), path].sum())
        )
    belief = np.zeros_like(evidence)
    numba.njit(lambda *arrays: _smooth(*arrays, 0.1, 0, 4))(evidence, belief, prior)
    np.testing.assert_allclose(belief, expected / expected.sum(axis=1, keepdims=True), atol=1e-5)


def test_merged_ties_equal_ties_measured_afresh():
    account, judge = account_of(taking_turns(np.random.default_rng(0), [0, 1, 2])), fitted_judges().same
    label = np.minimum(account.session**2 // 500, 9)
    joined, odds, features = merge(measure_ties(account, label), judge, -np.inf, 3)
    left, merged = np.unique(joined, return_inverse=True)
    _, fresh_odds, fresh = merge(measure_ties(account, merged[label].astype(np.int32)), judge, -np.inf, 3)
    a, b = np.tril_indices(3, -1)
    np.testing.assert_allclose(features[left[a], left[b]], fresh[a, b], atol=1e-3)
    np.testing.assert_allclose(odds[left[a], left[b]], fresh_odds[a, b], atol=1e-2)
