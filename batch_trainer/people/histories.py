"""What the search for people reads: accounts' plays, and what is usual across all accounts."""

from typing import NamedTuple

import numpy as np

from whoplays.compiled import Array, kernel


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
    fame: tuple[Array, Array]  # float32, by group and by item: the share of accounts that play it, less one account


def background(histories: Histories, item_vectors: Array) -> Background:
    """Measure the whole history once, for every later call of `find_people` on a part of it."""
    plays = np.bincount(histories.item, minlength=len(item_vectors)) / max(len(histories.item), 1)
    group_fame, item_fame = (
        _fame(histories.account_starts, marks, int(marks.max(initial=0)) + 1)
        for marks in (histories.group, histories.item)
    )
    return Background(item_vectors, plays.astype(np.float32) @ item_vectors, (group_fame, item_fame))


@kernel
def _fame(account_starts: Array, marks: Array, count: int) -> Array:
    accounts = len(account_starts) - 1
    fame, last = np.zeros(count, np.float32), np.full(count, -1, np.int32)
    for account in range(accounts):
        for mark in marks[account_starts[account] : account_starts[account + 1]]:
            fame[mark] += 0 <= last[mark] < account
            last[mark] = account
    return fame / np.float32(max(accounts, 1))
