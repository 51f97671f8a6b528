"""The paper's rivals at placing items. All get the dimensions and passes that `paper` gets, and its centring."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from batch_trainer.graph import build_graph, uniform, walk
from batch_trainer.settings import TrainSettings
from batch_trainer.skipgram import NOISE_POWER, sigmoid, skipgram
from whoplays.compiled import Array, kernel
from whoplays.ragged import owners_of, places_of, starts_from
from whoplays.vectors import dot, normalise
from whoplays_tools.evaluation.households.halves import Halves

LINE_DRAWS = 50  # of each edge, for each order


def word2vec(halves: Halves, settings: TrainSettings) -> Array:
    """Skip-gram with the sessions as sentences, a window at a time. It knows no metadata.

    A session that is shorter than the window goes round to its start.
    """
    width, lengths = settings.window + 1, np.diff(halves.starts)
    window_starts = starts_from(np.where(lengths > 1, np.maximum(lengths - width + 1, 1), 0))
    session, first = owners_of(window_starts), places_of(window_starts)
    rows = halves.starts[session, None] + (first[:, None] + np.arange(width)) % lengths[session, None]
    paths = np.random.default_rng(settings.seed).permutation(halves.history.item[rows])
    return _centred(skipgram(paths, len(halves.items), settings, lambda done: None))


def deepwalk(halves: Halves, settings: TrainSettings) -> Array:
    """Skip-gram over walks that take every edge of the paper's graph with the same chance."""
    graph = _graph(halves)
    paths = walk(graph, settings.walks, settings.walk_length, settings.seed, normalised=False)
    return _centred(skipgram(paths, graph.shape[0], settings, lambda done: None)[: len(halves.items)])


def line(halves: Halves, settings: TrainSettings) -> Array:
    """Tang et al.'s LINE: half of a vector keeps linked nodes near, and half those with the same neighbours."""
    graph, rng, size = _graph(halves), np.random.default_rng(settings.seed), settings.get("dimensions") // 2
    degree, edges = np.diff(graph.indptr), np.column_stack(graph.nonzero()).astype(np.int32)
    noise = np.repeat(np.arange(len(degree), dtype=np.int32), np.ceil(degree**NOISE_POWER).astype(int))
    orders = []
    for first_order in (True, False):
        vectors = (rng.random((len(degree), size), np.float32) - 0.5) / size
        vectors[degree == 0] = 0
        contexts = vectors if first_order else np.zeros_like(vectors)
        _learn_edges(vectors, contexts, edges, noise, settings.negatives, settings.get("learning_rate"), settings.seed)
        orders.append(_centred(vectors[: len(halves.items)]))
    return normalise(np.hstack(orders))


@kernel
def _learn_edges(
    vectors: Array, contexts: Array, edges: Array, noise: Array, negatives: int, rate: float, seed: int
) -> None:
    """Steps up `log sigmoid(v . c) + sum(log sigmoid(-v . c'))` for drawn edges (v, c) and noise nodes c'."""
    steps, change = LINE_DRAWS * len(edges), np.zeros(vectors.shape[1], np.float32)
    for step in range(steps):
        edge = int(uniform(seed, step) * len(edges))
        vector = vectors[edges[edge, 0]]
        for draw in range(negatives + 1):
            node = noise[int(uniform(seed + 1, step * negatives + draw) * len(noise))] if draw else edges[edge, 1]
            context = contexts[node]
            slope = np.float32(rate * (1 - step / steps) * ((draw == 0) - sigmoid(dot(vector, context))))
            for k in range(len(vector)):
                change[k] += slope * context[k]
                context[k] += slope * vector[k]
        for k in range(len(vector)):
            vector[k] += change[k]
            change[k] = 0


def _graph(halves: Halves) -> sparse.csr_array:
    nodes = np.where(halves.items.plays > 0, np.arange(len(halves.items)), -1)
    return build_graph(halves.history.item, halves.history.session, halves.items.metadata, nodes)


def _centred(vectors: Array) -> Array:
    learned = vectors.any(axis=1)
    vectors[learned] -= vectors.sum(0) / max(learned.sum(), 1)
    return normalise(vectors)


EMBEDDINGS: dict[str, Callable[[Halves, TrainSettings], Array]] = {
    "word2vec": word2vec,
    "deepwalk": deepwalk,
    "line": line,
}
