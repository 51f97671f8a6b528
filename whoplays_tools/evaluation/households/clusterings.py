"""The paper's rivals at telling people apart. Each clusters an account's past sessions and places its new ones."""

import warnings
from collections.abc import Callable, Sequence

import numpy as np
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from batch_trainer.exemplars import nearest, propagate, sample
from batch_trainer.paper import cluster_sessions
from batch_trainer.settings import TrainSettings
from whoplays.compiled import Array
from whoplays.vectors import session_vectors
from whoplays_tools.evaluation.households.halves import Halves
from whoplays_tools.evaluation.households.homes import SEEN

SUBSPACE_RANK, SUBSPACE_ROUNDS = 5, 10
MOST_SESSIONS = 1000  # of an account that affinity propagation sees

Clusters = tuple[Array, Array]  # of the past sessions and of the new ones
Clustering = Callable[[sparse.csr_array, sparse.csr_array, int, TrainSettings], Clusters]


def by_vectors(halves: Halves, vectors: Array, counts: Sequence[int]) -> Clusters:
    """SHE-UI's session vectors and clustering, over any item vectors. A count of 0 is unknown."""
    past, lengths = session_vectors(vectors, halves.history.item, halves.starts), np.diff(halves.starts)
    new = session_vectors(vectors, halves.seen.ravel(), np.arange(len(halves.seen) + 1) * SEEN)
    found = []
    for (old, later), count in zip(halves.accounts, counts):
        labels, centres = cluster_sessions(past[old], lengths[old], count, halves.settings)
        found.append((labels, nearest(new[later], centres)))
    return _together(found)


def by_items(halves: Halves, clustering: Clustering, counts: Sequence[int]) -> Clusters:
    """A session's features are the roots of its items' counts, scaled to length 1."""
    past = normalize(halves.counts(halves.history.session, halves.history.item).sqrt())
    new, found = normalize(halves.seen_counts().sqrt()), []
    for (old, later), count in zip(halves.accounts, counts):
        played, count = np.unique(past[old].indices), min(count, old.stop - old.start)
        found.append(clustering(past[old][:, played], new[later][:, played], count, halves.settings))
    return _together(found)


def _together(found: list[Clusters]) -> Clusters:
    return np.concatenate([past for past, _ in found]), np.concatenate([new for _, new in found])


def k_means(past: sparse.csr_array, new: sparse.csr_array, count: int, settings: TrainSettings) -> Clusters:
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = KMeans(count, init="k-means++", n_init=5, random_state=settings.seed).fit(past)
    return model.labels_, model.predict(new)


def affinity(past: sparse.csr_array, new: sparse.csr_array, count: int, settings: TrainSettings) -> Clusters:
    """With the usual preference, the median similarity. It takes no count."""
    chosen = past[sample(np.arange(past.shape[0]), MOST_SESSIONS)]
    similar = np.minimum(2 * (chosen @ chosen.T).toarray() - 2, 0)
    rows = propagate(similar, float(np.median(similar)), settings.damping, settings.max_iterations, settings.seed)
    return (past @ chosen[rows].T).toarray().argmax(1), (new @ chosen[rows].T).toarray().argmax(1)


def subspaces(past: sparse.csr_array, new: sparse.csr_array, count: int, settings: TrainSettings) -> Clusters:
    """Hard EM from k-means++: fit a subspace to each person's sessions, and move each session to the nearest."""
    labels = k_means(past, new, count, settings)[0]

    def closest(sessions: sparse.csr_array) -> Array:
        return np.argmax([np.square(sessions @ basis.T).sum(1) for basis in bases], axis=0)

    for _ in range(SUBSPACE_ROUNDS):
        members = (past[labels == label] for label in np.unique(labels))
        bases = [randomized_svd(rows, SUBSPACE_RANK, n_iter=3, random_state=settings.seed)[2] for rows in members]
        before, labels = labels, closest(past)
        if (before == labels).all():
            break
    return labels, closest(new)


CLUSTERINGS: dict[str, Clustering] = {"kmeans": k_means, "affinity-propagation": affinity, "subspace": subspaces}
