"""The items that are worth ranking for a list, and the features by which they are ranked."""

from typing import Any, NamedTuple

import numpy as np

from whoplays.compiled import Array, inner, prefetch
from whoplays.engine.home import Home
from whoplays.engine.memory import GROUP, ITEM, LATEST_FADE, PERSON, search
from whoplays.engine.state import NO_SPLIT
from whoplays.snapshot.parts import (
    GUEST,
    LATEST_PLAYS,
    RECENT_PLAYS,
    Items,
    Links,
    Past,
    Tallies,
    find_tally,
    home_slot,
)

# Each feature with its weight in the ranker that serves until the history is large enough to learn a better one.
FEATURES = {
    "their next": 1.5,
    "theirs soon after": 2.0,
    "theirs after earlier plays": 1.0,
    "everyone's soon after": 3.0,
    "everyone's after earlier plays": 1.5,
    "near in vector": 0.5,
    "in the session": -0.5,
    "just played": -0.5,
    "remembered": 1.0,
    "on their list": 0.3,
    "same group": 1.5,
    "group's share of the session": 2.0,
    "their plays": 0.5,
    "their recent plays": 1.0,
    "their latest plays": 1.0,
    "popularity": 0.5,
    "share of its group": 0.5,
    "session's repeats": 0.0,
    "session's run in the group": 0.0,
    "times followed": 0.0,
    "session's fidelity to known orders": 0.0,
    "everyone's next": 1.0,
}
(
    NEXT, SOON, EARLIER, ALL_SOON, ALL_EARLIER, NEAR, IN_SESSION, JUST_PLAYED, REMEMBERED, LISTED,
    SAME_GROUP, GROUP_SHARE, PLAYS, RECENT, LATEST, POPULARITY, WITHIN_GROUP, REPEATS, RUN, FOLLOWED,
    FIDELITY, ALL_NEXT,
) = range(len(FEATURES))  # fmt: skip
WIDTH = len(FEATURES)

MAX_CANDIDATES, SLOTS = 512, 2048
LOOK_BACK = 3  # plays of the session whose successors are gathered
TIMES, AHEAD = 5, 8  # earlier plays of an item that are followed, and how far
GROUP_ITEMS, SESSION_ITEMS, REMEMBERED_PLAYS = 12, 12, 32


class Found(NamedTuple):
    """The candidates for one list. Column c of `features` belongs to `items[c]`."""

    size: Array
    items: Array
    features: Array
    slots: Array  # an open-addressed table of the candidates, counted from 1


@inner
def padded(count: int) -> int:
    """Rounded up, so that a vectorised loop over the candidates has no slow tail."""
    return (count + 15) & -16


@inner
def slot_of(found: Found, item: int) -> int:
    slot = (item * 0x9E3779B1 >> 15) & (SLOTS - 1)
    while found.slots[slot] and found.items[found.slots[slot] - 1] != item:
        slot = (slot + 1) & (SLOTS - 1)
    return slot


@inner
def offer(found: Found, item: int, feature: int, amount: float) -> None:
    slot = slot_of(found, item)
    if not found.slots[slot]:
        if item < 0 or found.size[0] == MAX_CANDIDATES:
            return
        found.items[found.size[0]] = item
        found.size[0] += 1
        found.slots[slot] = found.size[0]
    found.features[feature, found.slots[slot] - 1] += np.float32(amount)


@inner
def _successor(found: Found, item: int, back: int, ahead: int, weight: float) -> None:
    if back == 0 and ahead == 1:
        offer(found, item, NEXT, weight)
    # After an earlier play, the first few successors are the ones that the session has already been through.
    offer(found, item, EARLIER if back else SOON, weight / (1 + 0.2 * abs(ahead - back - 1)))


@inner
def from_history(found: Found, tallies: Tallies, past: Past, home: Home, person: int, played: Array) -> float:
    """What the person went on to play, the last few times that they played these items. Returns how often that was."""
    followed = 0.0
    for back in range(min(len(played), LOOK_BACK)):
        at = find_tally(tallies, home.first_tally, home.end_tally, played[back])
        while at < home.end_tally and tallies.rows[at]["key"] == played[back]:
            tally = tallies.rows[at]
            for time in range(min(int(tally["plays"]), TIMES - back) if tally["person"] == person else 0):
                position = tallies.positions[tally["first"] + int(tally["plays"]) - 1 - time]
                same_path = back + 1 < len(played) and past.item[position - 1] == played[back + 1]
                weight = (0.6 if same_path else 0.25) / (1 + 0.4 * time)
                followed += weight if back == 0 else 0
                for ahead in range(1, min(AHEAD + 1, len(past.item) - position)):
                    if past.split[position + ahead] != NO_SPLIT:
                        break
                    _successor(found, past.item[position + ahead], back, ahead, weight)
            at += 1
    return followed


@inner
def from_memory(found: Found, memory: Array, request: Any, person_id: int, group: int, matches: Array) -> float:
    """The same from the plays since the snapshot, and what they played last, in this group and in any."""
    start, end, played, followed = request["memory_start"], request["memory_end"], request["items"], 0.0
    for back in range(min(request["length"], LOOK_BACK)):
        for time in range(search(memory[ITEM][start:end], played[back], matches[: TIMES - back])):
            at = start + matches[time]
            same_path = back + 1 < request["length"] and at > start and memory[ITEM, at - 1] == played[back + 1]
            weight = (1.2 if same_path else 0.5) / (1 + 0.4 * time)
            weight *= 1 if memory[PERSON, at] == person_id else 0.5
            followed += weight if back == 0 else 0
            for ahead in range(1, min(AHEAD + 1, end - at)):
                if memory[PERSON, at + ahead] == memory[PERSON, at]:
                    _successor(found, memory[ITEM, at + ahead], back, ahead, weight)
    for match in range(search(memory[GROUP][start:end], group, matches)):
        at = start + matches[match]
        if memory[PERSON, at] in (person_id, GUEST):
            offer(found, memory[ITEM, at], REMEMBERED, 0.3 + LATEST_FADE[end - 1 - at])
    for at in range(max(start, end - REMEMBERED_PLAYS), end):
        if memory[PERSON, at] == person_id and memory[GROUP, at] != group:
            offer(found, memory[ITEM, at], REMEMBERED, 1.0)
    return followed


@inner
def from_session(found: Found, played: Array) -> float:
    """The session's own items, and if it is going round again, what came next the last time."""
    for item in played[:SESSION_ITEMS]:
        offer(found, item, IN_SESSION, 0.0)
    for back in range(1, len(played)):
        if played[back] == played[0]:
            for ahead in range(1, min(back, AHEAD) + 1):
                _successor(found, played[back - ahead], 0, ahead, 1.0)
            return 1.0
    return 0.0


@inner
def from_everyone(found: Found, links: Links, played: Array) -> None:
    for back in range(min(len(played), LOOK_BACK)):
        if played[back] >= 0:
            for at in range(links.follower_starts[played[back]], links.follower_starts[played[back] + 1]):
                offer(found, links.followers[at], ALL_EARLIER if back else ALL_SOON, links.follower_shares[at])
    if played[0] >= 0:
        first = links.follower_starts[played[0]]
        if first < links.follower_starts[played[0] + 1]:
            offer(found, links.followers[first], ALL_NEXT, links.follower_shares[first])
        for at in range(links.neighbour_starts[played[0]], links.neighbour_starts[played[0] + 1]):
            offer(found, links.neighbours[at], NEAR, 1.0)


@inner
def from_group(found: Found, items: Items, tallies: Tallies, home: Home, person: int, group: int, most: int) -> None:
    """The group's most played items, and those of it that the person has played."""
    first, end = items.group_starts[group], items.group_starts[group + 1]
    for item in range(first, min(end, first + most)):
        offer(found, item, SAME_GROUP, 0.0)
    at = find_tally(tallies, home.first_tally, home.end_tally, len(items.group) + group)
    if at < home.end_tally:
        for theirs in range(
            tallies.rows[at]["first"], min(tallies.rows[at]["first"] + 2 * GROUP_ITEMS, home.end_tally)
        ):
            if tallies.rows[theirs]["key"] < end and tallies.rows[theirs]["person"] == person:
                offer(found, tallies.rows[theirs]["key"], SAME_GROUP, 0.0)


@inner
def complete(
    found: Found,
    items: Items,
    tallies: Tallies,
    home: Home,
    request: Any,
    groups: Array,
    followed: float,
    others: Array,
) -> None:
    """Add what is known of each candidate itself, note in `others` whether housemates played it, and squash."""
    features, count, played = found.features, found.size[0], request["items"][: request["length"]]
    recent, latest = np.exp(-request["learned"] / RECENT_PLAYS), np.exp(-min(request["learned"] / LATEST_PLAYS, 30))
    repeats = run = 0
    for back in range(len(played)):
        run += run == back and groups[back] == groups[0]
        column = found.slots[slot_of(found, played[back])] - 1
        if column >= 0:
            repeats += features[IN_SESSION, column] > 0
            features[IN_SESSION, column] += 1
            features[JUST_PLAYED, column] += 1 / (1 + back)
    # The newest play is itself a candidate, so its scores tell how well the plays before it foretold it.
    newest = found.slots[slot_of(found, played[0])] - 1
    fidelity = features[EARLIER, newest] + 3 * features[ALL_EARLIER, newest] if newest >= 0 else 0
    near = groups[: min(len(played), 8)]
    for item in found.items[:count]:
        prefetch(items.group[item : item + 1])
        prefetch(items.plays[item : item + 1])
        prefetch(tallies.slots[home_slot(item, home.first_tally, home.end_tally) :][:1])
    for column in range(count):
        item = found.items[column]
        group, alike = items.group[item], 0
        for other in near:
            alike += other == group
        features[SAME_GROUP, column], features[GROUP_SHARE, column] = group == groups[0], alike / len(near)
        features[POPULARITY, column] = items.plays[item] * np.float32(0.01)
        size = np.float32(items.group_starts[group + 1] - items.group_starts[group])
        features[WITHIN_GROUP, column] = (items.plays[item] + np.float32(1)) / (items.group_plays[group] + size)
        features[FIDELITY, column] = fidelity
        features[REPEATS, column], features[RUN, column], features[FOLLOWED, column] = (
            repeats / len(played),
            run / 8,
            followed,
        )
        at, others[column] = find_tally(tallies, home.first_tally, home.end_tally, item), False
        while at < home.end_tally and tallies.rows[at]["key"] == item:
            tally = tallies.rows[at]
            if tally["person"] == request["person"]:
                features[PLAYS, column] = tally["plays"] * np.float32(0.1)
                features[RECENT, column], features[LATEST, column] = (
                    tally["recent"] * recent * 0.3,
                    tally["latest"] * latest,
                )
            else:
                others[column] = True
            at += 1
    for feature in range(WIDTH):
        row = features[feature]
        for column in range(padded(count)):
            root = np.sqrt(row[column])
            row[column] = 2 * root / (np.float32(1) + root)
