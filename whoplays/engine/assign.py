"""The kernel that takes each account's plays through its sessions and its people."""

from typing import Any, NamedTuple

import numpy as np

from whoplays.compiled import Array, inner, kernel
from whoplays.engine import belief as beliefs
from whoplays.engine import memory, sessions
from whoplays.engine.evidence import Home, Room, count_plays, describe, embed_latest, weigh
from whoplays.engine.memory import Pool
from whoplays.engine.sessions import Closed, Window
from whoplays.engine.state import (
    CHANGED,
    DISTANCE,
    FIRST,
    FORMAT,
    HANDOVER,
    MAX_RECENT,
    NO_SPLIT,
    STAYED,
    TIMEOUT,
    State,
    copy,
    transfer,
)  # fmt: skip
from whoplays.keys import find, key_of
from whoplays.snapshot.parts import GUEST, Accounts, Items, People, Tallies
from whoplays.texts import Texts
from whoplays.vectors import squared_distance

SPARE = 8  # a long session's last plays wait to be learned, in case they turn out to be the next person's
DOUBT = 0.1  # belief in a handover above which a play may be the next person's
LEARN_ABOVE = 600  # thousandths of confidence; a less certain session is remembered as nobody's

ANSWER = np.dtype(
    [
        ("session", "i8"),
        ("person", "i4"),
        ("item", "i4"),
        ("confidence", "i2"),
        ("people", "i2"),
        ("split", "u1"),
        ("kind", "u1"),
    ],
    align=True,
)
# All that a list depends on, as it stood at the play that asked for one.
REQUEST = np.dtype(
    [
        ("play", "i4"),
        ("account", "i4"),
        ("person", "i4"),  # their number in the account, or GUEST
        ("belief", "f4"),
        ("memory_start", "i4"),
        ("memory_end", "i4"),
        ("learned", "i4"),
        ("length", "i4"),
        ("items", "i4", (MAX_RECENT,)),  # newest first
    ]
)


class Rules(NamedTuple):
    snapshot: int  # the key of its version
    total_plays: int
    timeout: int
    paper: bool
    handovers: bool
    cutoff: float  # infinite unless sessions split by distance
    rho: int
    list_every: int  # 0 for no lists


class Model(NamedTuple):
    items: Items
    accounts: Accounts
    people: People
    tallies: Tallies
    evidence: Array
    calibration: Array


class Batch(NamedTuple):
    """Account a's plays are `order[starts[a] : starts[a + 1]]`. Ids come as keys."""

    accounts: Array
    starts: Array
    order: Array
    events: Array
    items: Array
    times: Array
    devices: Texts
    states: Texts  # writable, since one function both packs and unpacks
    memories: Texts


class Output(NamedTuple):
    answers: Array
    requests: Array
    states: Texts
    memories: Texts
    features: Array  # play p's are at p % len(features), so one row serves unless they are wanted


@kernel
def assign(
    model: Model,
    rules: Rules,
    batch: Batch,
    out: Output,
    state: State,
    window: Window,
    pool: Pool,
    room: Room,
    closed: Closed,
) -> int:
    """Returns the number of requests for lists."""
    items, accounts, people, head, requests = model.items, model.accounts, model.people, state.head[0], 0
    for owner in range(len(batch.accounts)):
        account = find(accounts.lookup, batch.accounts[owner])
        home = home_of(accounts, account)
        until = 0xFFFFFFFF if rules.paper else accounts.until[account] if account >= 0 else -1
        rebased = _load(model, rules, batch, owner, home, until, state, window, pool, room)
        remembered = pool.span[1]

        for play in batch.order[batch.starts[owner] : batch.starts[owner + 1]]:
            answer, time, device = out.answers[play], batch.times[play], key_of(batch.devices, play)
            item, group = memory.resolve(items, batch.items[play])
            answer["item"], answer["people"], answer["split"] = max(item, -1), max(home.people, 1), NO_SPLIT

            repeat = sessions.find_repeat(state, batch.events[play], batch.items[play])
            if repeat >= 0:
                before = state.recent[repeat]
                _answer(answer, before["session"], before["person"], before["confidence"])
                continue

            slot, known_device = sessions.find_session(state, device, time, rules.timeout)
            split, length = NO_SPLIT if slot >= 0 else TIMEOUT if known_device else FIRST, 0
            window.items[0], window.groups[0] = item, group
            if slot >= 0:
                session = state.sessions[slot]
                length, earliest = sessions.gather(state, window, session)
                forgotten = length < session["plays"] and sessions.seconds_of(time) <= earliest
                if time < session["end"] and (forgotten or not session["open"]):
                    # It may be a repeat that is no longer among the recent plays, so it must not count again.
                    _answer(answer, session["id"], session["person"], session["confidence"])
                    continue
                if length and _far_apart(items, item, window.items[1], rules.cutoff):
                    split, length = DISTANCE, 0

            if not rules.paper:
                beliefs.fill_priors(people, home, device, time, room.priors)
            if split != NO_SPLIT:
                slot = _begin(state, window, pool, closed, batch, owner, play, split, until, GUEST)
            session = state.sessions[slot]
            if not session["open"] and not rules.paper:
                _resume(people, home, session, state.beliefs[slot], room)

            person, sure = GUEST, 0.0
            if home.people and rules.paper:
                person, sure = beliefs.number_of(people, home, session["person"]), 1.0
                if person == GUEST or not 0 < rules.rho <= session["plays"]:
                    embed_latest(items.vectors, window.items[: length + 1], room)
                    person = beliefs.nearest_person(
                        people.exemplar_starts, people.exemplars, home.first_person, home.people, room.vector
                    )
            elif home.people:
                features = out.features[play % len(out.features)]
                gap = abs(time - session["end"])
                answer["kind"] = _weigh(
                    model, rules, home, window, length + 1, gap, pool, head["learned"], room, features
                )
                belief = state.beliefs[slot]
                leader, changed = beliefs.update(belief, room.scores, room.priors, home.people, session["plays"])
                person = leader if leader < home.people else GUEST
                sure = belief[STAYED, leader] + belief[CHANGED, leader]
                if belief[CHANGED, leader] > beliefs.SURE_OF_HANDOVER and rules.handovers:
                    slot = _begin(
                        state, window, pool, closed, batch, owner, play, HANDOVER, until, _id(people, home, person)
                    )
                    beliefs.hand_over(belief, state.beliefs[slot])
                    session, split, length = state.sessions[slot], HANDOVER, 0
                else:
                    session["doubted"] = min(session["doubted"] + 1, SPARE) if changed > DOUBT else 0

            confidence = sure
            if person != GUEST and not rules.paper:
                confidence = (
                    beliefs.calibrated(model.calibration, sure) * people.rows[home.first_person + person]["certainty"]
                )
            person_id = _id(people, home, person)
            due = split != NO_SPLIT or person_id != session["person"]
            _record(state, window, pool, session, batch, play, person_id, round(1000 * confidence), until)
            _answer(answer, session["id"], person_id, session["confidence"])
            answer["split"] = split

            if rules.list_every and (due or session["plays"] % rules.list_every == 0):
                request = out.requests[requests]
                request["play"], request["account"], request["person"], request["belief"] = play, account, person, sure
                request["memory_start"], request["memory_end"] = pool.span[0], pool.span[1]
                request["learned"], request["length"] = head["learned"], length + 1
                for back in range(length + 1):
                    request["items"][back] = window.items[back]
                requests += 1

        out.states.offsets[owner + 1] = transfer(state, out.states.data, out.states.offsets[owner], True)
        at = out.memories.offsets[owner]
        changed_memory = rebased or pool.span[1] != remembered
        out.memories.offsets[owner + 1] = memory.pack(pool, out.memories.data, at) if changed_memory else at
    return requests


@inner
def home_of(accounts: Accounts, account: int) -> Home:
    if account < 0:
        return Home(0, 0, 0, 0, 0)
    first, plays = accounts.people_starts[account], accounts.play_starts[account + 1] - accounts.play_starts[account]
    people = accounts.people_starts[account + 1] - first
    return Home(first, people, accounts.tally_starts[account], accounts.tally_starts[account + 1], plays)


@inner
def _load(
    model: Model,
    rules: Rules,
    batch: Batch,
    owner: int,
    home: Home,
    until: int,
    state: State,
    window: Window,
    pool: Pool,
    room: Room,
) -> bool:
    """Unpack an account and bring it up to this snapshot. Returns whether that changed its memory."""
    head, memories = state.head[0], batch.memories
    head["format"], head["sessions"], head["learned"], head["snapshot"], head["plays"] = FORMAT, 0, 0, rules.snapshot, 0
    if batch.states.offsets[owner + 1] > batch.states.offsets[owner]:
        transfer(state, batch.states.data, batch.states.offsets[owner], False)
    memory.unpack(pool, memories.data[memories.offsets[owner] : memories.offsets[owner + 1]])
    for at in range(min(head["plays"], MAX_RECENT)):
        window.recent_items[at], window.recent_groups[at] = memory.resolve(model.items, state.recent[at]["item"])
    if head["snapshot"] == rules.snapshot:
        return False
    had_memory = pool.span[1] > pool.span[0]
    memory.rebase(pool, model.items, until)
    head["snapshot"], head["learned"] = rules.snapshot, pool.span[1] - pool.span[0]
    for slot in range(0 if rules.paper else head["sessions"]):
        session = state.sessions[slot]
        beliefs.fill_priors(model.people, home, session["device"], session["end"], room.priors)
        _resume(model.people, home, session, state.beliefs[slot], room)
    return had_memory


@inner
def _resume(people: People, home: Home, session: Any, belief: Array, room: Room) -> None:
    person = beliefs.number_of(people, home, session["person"])
    beliefs.start_belief(
        belief, room.priors, home.people, person, session["confidence"] / 1000 if person != GUEST else 0.0
    )


@inner
def _id(people: People, home: Home, person: int) -> int:
    return GUEST if person == GUEST else people.rows[home.first_person + person]["id"]


@inner
def _answer(answer: Any, session: int, person_id: int, confidence: int) -> None:
    answer["session"], answer["person"], answer["confidence"] = session, person_id, confidence


@inner
def _far_apart(items: Items, item: int, before: int, cutoff: float) -> bool:
    """The thesis's rule: the centres of two consecutive items' topics are further apart than the cutoff."""
    if cutoff == np.inf or min(item, before) < 0 or min(items.topic[item], items.topic[before]) < 0:
        return False
    return (
        squared_distance(items.topic_centres[items.topic[item]], items.topic_centres[items.topic[before]]) > cutoff**2
    )


@inner
def _weigh(
    model: Model,
    rules: Rules,
    home: Home,
    window: Window,
    length: int,
    gap: int,
    pool: Pool,
    learned: int,
    room: Room,
    features: Array,
) -> int:
    """Put the play's log-likelihood under each person, and under a guest, into `room.scores`."""
    item, group = window.items[0], window.groups[0]
    group_key = len(model.items.group) + group if item >= 0 else -1
    count_plays(model.tallies, model.people.rows, home, item, group, group_key, pool, learned, room)
    played, groups = window.items[:length], window.groups[:length]
    kind = describe(model.items, model.people, home, played, groups, gap, rules.total_plays, room, features)
    weigh(model.evidence, kind, features, home.people, room.scores)
    return kind


@inner
def _learner(session: Any) -> int:
    return session["person"] if session["confidence"] > LEARN_ABOVE else GUEST


@inner
def _begin(
    state: State,
    window: Window,
    pool: Pool,
    closed: Closed,
    batch: Batch,
    owner: int,
    play: int,
    split: int,
    until: int,
    heir: int,
) -> int:
    """Begin a session with this play, closing those that it follows or displaces. After a handover, `heir` plays."""
    time, device = batch.times[play], key_of(batch.devices, play)
    new = -1
    for last_round in (False, True):
        if last_round:
            new = sessions.free_slot(state, device)
        for slot in range(state.head[0]["sessions"]):
            old = state.sessions[slot]
            if old["open"] and (slot == new or (old["device"] == device and old["start"] <= time)):
                spare = old["doubted"] + 0 if split == HANDOVER else 0
                sessions.learn(state, window, pool, old["id"], _learner(old), spare, until)
                sessions.learn(state, window, pool, old["id"], heir, 0, until)
                sessions.report(state, slot, owner, closed)
                old["open"] = False
    session, start = state.sessions[new], batch.devices.offsets[play]
    session["id"] = sessions.session_key(batch.accounts[owner], device, batch.events[play], time)
    session["device"], session["start"], session["end"], session["split"] = device, time, time, split
    session["plays"], session["person"], session["confidence"], session["doubted"] = 0, GUEST, 0, 0
    size = min(batch.devices.offsets[play + 1] - start, state.devices.shape[1])
    session["device_bytes"] = copy(batch.devices.data, start, state.devices[new], 0, size)
    return new


@inner
def _record(
    state: State,
    window: Window,
    pool: Pool,
    session: Any,
    batch: Batch,
    play: int,
    person_id: int,
    confidence: int,
    until: int,
) -> None:
    """Count the play in its session, and make it the newest of the recent plays."""
    head, time = state.head[0], batch.times[play]
    session["start"], session["end"] = min(session["start"], time), max(session["end"], time)
    session["plays"], session["used"] = min(session["plays"] + 1, 0x7FFFFFFF), head["plays"]
    session["person"], session["confidence"], session["open"], session["reported"] = person_id, confidence, True, False
    at = head["plays"] & (MAX_RECENT - 1)
    recent = state.recent[at]
    if head["plays"] >= MAX_RECENT and not recent["learned"]:
        for slot in range(head["sessions"]):
            if state.sessions[slot]["id"] == recent["session"]:
                sessions.learn(state, window, pool, recent["session"], _learner(state.sessions[slot]), SPARE, until)
    recent["item"], recent["session"], recent["event"] = batch.items[play], session["id"], batch.events[play]
    recent["seconds"], recent["person"], recent["confidence"] = sessions.seconds_of(time), person_id, confidence
    recent["learned"], window.recent_items[at], window.recent_groups[at] = False, window.items[0], window.groups[0]
    head["plays"] += 1


@kernel
def report_open(states: Texts, state: State, closed: Closed) -> None:
    """Send the summary of every open session, and mark it in `states` as sent."""
    for owner in range(len(states.offsets) - 1):
        if states.offsets[owner + 1] > states.offsets[owner]:
            transfer(state, states.data, states.offsets[owner], False)
            for slot in range(state.head[0]["sessions"]):
                sessions.report(state, slot, owner, closed)
            transfer(state, states.data, states.offsets[owner], True)
