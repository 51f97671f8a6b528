"""One account, made ready for the search: its sessions cut into pieces, and the links between its sessions.

A *mark* is something that a play can share with another: its group or its item.
A *mention* is a mark in one session, however often it is repeated there. Mentions are ordered by mark and then
by time, and each is linked to the nearest few of the same mark. So a link never joins a session to itself, the
work is linear, and a much played group speaks for whoever played it at about that time.
"""

from typing import NamedTuple

import numpy as np

from batch_trainer.people.circumstances import Circumstances, circumstances
from batch_trainer.people.histories import Background, Histories
from batch_trainer.people.manners import manners
from whoplays.compiled import Array, kernel
from whoplays.ragged import changes, owners_of, runs_of

PIECE = 10  # plays; short, so that a handover cannot tie two people together
REACH = 8  # mentions linked on each side
MARKS = 2  # group and item


class Links(NamedTuple):
    mention: Array  # int32[plays, MARKS]; -1 where no other session has the mark
    play: Array  # int32[mentions]: the first of a mention's plays
    repeats: Array  # int32[mentions]: how many plays it has
    first: Array  # int32[mentions]: it is linked to the mentions from `first` up to `end`, but for itself
    end: Array
    fame: Array  # float32[mentions]: the share of other accounts that have its mark


class Account(NamedTuple):
    session: Array  # int32[plays], from 0
    session_starts: Array
    piece_starts: Array
    weight: Array  # float64[plays]: one over the length of the play's session, so that sums count sessions
    moves: Array  # bool[plays]: whether it opens a session or changes the group
    vectors: Array  # float32[pieces, dimensions]: the mean item vector, less the whole history's
    directions: tuple[Array, Array]  # of each piece from the account's mean, of unit length; and each session's sum
    links: Links
    kind_starts: Array  # of the mentions of groups and of items
    circumstances: Circumstances
    manners: Array


def prepare(histories: Histories, index: int, background: Background) -> Account:
    plays = slice(*histories.account_starts[index : index + 2])
    item, group = histories.item[plays], histories.group[plays]
    session_starts = runs_of(histories.session[plays])
    session = owners_of(session_starts)
    length, nth = np.diff(session_starts)[session], np.arange(len(item)) - session_starts[session]
    piece_starts = runs_of(session, nth * -(-length // PIECE) // length)
    marks = np.array([group, item])
    vectors = _piece_vectors(piece_starts, background.item_vectors, item, background.mean_vector)
    directions = centred(vectors)
    mention, play, repeats, first, end = _link(marks, np.argsort(marks, kind="stable"), session)
    kind_starts, moves = np.array([0, mention[:, 0].max() + 1, len(play)]), changes(session, group)
    mentioned = zip(background.fame, marks, np.split(play, kind_starts[1:-1]))
    links = Links(mention, play, repeats, first, end, np.concatenate([fame[mark[at]] for fame, mark, at in mentioned]))
    return Account(
        session,
        session_starts,
        piece_starts,
        1 / length,
        moves,
        vectors,
        (directions, np.add.reduceat(directions, np.searchsorted(piece_starts, session_starts[:-1]))),
        links,
        kind_starts,
        circumstances(histories.time[plays], histories.device[plays], session_starts),
        manners(histories.time[plays], session, moves, mention >= 0),
    )


def centred(vectors: Array) -> Array:
    """Each vector's direction from their mean."""
    vectors = vectors - vectors.mean(axis=0)
    return vectors / np.sqrt(np.vecdot(vectors, vectors) + 1e-9)[:, None]


@kernel
def _piece_vectors(starts: Array, item_vectors: Array, item: Array, mean: Array) -> Array:
    vectors = np.zeros((len(starts) - 1, len(mean)), np.float32)
    for piece in range(len(vectors)):
        share = np.float32(1 / (starts[piece + 1] - starts[piece]))
        for play in range(starts[piece], starts[piece + 1]):
            for axis in range(len(mean)):
                vectors[piece, axis] += share * (item_vectors[item[play], axis] - mean[axis])
    return vectors


@kernel
def _link(marks: Array, order: Array, session: Array) -> tuple[Array, Array, Array, Array, Array]:
    plays = len(session)
    mention = np.empty((plays, MARKS), np.int32)
    first_play, repeats = np.empty(marks.size, np.int32), np.empty(marks.size, np.int32)
    first, end = np.empty(marks.size, np.int32), np.empty(marks.size, np.int32)
    count = 0
    for kind in range(MARKS):
        start = 0
        for stop in range(1, plays + 1):
            mark = marks[kind, order[kind, start]]
            if stop < plays and marks[kind, order[kind, stop]] == mark:
                continue
            linked = session[order[kind, start]] != session[order[kind, stop - 1]]
            earliest = count
            for at in range(start, stop):
                play = order[kind, at]
                mention[play, kind] = -1
                if linked:
                    if at == start or session[play] != session[order[kind, at - 1]]:
                        first_play[count], repeats[count] = play, 0
                        count += 1
                    mention[play, kind] = count - 1
                    repeats[count - 1] += 1
            for one in range(earliest, count):
                first[one], end[one] = max(earliest, one - REACH), min(count, one + REACH + 1)
            start = stop
    return mention, first_play[:count], repeats[:count], first[:count], end[:count]
