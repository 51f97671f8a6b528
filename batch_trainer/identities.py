"""Stable ids: a person keeps theirs across retrains, and a retired id is never given out again."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from batch_trainer.labels import Labels
from whoplays.compiled import Array, kernel
from whoplays.keys import keys_of
from whoplays.ragged import owners_of, places_of, starts_from, starts_of
from whoplays.snapshot import Snapshot
from whoplays.snapshot.parts import Former, Items
from whoplays.texts import Texts

# Cosines between an old and a new person, of their very plays and of their counts of groups.
SAME_PLAYS, SAME_GROUPS = 0.1, 0.3
FEW_PLAYS = 50  # too few to show that an account's only person is someone else now
PAIRS = 20_000  # compared at a time


def give_ids(
    labels: Labels, items: Items, previous: Snapshot | None, kept: Sequence[Snapshot]
) -> tuple[Array, Array, Former]:
    """Each person's id, each account's next id, and the next ids of accounts that are no longer in the history.

    People are matched to those of `previous`. No id that it or any of `kept` gave out goes to anyone else.
    """
    keys = keys_of(Texts.of(labels.history.account_ids))
    known = [Former(keys, np.ones(len(keys), np.int32))]
    for snapshot in [*kept, *([previous] if previous else [])]:
        known += [snapshot.former, Former(snapshot.accounts.lookup.keys, snapshot.accounts.next_person)]
    every_key, row = np.unique(np.concatenate([part.keys for part in known]), return_inverse=True)
    next_ids = np.ones(len(every_key), np.int32)
    np.maximum.at(next_ids, row, np.concatenate([part.next_person for part in known]))
    gone = ~np.isin(every_key, keys)
    next_person = next_ids[row[: len(keys)]]

    ids = _inherited(labels, keys, items, previous) if previous else np.zeros(labels.people, np.int32)
    newcomers = labels.account_of[ids == 0]
    starts = starts_of(newcomers, len(keys))
    ids[ids == 0] = next_person[newcomers] + places_of(starts)
    return ids, (next_person + np.diff(starts)).astype(np.int32), Former(every_key[gone], next_ids[gone])


def _inherited(labels: Labels, account_keys: Array, items: Items, previous: Snapshot) -> Array:
    """The id of the previous person whom each person continues, or 0."""
    history, past, olds = labels.history, previous.past, len(previous.people.rows)
    old_starts, old_account = previous.accounts.people_starts, owners_of(previous.accounts.play_starts)
    old_row = np.where(past.person >= 0, old_starts.astype(np.int32)[old_account] + past.person, np.int32(olds))

    before = previous.accounts.lookup.rows(Texts.of(history.account_ids))[labels.account_of]
    rivals = np.where(before >= 0, np.diff(old_starts)[before], 0)
    pair_starts = starts_from(rivals)
    new = owners_of(pair_starts)
    old = old_starts[before[new]] + places_of(pair_starts)
    if not len(new):
        return np.zeros(labels.people, np.int32)

    old_plays = _play_keys(previous.accounts.lookup.keys[old_account], previous.items.lookup.keys[past.item], past.time)
    order = np.argsort(old_plays)
    old_plays, twin_row = old_plays[order], old_row[order]
    new_plays = _play_keys(account_keys[history.account], items.lookup.keys[history.item], history.time)
    order = np.argsort(new_plays)  # searching in order spares a cache miss at every step
    new_plays = new_plays[order]
    twin = np.minimum(np.searchsorted(old_plays, new_plays), len(old_plays) - 1)
    same = old_plays[twin] == new_plays
    overlap = _counts(labels.row[order[same]], twin_row[twin[same]], (labels.people + 1, olds + 1))[new, old]
    del order, old_plays, new_plays, twin
    new_sizes, old_sizes = labels.count()[new], np.bincount(old_row, minlength=olds + 1)[old]
    by_plays = overlap / np.sqrt(np.maximum(new_sizes * old_sizes, 1))

    # The two histories need not overlap at all.
    now = items.lookup.rows(previous.names.items)[past.item]
    groups = len(items.group_plays)
    old_groups = _counts(old_row[now >= 0], items.group[now[now >= 0]], (olds + 1, groups)).sqrt()
    new_groups = _counts(labels.row, items.group[history.item], (labels.people + 1, groups)).sqrt()
    dots = [
        (new_groups[new[at : at + PAIRS]] * old_groups[old[at : at + PAIRS]]).sum(1) for at in range(0, len(new), PAIRS)
    ]
    by_groups = np.concatenate(dots) / np.sqrt(np.maximum(new_sizes * old_sizes, 1))

    alone = (rivals[new] == 1) & (np.diff(labels.people_starts)[labels.account_of[new]] == 1)
    fits = (
        (by_plays > SAME_PLAYS) | (by_groups > SAME_GROUPS) | (alone & (np.minimum(new_sizes, old_sizes) < FEW_PLAYS))
    )
    best = np.flatnonzero(fits)[np.lexsort((-by_groups[fits], -overlap[fits]))]
    ids = np.zeros(labels.people, np.int32)
    _pair_off(new[best], old[best], previous.people.rows["id"].copy(), ids)
    return ids


def _play_keys(account: Array, item: Array, time: Array) -> Array:
    return account * 31 + item * 0x5851F42D4C957F2D + time


def _counts(rows: Array, columns: Array, shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows), np.float32), (rows, columns)), shape=shape)


@kernel
def _pair_off(new: Array, old: Array, free_ids: Array, ids: Array) -> None:
    for pair in range(len(new)):
        if ids[new[pair]] == 0:
            ids[new[pair]], free_ids[old[pair]] = free_ids[old[pair]], 0
