"""Skip-gram with negative sampling over walks."""

from collections.abc import Callable

import numpy as np

from batch_trainer.graph import uniform
from batch_trainer.settings import TrainSettings
from whoplays.compiled import Array, inner, kernel

CHUNK = 100_000  # walks between two reports of progress
NOISE_POWER = 0.75  # negatives are drawn by frequency to this power


def skipgram(paths: Array, nodes: int, settings: TrainSettings, report: Callable[[float], None]) -> Array:
    """A vector for each node; zero for one that no walk visits."""
    rng = np.random.default_rng(settings.seed)
    dimensions, epochs = settings.get("dimensions"), settings.get("epochs")
    visits = sum(np.bincount(column, minlength=nodes) for column in paths.T)
    visited = np.flatnonzero(visits)
    vectors, contexts = np.zeros((nodes, dimensions), np.float32), np.zeros((nodes, dimensions), np.float32)
    if not len(visited):
        return vectors
    vectors[visited] = (rng.random((len(visited), dimensions), np.float32) - 0.5) / dimensions
    share = np.asarray(visits)[visited] ** NOISE_POWER
    noise = np.repeat(visited.astype(np.int32), np.ceil(4 * share / share.mean()).astype(np.int64))

    # word2vec draws each window's width evenly from 1 to `window`; these are the chances of reaching a node.
    steps = np.abs(np.subtract.outer(*[np.arange(paths.shape[1])] * 2))
    reach = np.where(steps > 0, np.maximum(0, 1 - (steps - 1) / settings.window), 0)
    weights = np.hstack([reach, np.repeat(reach.sum(1, keepdims=True), settings.negatives, 1)]).astype(np.float32)

    total = epochs * len(paths)
    for epoch in range(epochs):
        for start in range(0, len(paths), CHUNK):
            done = epoch * len(paths) + start
            rate = settings.get("learning_rate")
            _learn(vectors, contexts, paths[start : start + CHUNK], weights, noise, rate, done, total, settings.seed)
            report(done / total)
    return vectors


@inner
def sigmoid(x: float) -> float:
    """The logistic function to within 0.002, with exp(-|x|) taken as (1 + |x| / 64) ** -64."""
    power = np.float32(1) + np.minimum(np.abs(x), np.float32(16)) / np.float32(64)
    for _ in range(6):
        power *= power
    return (power if x > 0 else np.float32(1)) / (np.float32(1) + power)


@kernel
def _learn(
    vectors: Array,
    contexts: Array,
    paths: Array,
    weights: Array,
    noise: Array,
    rate: float,
    done: int,
    total: int,
    seed: int,
) -> None:
    """For each walk, one step up `sum(weights[i, j] * log sigmoid(+-vectors[i] . contexts[j]))`.

    j runs over the walk's own nodes (+) and then over negatives (-) that the whole walk shares, which makes
    the step three small matrix products over rows that are fetched once.
    """
    (length, width), size = weights.shape, vectors.shape[1]
    targets, slopes = np.empty(width, np.int32), np.empty((length, width), np.float32)
    before = np.empty((length, size), np.float32)
    for path in range(len(paths)):
        step = np.float32(rate * max(1e-4, 1 - (done + path) / total))
        for j in range(width):
            draw = int(uniform(seed + 1, (done + path) * width + j) * len(noise))
            targets[j] = paths[path, j] if j < length else noise[draw]
        for i in range(length):
            vector = vectors[targets[i]]
            for k in range(size):
                before[i, k] = vector[k]
        for j in range(width):
            context = contexts[targets[j]]
            for i in range(length):
                dot = np.float32(0)
                for k in range(size):
                    dot += before[i, k] * context[k]
                slopes[i, j] = dot
        for i in range(length):
            for j in range(width):
                slopes[i, j] = step * weights[i, j] * (np.float32(j < length) - sigmoid(slopes[i, j]))
        for i in range(length):
            _add_rows(vectors[targets[i]], contexts, targets, slopes[i])
        for j in range(width):
            context = contexts[targets[j]]
            for i in range(length):
                slope = slopes[i, j]
                for k in range(size):
                    context[k] += slope * before[i, k]


@inner
def _add_rows(total: Array, matrix: Array, rows: Array, factors: Array) -> None:
    for j in range(len(rows)):
        row, factor = matrix[rows[j]], factors[j]
        for k in range(len(total)):
            total[k] += factor * row[k]
