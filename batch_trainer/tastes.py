"""Each person's tastes: the affinity-propagation exemplars of their session vectors."""

from itertools import pairwise

import numpy as np

from batch_trainer.exemplars import nearest, propagate, sample, similarities
from batch_trainer.labels import Labels
from batch_trainer.settings import TrainSettings
from batch_trainer.spread import Spread, ranges
from whoplays.compiled import Array
from whoplays.ragged import by_owner, starts_from
from whoplays.vectors import normalise, session_vectors

FEWEST_SESSIONS, MOST_SESSIONS, MOST_TASTES = 30, 120, 6


def find_tastes(labels: Labels, vectors: Array, settings: TrainSettings, spread: Spread) -> tuple[Array, Array]:
    """Each person's range, and the tastes as unit vectors, the commonest first. A thin history has one taste."""
    plays, starts = by_owner(labels.row, labels.people + 1)
    starts, item, opens = starts[:-1], labels.history.item[plays], labels.split[plays] > 0
    tasks = [
        (item[starts[a] : starts[b]], opens[starts[a] : starts[b]], starts[a : b + 1] - starts[a])
        for a, b in ranges(starts)
    ]
    parts = list(spread(_tastes_of_people, tasks, (vectors, settings)))
    return starts_from(np.concatenate([counts for counts, _ in parts])), np.vstack([tastes for _, tastes in parts])


def _tastes_of_people(
    item: Array, opens: Array, play_starts: Array, vectors: Array, settings: TrainSettings
) -> tuple[Array, Array]:
    session_starts = np.append(np.flatnonzero(opens), len(item))
    points = normalise(session_vectors(vectors, item, session_starts))
    weighted = points * np.sqrt(np.minimum(np.diff(session_starts), 20), dtype=np.float32)[:, None]
    firsts = np.searchsorted(session_starts, play_starts)
    tastes = []
    for a, b in pairwise(firsts):
        if b - a < FEWEST_SESSIONS:
            tastes.append(weighted[a:b].sum(0, keepdims=True))
            continue
        chosen = points[sample(np.arange(a, b), MOST_SESSIONS)]
        similar = similarities(chosen)
        rows = propagate(
            similar, 3 * float(np.median(similar)), settings.damping, settings.max_iterations, settings.seed
        )
        taste = nearest(points[a:b], chosen[rows])
        commonest = np.argsort(-np.bincount(taste, minlength=len(rows)), kind="stable")[:MOST_TASTES]
        # One session is a noisy point, so each exemplar moves to the middle of the sessions that chose it.
        tastes.append((taste == commonest[:, None]).astype(np.float32) @ weighted[a:b])
    return np.array([len(theirs) for theirs in tastes]), normalise(np.vstack(tastes))
