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
    group_reach: Array  # float32[groups]: the share of other accounts that play a group, seen from one that does


def background(histories: Histories, item_vectors: Array, item_group: Array) -> Background:
    """Measure the whole history once, for every later call of `find_people` on a part of it."""
    accounts, groups = len(histories.account_starts) - 1, int(item_group.max(initial=0)) + 1
    account = np.repeat(np.arange(accounts), np.diff(histories.account_starts))
    players = np.bincount(np.unique(account * groups + histories.group) % groups, minlength=groups)
    plays = np.bincount(histories.item, minlength=len(item_vectors)).astype(np.float32)
    return Background(
        item_vectors=item_vectors,
        mean_vector=plays @ item_vectors / np.float32(max(len(histories.item), 1)),
        group_reach=(np.maximum(players - 1, 0) / max(accounts, 1)).astype(np.float32),
    )
