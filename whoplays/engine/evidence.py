"""What one play says about who is playing.

Each person gets a row of features, most of them log-ratios of their own chance of the play to everyone's. A
guest is everyone, so the guest's row is zero. The weights depend on whether the session has already been in
this play's group: the tenth track of an album says little that the first did not.
"""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np

from whoplays.compiled import Array, inner
from whoplays.engine.memory import GROUP, ITEM, LATEST_FADE, PERSON, RECENT_FADE, Pool, search
from whoplays.engine.state import MAX_RECENT
from whoplays.snapshot.parts import LATEST_PLAYS, MAX_PEOPLE, RECENT_PLAYS, Items, People, Tallies, find_tally
from whoplays.vectors import dot, embed

FEATURES = (
    "group", "recent group", "latest group", "knows group", "item in group", "knows item", "recent item",
    "taste, known group", "taste, new group", "step habit", "pace habit", "novelty habit", "stamina", "person",
)  # fmt: skip
(
    GROUP_RATIO, RECENT_RATIO, LATEST_RATIO, KNOWS_GROUP, ITEM_RATIO, KNOWS_ITEM, RECENT_ITEM,
    KNOWN_TASTE, NEW_TASTE, STEP_HABIT, PACE_HABIT, NOVELTY_HABIT, STAMINA_HABIT, IS_PERSON,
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
EMBEDDED = 1  # the session vector covers this many plays, so that it follows a handover
MAX_MATCHES = 96  # remembered plays of the group that are counted


def fitted_weights() -> Array:
    weights = json.loads(WEIGHTS_FILE.read_bytes())
    return np.column_stack([weights[name] for name in FEATURES]).astype(np.float32)


class Home(NamedTuple):
    """Where an account's rows are in the snapshot."""

    first_person: int
    people: int
    first_tally: int
    end_tally: int
    plays: int


class Room(NamedTuple):
    """Working arrays."""

    counts: Array  # by person: plays, recent and latest plays of the group; plays and recent plays of the item
    matches: Array
    order: Array
    vector: Array
    scores: Array
    priors: Array

    @classmethod
    def of(cls, dimensions: int) -> "Room":
        matches, order = np.zeros(MAX_MATCHES, np.int32), np.zeros(MAX_RECENT, np.int32)
        scores, priors = np.zeros((2, MAX_PEOPLE + 1), np.float32)
        return cls(
            np.zeros((MAX_PEOPLE, 5), np.float32), matches, order, np.zeros(dimensions, np.float32), scores, priors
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
        for column in range(5):
            counts[person, column] = 0
    recent, latest = np.exp(np.float32(-learned / RECENT_PLAYS)), np.exp(np.float32(-min(learned / LATEST_PLAYS, 30)))
    for key, column in ((group_key, 0), (item + 0, 3)):
        at = find_tally(tallies, home.first_tally, home.end_tally, key)
        while at < home.end_tally and tallies.rows[at]["key"] == key:
            tally = tallies.rows[at]
            counts[tally["person"], column], counts[tally["person"], column + 1] = (
                tally["plays"],
                tally["recent"] * recent,
            )
            if column == 0:
                counts[tally["person"], 2] = tally["latest"] * latest
            at += 1
    for match in range(search(memory[GROUP][start:end], group, room.matches)):
        at = start + room.matches[match]
        for person in range(home.people):
            if rows[home.first_person + person]["id"] == memory[PERSON, at]:
                counts[person, 0] += 1
                counts[person, 1] += RECENT_FADE[end - 1 - at]
                counts[person, 2] += LATEST_FADE[end - 1 - at]
                if memory[ITEM, at] == item:
                    counts[person, 3] += 1
                    counts[person, 4] += RECENT_FADE[end - 1 - at]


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
    embed_latest(items.vectors, played[:EMBEDDED], room)
    length = np.sqrt(dot(room.vector, room.vector)) + np.float32(1e-6)

    for person in range(home.people):
        at, row, counts = home.first_person + person, features[person], room.counts[person]
        about, habits, knows = people.rows[at], people.habits[at], counts[0] > 0
        expected = fame * about["share"]  # their plays of the group for each of the account's, were they like everyone
        taste = np.float32(0)
        for exemplar in range(people.exemplar_starts[at], people.exemplar_starts[at + 1]):
            taste = max(taste, dot(room.vector, people.exemplars[exemplar]) / length)
        for column in range(len(row)):
            row[column] = 0
        if knows:
            row[GROUP_RATIO] = np.log(one + counts[0] / (expected * np.float32(home.plays)))
            row[RECENT_RATIO] = np.log(one + counts[1] / (expected * np.float32(min(home.plays, RECENT_PLAYS))))
            row[LATEST_RATIO] = np.log(one + counts[2] / (expected * np.float32(min(home.plays, LATEST_PLAYS))))
            smoothing = np.float32(ITEM_SMOOTHING)
            row[ITEM_RATIO] = np.log((counts[3] / within + smoothing) / (counts[0] + smoothing))
            row[KNOWS_GROUP], row[KNOWS_ITEM], row[KNOWN_TASTE] = 1, counts[3] > 0, taste
            row[RECENT_ITEM] = counts[4] / (counts[4] + one)
        else:
            row[NEW_TASTE] = taste
        if kind > 0:
            row[STEP_HABIT], row[PACE_HABIT], row[STAMINA_HABIT] = habits[step], habits[pace], habits[stamina]
        row[NOVELTY_HABIT], row[IS_PERSON] = habits[novelty + knows + (counts[3] > 0)], 1
    return kind
