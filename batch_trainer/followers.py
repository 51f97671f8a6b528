"""The items that everyone plays soon after each item."""

import numpy as np

from batch_trainer.history import History
from whoplays.compiled import Array, kernel
from whoplays.ragged import by_owner

AHEAD, KEPT, MOST_PLAYS = 6, 10, 2000
SMOOTHING = 3.0  # plays of an item that it takes to trust what followed it


def find_followers(history: History, items: int) -> tuple[Array, Array, Array]:
    """Each item's range, its followers, and the share of its plays after which each came, nearer ones counting more."""
    return _followers(history.item, history.session, history.account, *by_owner(history.item, items))


@kernel
def _followers(
    item: Array, session: Array, account: Array, order: Array, play_starts: Array
) -> tuple[Array, Array, Array]:
    items = len(play_starts) - 1
    room = min(items * KEPT, len(item) * AHEAD)
    starts, followers, shares = np.empty(items + 1, np.int64), np.empty(room, np.int32), np.empty(room, np.float32)
    weight, touched = np.zeros(items, np.float32), np.empty(MOST_PLAYS * AHEAD + 1, np.int32)
    end = 0
    for source in range(items):
        starts[source], count, total, run, last = end, 0, SMOOTHING, 0, -1
        stride = (play_starts[source + 1] - play_starts[source]) // MOST_PLAYS + 1
        for at in range(play_starts[source], play_starts[source + 1], stride):
            play = order[at]
            run, last = run + 1 if account[play] == last else 1, account[play]
            vote = 1 / np.sqrt(run)  # one account's habit is not everyone's
            total += vote
            for ahead in range(1, min(AHEAD + 1, len(item) - play)):
                if session[play + ahead] == session[play]:
                    target = item[play + ahead]
                    touched[count] = target
                    count += weight[target] == 0
                    weight[target] += vote / (0.7 + 0.3 * ahead)
        for _ in range(min(count, KEPT)):
            best = touched[0]
            for target in touched[:count]:
                if weight[target] > weight[best]:
                    best = target
            followers[end], shares[end], weight[best] = best, weight[best] / total, 0
            end += 1
        for target in touched[:count]:
            weight[target] = 0
    starts[items] = end
    return starts, followers[:end], shares[:end]
