"""Rows of uneven length, kept as one flat array and the start of each row."""

import numpy as np

from whoplays.compiled import Array, brief


def starts_of(owners: Array, rows: int) -> Array:
    """The starts of `rows` rows, given the row of each value."""
    return starts_from(np.bincount(owners, minlength=rows))


def starts_from(lengths: Array) -> Array:
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


def owners_of(starts: Array) -> Array:
    """The row of each value."""
    return np.repeat(np.arange(len(starts) - 1, dtype=np.int32), np.diff(starts))


def places_of(starts: Array) -> Array:
    """The place of each value in its row."""
    return np.arange(starts[-1], dtype=np.int32) - np.repeat(starts[:-1].astype(np.int32), np.diff(starts))


def changes(*columns: Array) -> Array:
    """True for the first value, and wherever any column differs from the value before."""
    changed = np.zeros(len(columns[0]), bool)
    changed[:1] = True
    for column in columns:
        changed[1:] |= column[1:] != column[:-1]
    return changed


def runs_of(*columns: Array) -> Array:
    """The starts of the runs in which no column changes."""
    return np.append(np.flatnonzero(changes(*columns)), len(columns[0]))


def by_owner(owners: Array, rows: int) -> tuple[Array, Array]:
    """The order that gathers each row's values, keeping their own order, and the rows' starts in it."""
    starts = starts_of(owners, rows)
    return _gather(owners.astype(np.int32), starts.copy()), starts


@brief
def _gather(owners: Array, ends: Array) -> Array:
    order = np.empty(len(owners), np.int32)
    for at in range(len(owners)):
        order[ends[owners[at]]] = at
        ends[owners[at]] += 1
    return order
