"""When and on what each session was played, and how much that says about who played it in this account."""

from typing import NamedTuple

import numpy as np

from whoplays.compiled import Array

# A session fills one slot of each kind: a part of the account's life, a part of the day, a device.
ERAS, HOURS, DEVICES = 12, 8, 16
FIRST_HOUR, FIRST_DEVICE, SLOTS = ERAS, ERAS + HOURS, ERAS + HOURS + DEVICES
KIND_STARTS = np.array([0, FIRST_HOUR, FIRST_DEVICE])
DAY = 86_400_000
CLASH = 300_000  # milliseconds for which two sessions must run together
SIZE_POWER = 0.6  # a large cluster already has more votes, and must not swallow a small one by its size as well


class Circumstances(NamedTuple):
    slots: Array  # int64[sessions, 3]
    clash: Array  # int64[sessions]: the last play of an earlier session that was still running, or -1


def circumstances(time: Array, device: Array, session_starts: Array) -> Circumstances:
    firsts, lasts = session_starts[:-1], session_starts[1:] - 1
    slots, clash = np.full((len(firsts), 3), FIRST_DEVICE), np.full(len(firsts), -1)
    slots[:, 0] = np.arange(len(firsts)) * ERAS // len(firsts)
    slots[:, 1] = FIRST_HOUR + time[firsts] % DAY * HOURS // DAY
    if (device != device[0]).any():
        _, earliest, which, uses = np.unique(device[firsts], return_index=True, return_inverse=True, return_counts=True)
        # The least used devices share the last slot.
        slots[:, 2] += np.minimum(np.argsort(np.lexsort((earliest, -uses))), DEVICES - 1)[which]
        ends = time[lasts]
        running = np.maximum.accumulate(np.where(ends == np.maximum.accumulate(ends), lasts, 0))[:-1]
        clash[1:] = np.where(np.minimum(time[running], ends[1:]) - time[firsts[1:]] >= CLASH, running, -1)
    return Circumstances(slots, clash)


def priors(slots: Array, belongs: Array) -> Array:
    """The chance of each cluster for each session, from the slots of the other sessions.

    `belongs[session, cluster]` is the share of the session that the cluster has. A cluster's habits are shrunk towards
    the account's by as many sessions as the table of clusters against slots warrants: its chi-square has expectation
    freedom * (1 + (sessions per cluster - 1) / (1 + shrinkage)). So a TV that everyone uses alike counts for nothing.
    """
    sessions, clusters = belongs.shape
    filled = np.zeros((sessions, SLOTS), np.float32)
    np.put_along_axis(filled, slots, 1, axis=1)
    table, size, usual = filled.T @ belongs, belongs.sum(0) + 1e-3, filled.sum(0)[:, None] / sessions
    expected = usual * size + 1e-9
    chi_square = np.add.reduceat(((table - expected) ** 2 / expected).sum(1), KIND_STARTS)
    freedom = (np.add.reduceat(np.sign(usual[:, 0]), KIND_STARTS) - 1) * (clusters - 1)
    excess = np.maximum((chi_square - np.sqrt(2 * freedom)) / np.maximum(freedom, 1) - 1, 1e-6)
    shrinkage = np.maximum(sessions / clusters / excess - 1, 1)[:, None]
    own = belongs[:, None]
    habit = (np.maximum(table[slots] - own, 0) / usual[slots] + shrinkage) / (size - own + shrinkage)
    chance = size**SIZE_POWER * habit.prod(axis=1)
    return chance / chance.sum(axis=1, keepdims=True)
