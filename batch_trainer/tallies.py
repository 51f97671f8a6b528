"""Counts who played each item and group of an account, in the form that the engine looks them up."""

import numpy as np

from batch_trainer.labels import Labels
from whoplays.compiled import Array, kernel
from whoplays.ragged import by_owner
from whoplays.snapshot.parts import LATEST_PLAYS, RECENT_PLAYS, TALLY, Tallies, home_slot


def count_tallies(labels: Labels, item_group: Array) -> tuple[Array, Tallies]:
    """Each account's range, and the tallies. Guests' plays are in none."""
    history, order = labels.history, np.flatnonzero(labels.person >= 0).astype(np.int32)
    sorts = ((labels.person, 128), (history.item, len(item_group)), (history.account, len(history.account_ids)))
    for column, values in sorts:
        places, starts = by_owner(column[order], values)
        order = order[places]
    arguments = (order, starts, history.account_starts, history.item, labels.person.astype(np.int32), item_group)
    rows = np.zeros(2 * len(order), TALLY)  # the pages of the rows that are not needed are never touched
    tally_starts = _count(rows, *arguments)
    rows = rows[: tally_starts[-1]]
    slots = np.full(2 * len(rows), -1, np.int32)
    _fill_slots(rows, tally_starts, slots)
    return tally_starts, Tallies(rows, slots, order)


@kernel
def _count(
    rows: Array, order: Array, starts: Array, play_starts: Array, item: Array, person: Array, group: Array
) -> Array:
    tally_starts, theirs, end = np.zeros(len(starts), np.int64), np.empty(128, np.int64), 0
    for account in range(len(starts) - 1):
        first = end
        for at in range(starts[account], starts[account + 1]):
            play = order[at]
            if end == first or rows[end - 1]["key"] != item[play] or rows[end - 1]["person"] != person[play]:
                rows[end]["key"], rows[end]["person"], rows[end]["first"] = item[play], person[play], at
                end += 1
            age, tally = play_starts[account + 1] - 1 - play, rows[end - 1]
            tally["plays"] += 1
            tally["recent"] += np.exp(-min(age / RECENT_PLAYS, 30))
            tally["latest"] += np.exp(-min(age / LATEST_PLAYS, 30))

        items_end, group_first, group_rows = end, first, end
        for at in range(first, items_end):
            tally = rows[at]
            if group[tally["key"]] != group[rows[group_first]["key"]]:
                group_first, group_rows = at, end
            whose = theirs[tally["person"]]
            if not (group_rows <= whose < end and rows[whose]["person"] == tally["person"]):
                whose = theirs[tally["person"]] = end
                rows[end]["key"], rows[end]["person"] = len(group) + group[tally["key"]], tally["person"]
                rows[end]["first"] = group_first
                end += 1
            rows[whose]["plays"] += tally["plays"]
            rows[whose]["recent"] += tally["recent"]
            rows[whose]["latest"] += tally["latest"]
        tally_starts[account + 1] = end
    return tally_starts


@kernel
def _fill_slots(rows: Array, starts: Array, slots: Array) -> None:
    for account in range(len(starts) - 1):
        first, end = starts[account], starts[account + 1]
        for at in range(first, end):
            if at == first or rows[at]["key"] != rows[at - 1]["key"]:
                slot = home_slot(rows[at]["key"], first, end)
                while slots[slot] >= 0:
                    slot = slot + 1 if slot + 1 < 2 * end else 2 * first
                slots[slot] = at
