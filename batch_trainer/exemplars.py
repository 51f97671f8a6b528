"""Clusters of vectors, each with an exemplar: affinity propagation, or k-means++ when their number is known."""

import warnings

import numpy as np
import sklearn
from sklearn.cluster import KMeans, affinity_propagation
from sklearn.exceptions import ConvergenceWarning

from whoplays.compiled import Array

CHUNK = 20_000


def similarities(points: Array) -> Array:
    """Minus the squared distances."""
    lengths = np.einsum("ij,ij->i", points, points)
    return np.minimum(2 * points @ points.T - lengths[:, None] - lengths, 0)


def propagate(similar: Array, preference: float, damping: float, iterations: int, seed: int) -> Array:
    """The rows that are exemplars. There is always one: without convergence, the most central."""
    central = np.array([similar.sum(1).argmax()])
    # A second exemplar can gain no more than the whole distance to the first.
    if similar[central].sum() >= min(preference, -1e-4):
        return central
    with (
        warnings.catch_warnings(action="error", category=ConvergenceWarning),
        sklearn.config_context(skip_parameter_validation=True),
    ):
        for calmer in (damping, (1 + damping) / 2):
            try:
                # Messages swing for ever between equal points unless the ties are broken by more than rounding.
                jitter = np.random.default_rng(seed).random(similar.shape, np.float32) * np.float32(
                    1e-4 * similar.mean()
                )
                with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
                    rows, _ = affinity_propagation(
                        similar + jitter,
                        preference=preference,
                        damping=calmer,
                        max_iter=iterations,
                        random_state=seed,
                        copy=False,
                    )
            except ConvergenceWarning:
                continue
            return np.asarray(rows) if len(rows) else central
    return central


def kmeans(points: Array, clusters: int, seed: int) -> Array:
    """The centres: fewer than asked for only if there are fewer distinct points."""
    clusters = min(clusters, len(np.unique(points, axis=0)))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return KMeans(clusters, init="k-means++", n_init=5, random_state=seed).fit(points).cluster_centers_


def nearest(points: Array, centres: Array) -> Array:
    half = np.einsum("ij,ij->i", centres, centres) / 2
    parts = [(points[at : at + CHUNK] @ centres.T - half).argmax(1) for at in range(0, max(len(points), 1), CHUNK)]
    return np.concatenate(parts).astype(np.int32)


def sample(rows: Array, most: int) -> Array:
    """At most `most` of the rows, evenly spaced."""
    return rows if len(rows) <= most else rows[np.linspace(0, len(rows) - 1, most).astype(np.int64)]
