"""How each person plays, apart from what: their pace, their hours and their devices."""

from itertools import pairwise

import numpy as np

from batch_trainer.labels import Labels
from whoplays.compiled import Array, kernel
from whoplays.engine.evidence import ENTERING, HABIT_BLOCKS, WITHIN, habits_of, stamina_of
from whoplays.engine.state import MAX_RECENT
from whoplays.ragged import by_owner, changes

HABIT_SMOOTHING = 30.0  # plays that it takes to trust a habit
HABIT_PLAYS = 2000  # a play's weight in a habit falls by 1/e after this many more of the person's
GUEST_NOVELTY = np.array([0.7, 0.15, 0.15])  # a stranger's play: of a group new to the person, a new item, a known one
DEVICES = 6  # the account's most used, for which each person has a ratio
# Sessions that it may take to trust that a person differs from their account. The last means never.
SMOOTHINGS = (0.5, 2.0, 8.0, 32.0, 128.0, 1e6)
DOUBT = 3.0  # the log-likelihood that a finite smoothing must gain over the last


def habit_ratios(labels: Labels, item_group: Array) -> Array:
    """The log of how much likelier than a guest each person is to show each habit."""
    history, (plays, starts) = labels.history, by_owner(labels.row, labels.people + 1)
    plays = plays[: starts[-2]][::-1]  # newest first, as the engine's window is
    counts = np.zeros((labels.people, sum(HABIT_BLOCKS)), np.float32)
    columns = (
        history.item[plays],
        item_group[history.item[plays]],
        history.time[plays],
        labels.split[plays],
        labels.row[plays],
    )
    _count_habits(counts, *columns, *np.full((2, len(item_group)), len(plays), np.int32))
    ratios = []
    for first, end in pairwise(np.cumsum([0, *HABIT_BLOCKS])):
        block = counts[:, first:end]
        everyone = (block.sum(0) + 1) / (block.sum() + block.shape[1])
        theirs = (block + HABIT_SMOOTHING * everyone) / (block.sum(1, keepdims=True) + HABIT_SMOOTHING)
        ratios.append(np.log(theirs / (GUEST_NOVELTY if first in (ENTERING, WITHIN) else everyone)))
    return np.hstack(ratios).astype(np.float32)


@kernel
def _count_habits(
    counts: Array, item: Array, group: Array, time: Array, split: Array, row: Array, item_met: Array, group_met: Array
) -> None:
    """The columns run backwards, person by person. `item_met` is the play at which the person first met an item."""
    first = oldest = len(item) - 1  # of the session, and of the person
    for play in range(len(item) - 1, -1, -1):
        first, oldest = play if split[play] else first, oldest if row[play] == row[oldest] else play
        item_met[item[play]] = play if item_met[item[play]] > oldest else item_met[item[play]]
        group_met[group[play]] = play if group_met[group[play]] > oldest else group_met[group[play]]
        end, gap = min(first + 1, play + MAX_RECENT), time[play] - time[min(play + 1, first)]
        kind, step, pace, novelty = habits_of(item[play:end], group[play:end], gap)
        theirs = counts[row[play]]
        for column in range(len(theirs)):
            theirs[column] *= np.float32(1 - 1 / HABIT_PLAYS)
        theirs[step] += kind > 0
        theirs[pace] += kind > 0
        theirs[novelty + (group_met[group[play]] > first) + (item_met[item[play]] > first)] += 1
        theirs[stamina_of(first - play + 1) + (play == 0 or split[play - 1] > 0)] += 1


def hour_ratios(labels: Labels) -> Array:
    firsts = labels.session_starts[:-1]
    hours = _table(labels, labels.row[firsts], labels.history.time[firsts] // 3_600_000 % 24, 24)
    spread = 0.5 * hours + 0.25 * (np.roll(hours, 1, 1) + np.roll(hours, -1, 1))
    return _ratios(labels, hours, spread, 0.5)


def device_ratios(labels: Labels) -> tuple[Array, Array]:
    """The keys of each person's account's usual devices, and a ratio for each of those and then for any other."""
    history, firsts = labels.history, labels.session_starts[:-1]
    firsts = firsts[history.device[firsts] >= 0]
    if not len(firsts):
        return np.zeros((labels.people, 1), np.int64), np.ones((labels.people, 2), np.float32)
    used = history.account[firsts].astype(np.int64) << 32 | history.device[firsts]
    pairs, pair, uses = np.unique(used, return_inverse=True, return_counts=True)
    order = np.lexsort((-uses, pairs >> 32))
    place, rank = np.arange(len(pairs)), np.empty(len(pairs), np.int64)
    rank[order] = place - np.maximum.accumulate(np.where(changes(pairs >> 32), place, 0))
    keys, usual = np.zeros((len(history.account_ids), DEVICES), np.int64), rank < DEVICES
    keys[pairs[usual] >> 32, rank[usual]] = history.device_keys[pairs[usual] & 0xFFFFFFFF]
    counts = _table(labels, labels.row[firsts], np.minimum(rank, DEVICES)[pair], DEVICES + 1)
    ratios = _ratios(labels, counts, counts, 1.0)
    ratios[:, DEVICES] = np.where(labels.account_sum(counts[:, DEVICES]) > 0, ratios[:, DEVICES], 1)
    return keys[labels.account_of], ratios


def _table(labels: Labels, row: Array, column: Array, columns: int) -> Array:
    counts = np.bincount(row.astype(np.int64) * columns + column, minlength=(labels.people + 1) * columns)
    return counts.reshape(-1, columns)[:-1].astype(np.float32)


def _ratios(labels: Labels, counts: Array, spread: Array, own: float) -> Array:
    """Each person's share of sessions in each column over their account's.

    The shares are drawn towards the account's by the smoothing that best predicts each of its sessions from the
    others, so a personal phone says much and a shared TV nothing. `own` is what a session adds to its own column.
    """
    sessions = counts.sum(1, keepdims=True)
    usual = labels.account_sum(spread) + np.float32(0.05)
    usual /= usual.sum(1, keepdims=True)
    others, fits = np.maximum(spread - own, 0), []
    for smoothing in SMOOTHINGS:
        predicted = (others + smoothing * usual) / (np.maximum(sessions - 1, 0) + smoothing)
        fits.append(labels.account_sum((counts * np.log(predicted)).sum(1)))
    fits[-1] += DOUBT
    best = np.array(SMOOTHINGS, np.float32)[np.argmax(fits, axis=0)][:, None]
    return (spread / usual + best) / (sessions + best)
