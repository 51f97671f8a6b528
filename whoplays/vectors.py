"""Session vectors, which the trainer and the engine must compute alike."""

import numpy as np

from whoplays.compiled import Array, inner, kernel
from whoplays.texts import frozen


def normalise(vectors: Array) -> Array:
    """Scale the rows to length 1, in place. A zero row stays zero."""
    vectors /= np.maximum(np.sqrt(np.einsum("ij,ij->i", vectors, vectors)), 1e-20)[:, None]
    return vectors


@inner
def embed(vectors: Array, items: Array, out: Array) -> None:
    """SHE-UI's session vector, `sum(sqrt(n_i) * v_i) / sum(sqrt(n_i))`, where item i was played n_i times.

    Equal items must be adjacent in `items`. Negative rows, which are unknown items, and zero vectors are passed over.
    """
    for k in range(len(out)):
        out[k] = 0
    total, plays = np.float32(1e-20), 0
    for at in range(len(items)):
        plays += 1
        if at + 1 == len(items) or items[at + 1] != items[at]:
            if items[at] >= 0 and vectors[items[at]].any():
                weight, vector = np.sqrt(np.float32(plays)), vectors[items[at]]
                total += weight
                for k in range(len(out)):
                    out[k] += weight * vector[k]
            plays = 0
    for k in range(len(out)):
        out[k] /= total


def session_vectors(vectors: Array, items: Array, starts: Array) -> Array:
    """The vector of each session, where session s is `items[starts[s] : starts[s + 1]]`."""
    session = np.repeat(np.arange(len(starts) - 1, dtype=np.int64), np.diff(starts))
    together = np.sort(session << 32 | items[starts[0] : starts[-1]].astype(np.uint32)).astype(np.int32)
    out = np.empty((len(starts) - 1, vectors.shape[1]), np.float32)
    _embed_all(frozen(vectors), together, starts - starts[0], out)
    return out


@kernel
def _embed_all(vectors: Array, items: Array, starts: Array, out: Array) -> None:
    for session in range(len(out)):
        embed(vectors, items[starts[session] : starts[session + 1]], out[session])


@inner
def dot(first: Array, second: Array) -> float:
    total = np.float32(0)
    for k in range(len(first)):
        total += first[k] * second[k]
    return total  # type: ignore[return-value]


@inner
def squared_distance(first: Array, second: Array) -> float:
    total = np.float32(0)
    for k in range(len(first)):
        total += (first[k] - second[k]) * (first[k] - second[k])
    return total  # type: ignore[return-value]
