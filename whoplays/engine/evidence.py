"""What one play says about who is playing.

Each person gets a row of features, most of them log-ratios of their own chance of the play to everyone's. A
guest is everyone, so the guest's row is zero. The weights depend on whether the session has already been in
this play's group: the tenth track of an album says little that the first did not.
"""

from typing import NamedTuple

import numpy as np

from whoplays.compiled import Array, inner
from whoplays.engine.memory import GROUP, ITEM, LATEST_FADE, PERSON, RECENT_FADE, Pool, search
from whoplays.engine.state import MAX_RECENT
from whoplays.snapshot.parts import LATEST_PLAYS, MAX_PEOPLE, RECENT_PLAYS, Items, People, Tallies, find_tally
from whoplays.vectors import dot, embed

FEATURES = (
    "group", "recent group", "latest group", "knows group", "item in group", "knows item", "recent item",
    "novelty", "taste, known group", "taste, new group", "step habit", "pace habit", "fame habit", "person",
)  # fmt: skip
(
    GROUP_RATIO, RECENT_RATIO, LATEST_RATIO, KNOWS_GROUP, ITEM_RATIO, KNOWS_ITEM, RECENT_ITEM,
    NOVELTY, KNOWN_TASTE, NEW_TASTE, STEP_HABIT, PACE_HABIT, FAME_HABIT, IS_PERSON,
) = range(len(FEATURES))  # fmt: skip
KINDS = ("first play", "new group", "second in group", "later in group")

# Habits are columns of People.habits: how a play follows the last, after how long, and how well known its group is.
STEPS, PACES, FAMES = 4, 10, 6
HABITS = STEPS + PACES + FAMES
PACE_EDGES = np.array([30, 100, 160, 200, 240, 290, 360, 480, 800]) * 1000
FAME_EDGES = np.array([3e-6, 2e-5, 1e-4, 5e-4, 2.5e-3])

ITEM_SMOOTHING = 6.0  # plays of a group that it takes to trust a person's choice of items in it
EMBEDDED = 3  # the session vector covers this many plays, so that it follows a handover
MAX_MATCHES = 96  # remembered plays of the group that are counted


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
def habits_of(items: Array, groups: Array, gap: int, fame: np.float32) -> tuple[int, int, int, int]:
    """The kind and the three habit columns of the first of these plays, which are a session's, newest first."""
    in_group, repeated = 0, False
    for back in range(1, len(items)):
        in_group += groups[back] == groups[0]
        repeated |= items[back] == items[0]
    step = 0 if repeated else 1 if in_group == 0 else 2 if groups[1] == groups[0] else 3
    pace, known = STEPS, STEPS + PACES
    for edge in PACE_EDGES:
        pace += gap > edge
    for share in FAME_EDGES:
        known += fame > share
    return 0 if len(items) == 1 else 1 + min(in_group, 2), step, pace, known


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
    kind, step, pace, known = habits_of(played, groups, gap, fame)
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
            row[NOVELTY], row[NEW_TASTE] = np.log(about["novelty"]), taste
        if kind > 0:
            row[STEP_HABIT], row[PACE_HABIT] = habits[step], habits[pace]
        row[FAME_HABIT], row[IS_PERSON] = habits[known], 1
    return kind
