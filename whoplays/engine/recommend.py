"""Lists of items for the person who is playing: candidates, ranked by a small network."""

from typing import NamedTuple

import numpy as np

from whoplays.compiled import Array, inner, kernel
from whoplays.engine import candidates
from whoplays.engine.candidates import (
    IN_SESSION,
    LISTED,
    MAX_CANDIDATES,
    PLAYS,
    POPULARITY,
    SLOTS,
    WIDTH,
    Found,
    padded,
)
from whoplays.engine.home import home_of, id_of
from whoplays.engine.memory import ITEM, PERSON
from whoplays.engine.state import MAX_RECENT
from whoplays.snapshot import Snapshot
from whoplays.snapshot.parts import GUEST, Accounts, Items, Links, Past, Tallies, Weights

HOUSEMATE_PENALTY = 6.0  # on the score of an item that only other people of the account have played
LISTED_ITEMS, GROUP_MATCHES = 12, 24


class Sources(NamedTuple):
    items: Items
    links: Links
    accounts: Accounts
    tallies: Tallies
    past: Past
    weights: Weights
    people: Array
    list_starts: Array
    lists: Array
    withdrawn: Array  # by item; empty if none is
    paper: bool
    only_new: bool

    @classmethod
    def of(cls, snapshot: Snapshot, withdrawn: Array, only_new: bool) -> Sources:
        parts = (snapshot.items, snapshot.links, snapshot.accounts, snapshot.tallies, snapshot.past, snapshot.weights)
        people = snapshot.people
        return cls(
            *parts, people.rows, people.list_starts, people.lists, withdrawn, snapshot.method == "paper", only_new
        )


class Lists(NamedTuple):
    """Request r's candidates and features are at r % len(candidates), so one row serves unless they are wanted."""

    items: Array  # padded with -1
    candidates: Array  # ended by -1 if there is room
    features: Array

    @classmethod
    def of(cls, requests: int, length: int, traced: bool) -> Lists:
        rows = max(requests, 1) if traced else 1
        features = np.zeros((rows, WIDTH, MAX_CANDIDATES), np.float32)
        return cls(np.empty((requests, length), np.int32), np.empty((rows, MAX_CANDIDATES), np.int32), features)


@kernel
def recommend(sources: Sources, requests: Array, memory: Array, lists: Lists) -> None:
    items, wanted, only_new = sources.items, lists.items.shape[1], sources.only_new
    count, slots, groups = np.empty(1, np.int64), np.empty(SLOTS, np.int16), np.empty(MAX_RECENT, np.int32)
    matches, others = np.empty(GROUP_MATCHES, np.int32), np.empty(MAX_CANDIDATES, np.bool_)
    scores, unit = np.zeros(MAX_CANDIDATES, np.float32), np.zeros(MAX_CANDIDATES, np.float32)
    count[0] = 0
    for number in range(len(requests)):
        request, row = requests[number], number % len(lists.candidates)
        found = Found(count, lists.candidates[row], lists.features[row], slots)
        _clear(found)
        home, person = home_of(sources.accounts, request["account"]), request["person"]
        person_id = id_of(sources.people, home, person)
        played, followed = request["items"][: request["length"]], 0.0
        for back in range(len(played)):
            groups[back] = items.group[played[back]] if played[back] >= 0 else played[back]

        listed_only = sources.paper and person != GUEST
        if not listed_only:
            followed += candidates.from_history(found, sources.tallies, sources.past, home, person, played)
            followed += candidates.from_memory(found, memory, request, person_id, groups[0], matches)
            candidates.from_everyone(found, sources.links, played)
            if played[0] >= 0:
                most = candidates.GROUP_ITEMS * (5 if only_new else 1)
                candidates.from_group(found, items, sources.tallies, home, person, groups[0], most)
            followed += candidates.from_session(found, played)
        if person != GUEST:
            theirs = sources.lists[
                sources.list_starts[home.first_person + person] : sources.list_starts[home.first_person + person + 1]
            ]
            for item in theirs[: len(theirs) if listed_only or only_new else max(LISTED_ITEMS, wanted - count[0])]:
                candidates.offer(found, item, LISTED, 1.0)

        enough = count[0] + 3 * wanted if only_new else wanted
        for column in range(count[0] if len(sources.withdrawn) else 0):
            enough += sources.withdrawn[found.items[column]]
        for item in sources.links.popular:
            if count[0] >= enough:
                break
            if not (len(sources.withdrawn) and sources.withdrawn[item]):
                candidates.offer(found, item, POPULARITY, 0.0)
        candidates.complete(found, items, sources.tallies, home, request, groups, followed, others)
        _score(sources.weights, found, scores, unit)

        doubt = np.float32(1 - request["belief"]) if home.people > 1 else np.float32(0)
        for column in range(count[0]):
            own = found.features[PLAYS, column] > 0
            if listed_only:
                scores[column] = -column
            elif not found.features[IN_SESSION, column] and own != others[column]:
                scores[column] -= np.float32(HOUSEMATE_PENALTY) * (doubt if own else 1 - doubt)
            played_before = only_new and (own or found.features[IN_SESSION, column] > 0)
            if played_before or (len(sources.withdrawn) and sources.withdrawn[found.items[column]]):
                scores[column] = -np.inf
        for at in range(request["memory_start"], request["memory_end"] if only_new else 0):
            column = slots[candidates.slot_of(found, memory[ITEM, at])] - 1
            if column >= 0 and memory[PERSON, at] == person_id:
                scores[column] = -np.inf
        _choose(found, scores, lists.items[number])
        if count[0] < MAX_CANDIDATES:
            found.items[count[0]] = -1


@inner
def _clear(found: Found) -> None:
    for slot in range(SLOTS):
        found.slots[slot] = 0
    for feature in range(WIDTH):
        row = found.features[feature]
        for column in range(padded(found.size[0])):
            row[column] = 0
    found.size[0] = 0


@inner
def _score(weights: Weights, found: Found, scores: Array, unit: Array) -> None:
    """`linear . x + output . relu(hidden @ x + bias)` for every candidate's features x."""
    count = padded(found.size[0])
    _combine(weights.linear, np.float32(0), found.features, scores[:count])  # type: ignore[arg-type]
    for number in range(len(weights.output)):
        _combine(weights.hidden[number], weights.bias[number], found.features, unit[:count])
        output = weights.output[number]
        for column in range(count):
            scores[column] += output * max(unit[column], np.float32(0))


@inner
def _combine(weights: Array, bias: float, features: Array, out: Array) -> None:
    for column in range(len(out)):
        total = bias
        for feature in range(WIDTH):
            total += weights[feature] * features[feature, column]
        out[column] = total


@inner
def _choose(found: Found, scores: Array, chosen: Array) -> None:
    """The best candidates in order. Of equals, the one found first wins.

    Counting those ahead of each is more work than sorting, but it has no branches and so takes less time.
    """
    for at in range(len(chosen)):
        chosen[at] = -1
    count = found.size[0]
    for column in range(count, padded(count)):
        scores[column] = -np.inf
    for column in range(count):
        score, ahead = scores[column], np.int32(0)
        for other in range(padded(count)):
            ahead = np.int32(
                ahead + ((scores[other] > score) | ((scores[other] == score) & (np.int32(other) < np.int32(column))))
            )
        if ahead < len(chosen) and score > -np.inf:
            chosen[ahead] = found.items[column]
