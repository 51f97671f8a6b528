"""How each session was played, whatever was played in it: some people skip, some repeat, some listen for hours."""

import numpy as np

from whoplays.compiled import Array
from whoplays.engine.evidence import PACE_EDGES

# A session has three histograms: of the gaps between its plays; of whether each play changes the group, and has a
# group and an item that other sessions have; and of the octave of its length.
KINDS = np.array([len(PACE_EDGES) + 1, 8, 8])
KIND_STARTS = np.cumsum(KINDS) - KINDS
STRENGTH = np.repeat(np.array([0.5, 0.5, 0.7], np.float32), KINDS)  # below naive Bayes
SHRINKAGE = np.repeat(np.array([15, 15, 6], np.float32), KINDS)  # towards the whole account's histogram
MOST_EVIDENCE = 1.5  # log odds; one person has several manners, which must not outweigh what they play


def manners(time: Array, session: Array, moves: Array, linked: Array) -> Array:
    """float32[sessions, columns]. A session's plays go together, so n of them count as the root of n."""
    lengths = np.bincount(session)
    pace = np.searchsorted(PACE_EDGES, np.diff(time, prepend=time[0]))
    novelty = KIND_STARTS[1] + moves + 2 * linked[:, 0] + 4 * linked[:, 1]
    cells = np.concatenate([pace, novelty]) + np.tile(session, 2) * KINDS.sum()
    counts = np.bincount(cells, minlength=len(lengths) * KINDS.sum()).reshape(len(lengths), -1)
    found = (counts / np.sqrt(lengths)[:, None]).astype(np.float32)
    found[np.arange(len(lengths)), KIND_STARTS[2] + np.minimum(np.log2(lengths).astype(int), KINDS[2] - 1)] = 1
    return found


def resemblance(manners: Array, belongs: Array) -> Array:
    """The log-likelihood of each session's manners under each cluster's, taken without the session itself."""
    usual = manners.sum(axis=0) + np.float32(1e-3)
    usual /= np.repeat(np.add.reduceat(usual, KIND_STARTS), KINDS)
    counts = np.maximum(belongs.T @ manners - belongs[:, :, None] * manners[:, None], 0) + SHRINKAGE * usual
    weights = STRENGTH * manners
    totals = np.add.reduceat(counts, KIND_STARTS, axis=2)
    fit = np.matvec(np.log(counts), weights) - np.matvec(np.log(totals), np.add.reduceat(weights, KIND_STARTS, axis=1))
    return np.maximum(fit - fit.max(axis=1, keepdims=True), -MOST_EVIDENCE)
