"""Learns the small network that ranks candidates, from lists whose later plays are known."""

import numpy as np
from scipy.special import expit

from whoplays.compiled import Array
from whoplays.engine.candidates import FEATURES, WIDTH
from whoplays.ragged import owners_of
from whoplays.snapshot.parts import Weights

HIDDEN, LISTS_A_STEP, STEPS, RATE, DECAY = 12, 48, 900, 0.02, 3e-4
FEWEST_LISTS = 200
PRIOR = np.array(list(FEATURES.values()), np.float32)


def untrained(weights: Weights) -> Weights:
    nothing = np.zeros(0, np.float32)
    return weights._replace(linear=PRIOR, hidden=nothing.reshape(0, WIDTH), bias=nothing, output=nothing)


def fit_ranker(weights: Weights, features: Array, hits: Array, starts: Array, seed: int) -> Weights:
    """Adam on the log-loss of whether each candidate was played. List n is rows `starts[n]` to `starts[n + 1]`.

    Every list must have a hit. Scores are compared within a list only, so each list has its own offset: the one
    at which it expects as many hits as it had.
    """
    if len(starts) - 1 < FEWEST_LISTS:
        return weights
    rng = np.random.default_rng(seed)
    hidden = rng.normal(0, 0.5, (HIDDEN, WIDTH)).astype(np.float32)
    start: list[Array] = [PRIOR, hidden, -hidden @ features.mean(0), np.zeros(HIDDEN, np.float32)]
    now, speed, size = [part.copy() for part in start], [0 * part for part in start], [0 * part for part in start]
    for step in range(1, STEPS + 1):
        first = rng.integers(len(starts) - LISTS_A_STEP)
        edges = starts[first : first + LISTS_A_STEP + 1]
        x, y, edges = features[edges[0] : edges[-1]], hits[edges[0] : edges[-1]], edges - edges[0]
        units = np.maximum(x @ now[1].T + now[2], 0)
        error = _error(x @ now[0] + units @ now[3], y, edges)
        back = (units > 0) * error[:, None] * now[3]
        for n, slope in enumerate((error @ x, back.T @ x, back.sum(0), error @ units)):
            slope += DECAY * (now[n] - start[n])
            speed[n], size[n] = 0.9 * speed[n] + 0.1 * slope, 0.99 * size[n] + 0.01 * slope**2
            now[n] -= RATE * (1 - step / STEPS) * speed[n] / (np.sqrt(size[n] / (1 - 0.99**step)) + 1e-8)
    return weights._replace(linear=now[0], hidden=now[1], bias=now[2], output=now[3])


def _error(scores: Array, hits: Array, edges: Array) -> Array:
    owner, wanted = owners_of(edges), np.add.reduceat(hits, edges[:-1])
    scores = scores - np.maximum.reduceat(scores, edges[:-1])[owner]
    for _ in range(4):
        chance = expit(scores)
        expected, slope = np.add.reduceat(chance, edges[:-1]), np.add.reduceat(chance * (1 - chance), edges[:-1])
        scores += np.clip((wanted - expected) / (slope + 1e-3), -2, 2)[owner]
    return ((expit(scores) - hits) / np.sqrt(wanted)[owner] / len(wanted)).astype(np.float32)
