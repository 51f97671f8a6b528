"""How alike items are, for finding change points: by who plays them, by what is played beside them, by content."""

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from whoplays.change_points import Likeness, Streams
from whoplays.compiled import Array
from whoplays.ragged import owners_of
from whoplays.vectors import normalise

DIMENSIONS = 48
DOUBT = 10  # added to every total, so that a rare item's few pairs do not dominate
NEAR, FAR = (1,), (4, 6, 9, 13, 20)  # distances in a stream


def find_likeness(streams: Streams, group: Array, content: Array | None, seed: int) -> Likeness:
    """An item that the streams lack has zero vectors in the views of items, but shares those of its group."""
    items, groups = len(group), int(group.max()) + 1
    by_group = streams._replace(item=group[streams.item])
    views = [
        _by_neighbours(streams, items, NEAR, seed),
        _by_neighbours(streams, items, FAR, seed),
        _by_readers(streams, items, seed),
        _by_neighbours(by_group, groups, FAR, seed)[group],
        _by_readers(by_group, groups, seed)[group],
    ]
    if content is not None:
        views.append(_by_content(content, seed))
    item_plays, group_plays = np.bincount(streams.item, minlength=items), np.bincount(by_group.item, minlength=groups)
    rarity = -np.log((np.column_stack([item_plays, group_plays[group]]) + 1) / (len(streams.item) + 1))
    return Likeness(np.stack(views, 1), group.astype(np.int32), rarity.astype(np.float32))


def _by_neighbours(streams: Streams, size: int, distances: tuple[int, ...], seed: int) -> Array:
    """Factors of how much more often than by chance two items come at those distances."""
    owner, item = owners_of(streams.starts), streams.item
    pairs = np.hstack([np.array([item[:-d], item[d:]])[:, owner[:-d] == owner[d:]] for d in distances])
    counts = sparse.csr_array((np.ones(pairs.shape[1], np.float32), tuple(pairs)), shape=(size, size))
    counts = (counts + counts.T).tocoo()
    totals = counts.sum(0)
    by_chance = (totals[counts.row] + DOUBT) * (totals[counts.col] + DOUBT) / max(totals.sum(), 1)
    counts.data = np.log1p(counts.data / by_chance) * np.log1p(counts.data)
    return _factors(counts.tocsr(), seed)


def _by_readers(streams: Streams, size: int, seed: int) -> Array:
    plays = (np.ones(len(streams.item), np.float32), (streams.item, owners_of(streams.starts)))
    counts = sparse.csr_array(plays, shape=(size, len(streams.lengths))).sqrt()
    scaled = counts * (counts.sum(1)[:, None] + DOUBT) ** -0.5 * (counts.sum(0) + DOUBT) ** -0.5
    return _factors(sparse.csr_array(scaled), seed)


def _factors(matrix: sparse.csr_array, seed: int) -> Array:
    """Unit rows, without the first factor, which is popularity."""
    vectors, used = np.zeros((matrix.shape[0], DIMENSIONS), np.float32), np.flatnonzero(np.diff(matrix.indptr))
    matrix = matrix[used][:, np.unique(matrix.indices)]
    if min(matrix.shape) > 1:
        rank = min(DIMENSIONS + 1, *matrix.shape)
        left, strengths, _ = randomized_svd(matrix, rank, n_iter=3, random_state=seed)
        vectors[used, : rank - 1] = (left * strengths)[:, 1:]
    return normalise(vectors)


def _by_content(content: Array, seed: int) -> Array:
    """Random Fourier features, whose dot products fall with distance whether or not the vectors are unit ones."""
    known = np.isfinite(content).all(1)
    spread = np.sqrt(content[known].var(0).sum()) + 1e-12
    angles = content @ np.random.default_rng(seed).normal(0, 2 / spread, (content.shape[1], DIMENSIONS // 2))
    return normalise(np.nan_to_num(np.hstack([np.cos(angles), np.sin(angles)])).astype(np.float32))
