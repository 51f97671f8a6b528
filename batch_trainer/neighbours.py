"""The hnswlib index of item vectors: an item's neighbours, and the items near a session vector."""

import tempfile
from pathlib import Path

import hnswlib
import numpy as np

from batch_trainer.items import ItemTable
from whoplays.compiled import Array
from whoplays.ragged import starts_from

MOST_INDEXED, FEWEST_INDEXED, NEIGHBOURS = 100_000, 1000, 6


class ItemIndex:
    """Holds the items that are played enough to have a vector of their own, which are those worth offering."""

    def __init__(self, items: ItemTable, vectors: Array, min_plays: int, seed: int) -> None:
        size = int(np.clip((items.plays >= min_plays).sum(), FEWEST_INDEXED, MOST_INDEXED))
        rows = np.argsort(-items.plays, kind="stable")[:size]
        self._rows, self._vectors = rows[vectors[rows].any(axis=1)], vectors
        self._index = hnswlib.Index("ip", vectors.shape[1])
        self._index.init_index(max(len(self._rows), 1), M=12, ef_construction=48, random_seed=seed)
        if len(self._rows):
            self._index.add_items(vectors[self._rows], self._rows, num_threads=1)  # more would make each run differ

    def near(self, vectors: Array, most: int) -> Array:
        """The rows of up to `most` items for each vector, nearest first."""
        most = min(most, len(self._rows))
        while most and len(vectors):
            try:
                return self._index.knn_query(vectors, most)[0].astype(np.int32)
            except RuntimeError:  # many equal vectors can leave fewer than that within reach
                most //= 2
        return np.zeros((len(vectors), 0), np.int32)

    def neighbours(self) -> tuple[Array, Array]:
        """Each item's range, and the neighbours. Items outside the index have none."""
        rows = np.sort(self._rows)
        near = self.near(self._vectors[rows], NEIGHBOURS + 1)
        others, lengths = near != rows[:, None], np.zeros(len(self._vectors), np.int64)
        lengths[rows] = others.sum(1)
        return starts_from(lengths), near[others]

    def to_bytes(self) -> Array:
        with tempfile.TemporaryDirectory() as folder:
            self._index.save_index(str(path := Path(folder, "index")))
            return np.fromfile(path, np.uint8)
