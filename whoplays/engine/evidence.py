"""What one play says about who is playing.

Each person gets a row of features, most of them log-ratios of their own chance of the play to a stranger's. A
guest is judged by how well the play fits anyone: the highest of each feature. The weights depend on whether the
session has already been in this play's group: the tenth track of an album says little that the first did not.
"""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np

from whoplays.compiled import Array, inner
from whoplays.engine.home import Home, number_of
from whoplays.engine.memory import GROUP, ITEM, PERSON, RECENT_FADE, Pool, search
from whoplays.engine.state import MAX_RECENT
from whoplays.snapshot.parts import GUEST, MAX_PEOPLE, RECENT_PLAYS, Items, People, Tallies, find_tally
from whoplays.vectors import dot, embed

FEATURES = (
    "group", "recent group", "knows group", "item in group", "knows item",
    "taste, known group", "taste, new group","step habit", "pace habit", "novelty habit", "stamina", "offset",
)  # fmt: skip
(
    GROUP_RATIO, RECENT_RATIO, KNOWS_GROUP, ITEM_RATIO, KNOWS_ITEM,
    KNOWN_TASTE, NEW_TASTE, STEP_HABIT, PACE_HABIT, NOVELTY_HABIT, STAMINA_HABIT, OFFSET,
) = range(len(FEATURES))  # fmt: skip
KINDS = ("first play", "new group", "second in group", "later in group")

WEIGHTS_FILE = Path(__file__).with_name("evidence.json")  # for each feature, its weight for each kind

# Habits are blocks of columns of People.habits, each a choice among its columns: how a play follows the last;
# after how long; whether its group and item are new to the person, on entering a group and within it; and
# for each stretch of a session, whether it goes on.
PACE_EDGES = np.array([30, 100, 160, 200, 240, 290, 360, 480, 800]) * 1000
STAMINA_EDGES = np.array([1, 2, 4, 8])
HABIT_BLOCKS = (4, len(PACE_EDGES) + 1, 3, 3, *[2] * (len(STAMINA_EDGES) + 1))
STEP, PACE, ENTERING, WITHIN, STAMINA = (sum(HABIT_BLOCKS[:block]) for block in range(5))

ITEM_SMOOTHING = 6.0  # plays of a group that it takes to trust a person's choice of items in it
EMBEDDED = 4  # the session vector covers at most this many plays, all of one group, so that it follows a handover
MAX_MATCHES = 96  # remembered plays of the group that are counted


def fitted_weights() -> Array:
    """For people and then for the guest, by kind and feature."""
    weights = json.loads(WEIGHTS_FILE.read_bytes())
    return np.array(
        [np.column_stack([weights[name][who] for name in FEATURES]) for who in ("person", "guest")], np.float32
    )


class Room(NamedTuple):
    """Working arrays."""

    counts: Array  # by person: plays of the group, the same faded, and plays of the item
    matches: Array
    order: Array
    vector: Array
    scores: Array
    priors: Array

    @classmethod
    def of(cls, dimensions: int) -> Room:
        matches, order = np.zeros(MAX_MATCHES, np.int32), np.zeros(MAX_RECENT, np.int32)
        scores, priors = np.zeros((2, MAX_PEOPLE + 1), np.float32)
        return cls(
            np.zeros((MAX_PEOPLE, 3), np.float32), matches, order, np.zeros(dimensions, np.float32), scores, priors
        )


@inner
def habits_of(items: Array, groups: Array, gap: int) -> tuple[int, int, int, int]:
    """The kind of the first of these plays, which are a session's, newest first, and its columns of the habits.

    Those are its step, its pace, and the novelty column for a new group; a known group and a known item follow it.
    """
    in_group, repeated = 0, False
    for back in range(1, len(items)):
        in_group += groups[back] == groups[0]
        repeated |= items[back] == items[0]
    step, pace = STEP + (0 if repeated else 1 if in_group == 0 else 2 if groups[1] == groups[0] else 3), PACE
    for edge in PACE_EDGES:
        pace += gap > edge
    return 0 if len(items) == 1 else 1 + min(in_group, 2), step, pace, WITHIN if in_group else ENTERING


@inner
def stamina_of(plays: int) -> int:
    """The column for going on after this many plays of a session. The next is for stopping."""
    column = STAMINA
    for edge in STAMINA_EDGES:
        column += 2 * (plays > edge)
    return column


@inner
def embed_latest(vectors: Array, items: Array, room: Room) -> None:
    """The session vector of these plays, into `room.vector`."""
    for count in range(len(items)):
        at = count
        while at > 0 and room.order[at - 1] > items[count]:
            room.order[at] = room.order[at - 1]
            at -= 1
        room.order[at] = items[count]
    embed(vectors, room.order[: len(items)], room.vector)


@inner
def count_plays(
    tallies: Tallies,
    rows: Array,
    home: Home,
    item: int,
    group: int,
    group_key: int,
    pool: Pool,
    learned: int,
    room: Room,
) -> None:
    """Fill `room.counts` from the snapshot and from the account's memory."""
    counts, memory, start, end = room.counts, pool.columns, pool.span[0], pool.span[1]
    for person in range(home.people):
        for column in range(3):
            counts[person, column] = 0
    fade = np.exp(np.float32(-min(learned / RECENT_PLAYS, 30)))
    for key, column in ((group_key, 0), (item + 0, 2)):
        at = find_tally(tallies, home.first_tally, home.end_tally, key)
        while at < home.end_tally and tallies.rows[at]["key"] == key:
            tally = tallies.rows[at]
            counts[tally["person"], column] = tally["plays"]
            if column == 0:
                counts[tally["person"], 1] = tally["recent"] * fade
            at += 1
    for match in range(search(memory[GROUP][start:end], group, room.matches)):
        at = start + room.matches[match]
        person = number_of(rows, home, memory[PERSON, at])
        if person != GUEST:
            counts[person, 0] += 1
            counts[person, 1] += RECENT_FADE[end - 1 - at]
            counts[person, 2] += memory[ITEM, at] == item


@inner
def describe(
    items: Items,
    people: People,
    home: Home,
    played: Array,
    groups: Array,
    gap: int,
    total: int,
    room: Room,
    features: Array,
) -> int:
    """Fill each person's row of `features` from `room.counts`, and return the kind of play."""
    item, one = played[0], np.float32(1)
    group_plays = (items.group_plays[groups[0]] if item >= 0 else np.float32(0)) + one
    fame = group_plays / np.float32(total)
    within = ((items.plays[item] if item >= 0 else np.float32(0)) + np.float32(0.5)) / group_plays
    kind, step, pace, novelty = habits_of(played, groups, gap)
    stamina = stamina_of(len(played) - 1)
    run = 1
    while run < min(len(played), EMBEDDED) and groups[run] == groups[0]:
        run += 1
    embed_latest(items.vectors, played[:run], room)

    for person in range(home.people):
        at, row, counts = home.first_person + person, features[person], room.counts[person]
        about, habits, knows = people.rows[at], people.habits[at], counts[0] > 0
        expected = fame * about["share"]  # their plays of the group for each of the account's, were they like everyone
        taste = 0.0
        for exemplar in range(people.exemplar_starts[at], people.exemplar_starts[at + 1]):
            taste = max(taste, dot(room.vector, people.exemplars[exemplar]))
        for column in range(len(row)):
            row[column] = 0
        if knows:
            row[GROUP_RATIO] = np.log(one + counts[0] / (expected * np.float32(home.plays)))
            row[RECENT_RATIO] = np.log(one + counts[1] / np.sqrt(about["share"]))
            smoothing = np.float32(ITEM_SMOOTHING)
            row[ITEM_RATIO] = np.log((counts[2] / within + smoothing) / (counts[0] + smoothing))
            row[KNOWS_GROUP], row[KNOWS_ITEM], row[KNOWN_TASTE] = 1, counts[2] > 0, taste

        else:
            row[NEW_TASTE] = taste
        if kind > 0:
            row[STEP_HABIT], row[PACE_HABIT], row[STAMINA_HABIT] = habits[step], habits[pace], habits[stamina]
        row[NOVELTY_HABIT], row[OFFSET] = habits[novelty + knows + (counts[2] > 0)], 1
    return kind


@inner
def weigh(weights: Array, kind: int, features: Array, people: int, scores: Array) -> None:
    """Each person's log-likelihood, and after them the log-ratio of a guest to the account's people."""
    scores[people] = 0
    for person in range(people):
        scores[person] = dot(weights[0, kind], features[person])
    for feature in range(features.shape[1]):
        best = features[0, feature]
        for person in range(1, people):
            best = max(best, features[person, feature])
        scores[people] += weights[1, kind, feature] * best
