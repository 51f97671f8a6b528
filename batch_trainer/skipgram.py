"""Skip-gram with negative sampling over walks."""

from collections.abc import Callable

import numpy as np

from batch_trainer.graph import uniform
from batch_trainer.settings import TrainSettings
from whoplays.compiled import Array, inner, kernel, prefetch

CHUNK = 100_000  # walks between two reports of progress
NOISE_POWER = 0.75  # negatives are drawn by frequency to this power


def skipgram(paths: Array, nodes: int, settings: TrainSettings, report: Callable[[float], None]) -> Array:
    """A vector for each node; zero for one that no walk visits."""
    rng = np.random.default_rng(settings.seed)
    dimensions, epochs = settings.get("dimensions"), settings.get("epochs")
    visits = sum(np.bincount(column, minlength=nodes) for column in paths.T)
    visited = np.flatnonzero(visits)
    learned = np.zeros((nodes, dimensions), np.float32)
    if not len(visited):
        return learned
    # Only the visited nodes get rows, which then lie close together.
    paths = (np.cumsum(np.asarray(visits) > 0, dtype=np.int32) - 1)[paths]
    vectors, contexts = (_aligned(len(visited), dimensions) for _ in range(2))
    vectors += (rng.random(vectors.shape, np.float32) - 0.5) / dimensions
    share = np.asarray(visits)[visited] ** NOISE_POWER
    noise = np.repeat(np.arange(len(visited), dtype=np.int32), np.ceil(4 * share / share.mean()).astype(np.int64))

    # word2vec draws each window's width evenly from 1 to `window`; these are the chances of reaching a node.
    steps = np.abs(np.subtract.outer(*[np.arange(paths.shape[1])] * 2))
    reach = np.where(steps > 0, np.maximum(0, 1 - (steps - 1) / settings.window), 0)
    weights = np.hstack([reach, np.repeat(reach.sum(1, keepdims=True), settings.negatives, 1)]).astype(np.float32)

    total, before = epochs * len(paths), _aligned(paths.shape[1], dimensions)
    for epoch in range(epochs):
        for start in range(0, len(paths), CHUNK):
            done = epoch * len(paths) + start
            rate = settings.get("learning_rate")
            _learn(
                vectors,
                contexts,
                paths[start : start + CHUNK],
                weights,
                noise,
                before,
                rate,
                done,
                total,
                settings.seed,
            )
            report(done / total)
    learned[visited] = vectors
    return learned


def _aligned(rows: int, columns: int) -> Array:
    """Zeros that begin on a cache line, so that no wide load straddles two."""
    room = np.zeros(rows * columns + 16, np.float32)
    return room[-room.ctypes.data % 64 // 4 :][: rows * columns].reshape(rows, columns)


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
    before: Array,
    rate: float,
    done: int,
    total: int,
    seed: int,
) -> None:
    """For each walk, one step up `sum(weights[i, j] * log sigmoid(+-vectors[i] . contexts[j]))`.

    j runs over the walk's own nodes (+) and then over negatives (-) that the whole walk shares, which makes
    the step three small matrix products over rows that are fetched once.
    """
    length, width = weights.shape
    targets, slopes = np.empty((2, width), np.int32), np.empty((length, width), np.float32)
    each = np.empty(length, np.int32)
    for path in range(len(paths) + 1):
        # Each walk's rows are fetched while the walk before it is learned.
        coming = targets[path & 1]
        for j in range(width if path < len(paths) else 0):
            if j < length:
                coming[j] = paths[path, j]
                prefetch(vectors[coming[j]])
            else:
                coming[j] = noise[int(uniform(seed + 1, (done + path) * width + j) * len(noise))]
            prefetch(contexts[coming[j]])
        if path:
            step = np.float32(rate * max(1e-4, 1 - (done + path) / total))
            _step(vectors, contexts, targets[~path & 1], weights, step, before, each, slopes)


@inner
def _step(
    vectors: Array,
    contexts: Array,
    targets: Array,
    weights: Array,
    step: np.float32,
    before: Array,
    each: Array,
    slopes: Array,
) -> None:
    length, width = weights.shape
    for i in range(length):
        each[i], vector, kept = i, vectors[targets[i]], before[i]
        for k in range(len(kept)):
            kept[k] = vector[k]
    for j in range(width):
        _dots(contexts[targets[j]], before, slopes[:, j])
    for i in range(length):
        for j in range(width):
            slopes[i, j] = step * weights[i, j] * (np.float32(j < length) - sigmoid(slopes[i, j]))
    for i in range(length):
        _add_rows(vectors[targets[i]], contexts, targets, slopes[i])
    for j in range(width):
        _add_rows(contexts[targets[j]], before, each, slopes[:, j])


# Rows are short, so these take three at a time: starting a loop costs as much as running it.
@inner
def _dots(vector: Array, matrix: Array, out: Array) -> None:
    last = len(matrix) - 1
    for i in range(0, last + 1, 3):
        first, second, third = matrix[i], matrix[min(i + 1, last)], matrix[min(i + 2, last)]
        a = b = c = np.float32(0)
        for k in range(len(vector)):
            a, b, c = a + vector[k] * first[k], b + vector[k] * second[k], c + vector[k] * third[k]
        out[i], out[min(i + 1, last)], out[min(i + 2, last)] = a, b, c


@inner
def _add_rows(total: Array, matrix: Array, rows: Array, factors: Array) -> None:
    last, zero = len(rows) - 1, np.float32(0)
    for j in range(0, last + 1, 3):
        first, second, third = matrix[rows[j]], matrix[rows[min(j + 1, last)]], matrix[rows[min(j + 2, last)]]
        a, b, c = factors[j], factors[j + 1] if j < last else zero, factors[j + 2] if j + 1 < last else zero
        for k in range(len(total)):
            total[k] += a * first[k] + b * second[k] + c * third[k]
