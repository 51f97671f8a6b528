"""SHE-UI's people: each cluster of an account's session vectors is one."""

from typing import NamedTuple

import numpy as np

from batch_trainer.exemplars import kmeans, nearest, propagate, sample, similarities
from batch_trainer.people import Histories
from batch_trainer.settings import TrainSettings
from whoplays.compiled import Array
from whoplays.ragged import runs_of
from whoplays.vectors import session_vectors

MOST_PEOPLE = 127
# The usual preference, the median similarity, finds dozens of people in a long history. This one falls with every
# session, so that the number found does not grow with the history.
PREFERENCE, PREFERENCE_FOR_EACH_SESSION = -0.3, -0.014


class Clusters(NamedTuple):
    person: Array  # of each play
    people: Array  # of each account
    exemplars: Array  # of each person


def cluster_accounts(histories: Histories, known_counts: Array, vectors: Array, settings: TrainSettings) -> Clusters:
    starts = runs_of(histories.session)
    points, lengths = session_vectors(vectors, histories.item, starts), np.diff(starts)
    firsts = np.searchsorted(starts, histories.account_starts)
    found = [
        cluster_sessions(points[a:b], lengths[a:b], count, settings)
        for a, b, count in zip(firsts, firsts[1:], known_counts)
    ]
    person = np.repeat(np.concatenate([person for person, _ in found]), lengths)
    return Clusters(
        person, np.array([len(centres) for _, centres in found]), np.vstack([centres for _, centres in found])
    )


def cluster_sessions(points: Array, lengths: Array, known_count: int, settings: TrainSettings) -> tuple[Array, Array]:
    """Each session's person and each person's exemplar, the person with the most sessions first."""
    placed = np.asarray(points.any(axis=1))
    usable = np.flatnonzero(placed & (lengths >= settings.min_session))
    if len(usable) < max(known_count, 1):
        usable = np.flatnonzero(placed) if known_count else usable
    if len(usable) < 2:
        return np.zeros(len(points), np.int32), points[usable] if len(usable) else points.mean(0, keepdims=True)
    if known_count:
        centres = kmeans(points[sample(usable, 20 * settings.max_sessions)], known_count, settings.seed)
    else:
        chosen = points[sample(usable, settings.max_sessions)]
        similar, preference = similarities(chosen), settings.preference
        if preference is None:
            preference = PREFERENCE + PREFERENCE_FOR_EACH_SESSION * len(chosen)
        centres = chosen[propagate(similar, preference, settings.damping, settings.max_iterations, settings.seed)]
    sizes = np.bincount(nearest(points[placed], centres))
    centres = centres[np.argsort(-sizes, kind="stable")[: min(np.count_nonzero(sizes), MOST_PEOPLE)]]
    return nearest(points, centres), centres
