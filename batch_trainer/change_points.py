"""Learns to find change points. Labels are free: join two readers' streams, and the join is known."""

import warnings
from dataclasses import replace

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler

from batch_trainer.items import ItemTable
from batch_trainer.joins import Joined, Readers, at_one_moment, end_to_end, is_join
from batch_trainer.likeness import find_likeness
from whoplays.change_points import REACH, ChangePoints, Streams, gap_features
from whoplays.compiled import Array
from whoplays.errors import WhoplaysError
from whoplays.ragged import owners_of

FEWEST_READERS, FEWEST_PLAYS = 10, 4  # so many readers must have so many plays
MOST_PLAYS, JOINS = 3_000_000, 40_000
LIKENESS_SHARE = 0.65  # of the readers. The network learns on the others, who are as new to it as later streams are.
OTHER_GAPS = 0.3  # the share of the gaps that are no join from which the network learns
HIDDEN, FEWEST_STEPS, STEP_GAPS = (64,), 1500, 512
CONTROL_PLAYS, CONTROLS = 24, 5000
FALSE_CUTS = 0.05


def can_learn(readers: Readers) -> bool:
    return bool((readers.streams.lengths >= FEWEST_PLAYS).sum() >= FEWEST_READERS)


def learn_change_points(readers: Readers, items: ItemTable, seed: int, false_cuts: float = FALSE_CUTS) -> ChangePoints:
    """`false_cuts` is the share of one reader's runs of CONTROL_PLAYS plays that may be cut."""
    if not can_learn(readers):
        raise WhoplaysError(
            f"There is too little to learn from: it takes {FEWEST_READERS} accounts with {FEWEST_PLAYS} plays each. "
            "Give a longer --history."
        )
    rng = np.random.default_rng(seed)
    drawn = rng.permutation(len(readers))
    long = readers.streams.lengths[drawn] >= FEWEST_PLAYS
    kept = max(np.searchsorted(readers.streams.lengths[drawn].cumsum(), MOST_PLAYS), FEWEST_READERS)
    drawn = drawn[np.cumsum(long) <= max(int(long[:kept].sum()), FEWEST_READERS)]
    teaching = drawn[long[: len(drawn)]]
    teaching = teaching[int(LIKENESS_SHARE * len(teaching)) :]
    likeness = find_likeness(readers.streams.take(np.setdiff1d(drawn, teaching)), items.group, items.content, seed)

    teachers, features, joins = readers.take(teaching), [], []
    for joined in _examples(teachers, rng):
        join = is_join(joined)
        used = join | (rng.random(len(join)) < OTHER_GAPS)
        features.append(np.vstack(list(gap_features(likeness, joined.streams)))[used])
        joins.append(join[used])
    finder = ChangePoints(likeness, _network(np.vstack(features), np.concatenate(joins), seed), 0.0)

    controls = _runs(teachers.streams, rng)
    rows, strengths = finder.cuts(controls)
    strongest = np.zeros(len(controls.lengths))
    np.maximum.at(strongest, owners_of(controls.starts)[rows], strengths)
    return replace(finder, threshold=float(np.quantile(strongest, 1 - false_cuts)))


def _examples(readers: Readers, rng: np.random.Generator) -> list[Joined]:
    """Handovers at one moment with their controls, and whole streams end to end, in order and shuffled."""
    count = min(JOINS, len(readers.order))
    before, after = rng.integers(2, CONTROL_PLAYS, (2, count))
    handovers, controls = at_one_moment(readers, before, after, rng)
    few = np.arange(len(controls.join) // 4)
    examples = [handovers, Joined(controls.streams.take(few), controls.join[few])]
    for shuffling in (None, rng):
        first = rng.choice(len(readers), min(len(readers), JOINS // 8), replace=False)
        streams, join = end_to_end(readers.streams, first, np.roll(first, 1), shuffling)
        before, after = np.minimum([join, streams.lengths - join], 2 * REACH)
        examples.append(Joined(streams.pieces(streams.starts[:-1] + join - before, before + after), before))
    return [joined for joined in examples if len(joined.join)]


def _network(features: Array, joins: Array, seed: int) -> list[tuple[Array, Array]]:
    scaler, batch = StandardScaler(copy=False).fit(features), min(STEP_GAPS, len(joins))
    passes = int(np.clip(FEWEST_STEPS * batch / len(joins), 8, 50))
    network = MLPClassifier(
        HIDDEN, alpha=0.05, batch_size=batch, learning_rate_init=0.002, max_iter=passes, random_state=seed
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        network.fit(scaler.transform(features), joins)
    weights, biases = network.coefs_, network.intercepts_
    weights[0] /= scaler.scale_[:, None]
    biases[0] -= scaler.mean_ @ weights[0]
    biases[-1] += np.log(OTHER_GAPS)
    return list(zip(weights, biases))


def _runs(streams: Streams, rng: np.random.Generator) -> Streams:
    """Runs of CONTROL_PLAYS plays by one reader; shorter ones, if few readers have so many."""
    length = min(CONTROL_PLAYS, int(np.quantile(streams.lengths, 0.9, method="lower")))
    reader = rng.choice(np.flatnonzero(streams.lengths >= length), CONTROLS)
    firsts = streams.starts[reader] + rng.integers(streams.lengths[reader] - length + 1)
    return streams.pieces(firsts, np.full(CONTROLS, length))
