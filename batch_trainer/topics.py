"""The thesis's topics: affinity propagation over item vectors, each named from its items' metadata."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from batch_trainer.exemplars import nearest, propagate, similarities
from batch_trainer.items import ItemTable
from batch_trainer.settings import TrainSettings
from whoplays.compiled import Array

NAME_PARTS = 3


class Topics(NamedTuple):
    topic: Array  # of each item; -1 if it has no vector
    centres: Array
    names: list[str]


def find_topics(items: ItemTable, learned: Array, settings: TrainSettings) -> Topics:
    vectors = learned if items.content is None else items.content
    placed = np.asarray(learned.any(axis=1) if items.content is None else np.isfinite(vectors).all(axis=1))
    if not placed.any():
        return Topics(np.full(len(items), -1, np.int32), np.zeros((0, vectors.shape[1]), np.float32), [])
    # Weighted sampling without replacement, so that topics are those of what people play.
    rows = np.flatnonzero(placed)
    luck = np.random.default_rng(settings.seed).exponential(size=len(rows)) / (np.sqrt(items.plays[rows]) + 0.01)
    chosen = vectors[rows[np.argsort(luck)[: settings.topic_items]]]
    points = _tsne(chosen, settings.seed) if settings.tsne and len(chosen) > 3 else chosen

    similar = similarities(points - points.mean(0))
    exemplars = propagate(
        similar, float(np.median(similar)), settings.topic_damping, settings.max_iterations, settings.seed
    )
    if points is chosen:
        topic = nearest(vectors, chosen[exemplars])
    else:  # t-SNE cannot place a new point, so an item goes where its nearest sampled item went
        topic = nearest(points, points[exemplars])[nearest(vectors, chosen)]
    topic[~placed] = -1
    return Topics(topic, points[exemplars].astype(np.float32), _names(items, topic, len(exemplars)))


def _tsne(vectors: Array, seed: int) -> Array:
    from sklearn.manifold import TSNE

    start = "pca" if vectors.shape[1] > 1 and np.ptp(vectors, axis=0).any() else "random"
    return TSNE(perplexity=min(30, (len(vectors) - 1) / 3), init=start, random_state=seed).fit_transform(vectors)


def _names(items: ItemTable, topic: Array, topics: int) -> list[str]:
    """The values that are both common in a topic and particular to it; failing those, its most played items."""
    rows = np.flatnonzero(topic >= 0)
    members = sparse.csr_array((items.plays[rows] + 0.01, (topic[rows], rows)), shape=(topics, len(items)))
    shares = sparse.csr_array(members @ items.metadata)
    shares.data *= np.sqrt(shares.data / shares.sum(0)[shares.indices])

    def value(row: int) -> str:
        column, text = items.values.row(row)
        return f"{column} {text}" if text.isdecimal() else text

    def title(row: int) -> str:
        return items.titles[row] or items.ids[row]

    names: list[str] = []
    for number in range(topics):
        weights, label = (shares[[number]], value) if shares[[number]].nnz else (members[[number]], title)
        best = weights.indices[np.argsort(-weights.data, kind="stable")[:NAME_PARTS]]
        name = ", ".join(label(int(row))[:60] for row in best) or "topic"
        names.append(f"{name} ({number + 1})" if name in names else name)
    return names
