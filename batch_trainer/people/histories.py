"""What the search for people reads: accounts' plays, and what is usual across all accounts."""

from typing import NamedTuple

import numpy as np

from whoplays.compiled import Array


class Histories(NamedTuple):
    """The plays of many accounts, ordered by account, then session, then time."""

    account_starts: Array  # int64[accounts + 1]
    item: Array  # int32: a row of the item vectors
    group: Array  # int32: the item's artist or category; an item with none has a group of its own
    time: Array  # int64: epoch milliseconds
    session: Array  # int32: timeout sessions, one for each device, rising
    device: Array  # int32: -1 when absent


class Background(NamedTuple):
    """Statistics of the whole history."""

    item_vectors: Array  # float32[items, dimensions], of unit length
    mean_vector: Array  # float32[dimensions]: of all plays


def background(histories: Histories, item_vectors: Array) -> Background:
    """Measure the whole history once, for every later call of `find_people` on a part of it."""
    plays = np.bincount(histories.item, minlength=len(item_vectors)) / max(len(histories.item), 1)
    return Background(item_vectors, plays.astype(np.float32) @ item_vectors)
