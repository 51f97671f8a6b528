"""A unit vector for every item, learned from the graph."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from batch_trainer.graph import build_graph, walk
from batch_trainer.history import History
from batch_trainer.items import ItemTable
from batch_trainer.settings import TrainSettings
from batch_trainer.skipgram import skipgram
from whoplays.compiled import Array
from whoplays.ragged import runs_of
from whoplays.vectors import normalise, session_vectors

CHUNK = 100_000  # items whose vectors are copied at a time


def item_vectors(
    history: History, items: ItemTable, settings: TrainSettings, report: Callable[[float], None] = lambda _: None
) -> Array:
    """Items outside the graph take the vectors of their metadata, or failing that of their sessions, or zero."""
    paper = settings.method == "paper"
    graph = build_graph(history.item, history.session, items.metadata, _nodes(items, settings.min_plays, paper))
    # Normalised walks linger on rare nodes. Even walks place artists better.
    paths, nodes = walk(graph, settings.walks, settings.walk_length, settings.seed, paper), graph.shape[0]
    del graph
    vectors = skipgram(paths, nodes, settings, report)
    del paths
    learned = _placed(vectors)
    # Skip-gram's vectors share one strong direction, which would make all sessions look alike.
    np.subtract(vectors, vectors.sum(0, np.float64) / max(learned.sum(), 1), out=vectors, where=learned[:, None])
    vectors, values = np.split(normalise(vectors), [len(items)])

    values /= np.sqrt(items.metadata.sum(0))[:, None]  # a value that many items share, such as a year, says little
    for start in range(0, len(items), CHUNK):
        rows = start + np.flatnonzero(~learned[: len(items)][start : start + CHUNK])
        vectors[rows] = normalise(items.metadata[rows] @ values)
    if not paper:
        _place_by_sessions(vectors, history)
    return vectors


def _nodes(items: ItemTable, min_plays: int, paper: bool) -> Array:
    """Each item's node. The paper drops rare items; by default they count towards their group."""
    own, value = np.arange(len(items), dtype=np.int32), items.group_value[items.group]
    frequent = items.plays >= min_plays
    if frequent.sum() < 2:
        frequent = items.plays > 0
    if paper:
        return np.where(frequent, own, -1)
    stand_in = np.where(value >= 0, len(items) + value, np.where(items.plays > 1, own, -1))
    return np.where(frequent, own, np.where(items.plays > 0, stand_in, -1))


def _place_by_sessions(vectors: Array, history: History) -> None:
    blank = ~_placed(vectors)[history.item]
    if blank.any():
        near = history.where(np.isin(history.session, history.session[blank]))
        around = session_vectors(vectors, near.item, runs_of(near.session))
        blank = ~_placed(vectors)[near.item]
        rows, local = np.unique(near.item[blank], return_inverse=True)
        plays = (np.ones(len(local), np.float32), (local, near.session[blank]))
        vectors[rows] = normalise(sparse.csr_array(plays, shape=(len(rows), len(around))) @ around)


def _placed(vectors: Array) -> Array:
    return np.asarray(vectors.any(axis=1))
