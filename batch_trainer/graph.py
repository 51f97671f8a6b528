"""SHE-UI's graph of items and metadata, and the degree-normalised walks over it."""

import numpy as np
from scipy import sparse

from whoplays.compiled import Array, inner, kernel
from whoplays.keys import combine


def build_graph(item: Array, session: Array, metadata: sparse.csr_array, node: Array) -> sparse.csr_array:
    """The undirected, unweighted graph whose nodes are the items and then the metadata values.

    It links items that follow each other in a session, items to their values, and values that share an item.
    `node` gives each item's node: its own, a value that stands in for it, or -1 to leave it out.
    """
    items, nodes = len(node), sum(metadata.shape)
    played = node[item] >= 0
    visited, session = node[item[played]], session[played]
    follows = session[1:] == session[:-1]
    pairs = (np.ones(follows.sum(), bool), (visited[:-1][follows], visited[1:][follows]))
    sequence = sparse.csr_array(pairs, shape=(nodes, nodes))
    own = sparse.csr_array(metadata.multiply((node == np.arange(items))[:, None]), dtype=bool)
    present = sparse.csr_array(metadata[node >= 0], dtype=bool)
    graph = sequence + sparse.block_array([[None, own], [own.T, present.T @ present]], format="csr")
    graph = (graph + graph.T) > sparse.eye_array(nodes, dtype=bool, format="csr")
    graph.sort_indices()
    return graph


def walk(graph: sparse.csr_array, walks: int, length: int, seed: int, normalised: bool = True) -> Array:
    """`walks` walks of `length` steps from every node that has an edge, in a random order.

    A step goes to neighbour q with probability proportional to 1 / degree(q), or evenly if not `normalised`.
    """
    degree = np.diff(graph.indptr)
    weights = 1 / degree[graph.indices] if normalised else np.ones(graph.nnz)
    sources = np.tile(np.flatnonzero(degree).astype(np.int32), walks)
    np.random.default_rng(seed).shuffle(sources)
    paths = np.empty((len(sources), length + 1), np.int32)
    paths[:, 0] = sources
    starts, neighbours = graph.indptr.astype(np.int64), graph.indices.astype(np.int32, copy=False)
    _extend(paths, starts, neighbours, np.concatenate(([0.0], np.cumsum(weights))), seed)
    return paths


@inner
def uniform(seed: int, draw: int) -> float:
    """The `draw`-th number in [0, 1) of the stream `seed`."""
    return (combine(seed + 1, draw) & 0xFFFFFFFFFFFF) / 0x1000000000000


@kernel
def _extend(paths: Array, starts: Array, neighbours: Array, cumulative: Array, seed: int) -> None:
    # Step by step over all the walks, so that the cache misses of different walks overlap.
    for step in range(1, paths.shape[1]):
        for path in range(len(paths)):
            low, high = starts[paths[path, step - 1]], starts[paths[path, step - 1] + 1]
            target = cumulative[low] + (cumulative[high] - cumulative[low]) * uniform(
                seed, path * paths.shape[1] + step
            )
            while high - low > 1:
                middle = (low + high) >> 1
                if cumulative[middle] <= target:
                    low = middle
                else:
                    high = middle
            paths[path, step] = neighbours[low]
