"""The kernel that takes each account's plays through its sessions and its people."""

from typing import Any

from whoplays.compiled import Array, inner, kernel, prefetch
from whoplays.engine import belief as beliefs
from whoplays.engine import memory, recording, sessions
from whoplays.engine.batch import Batch, Model, Output, Rules
from whoplays.engine.evidence import Room, count_plays, describe, embed_latest, weigh
from whoplays.engine.home import Home, home_of, id_of, number_of
from whoplays.engine.recording import Work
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
    transfer,
)  # fmt: skip
from whoplays.keys import find, key_of
from whoplays.snapshot.parts import GUEST, People

DOUBT = 0.1  # belief in a handover above which a play may be the next person's
# A session is learned as its person's only if belief in them is above the first and belief in a guest below the
# second. One visit of a guest, learned wrongly, would make all their later visits look like that person's.
LEARN_ABOVE, LEARN_GUEST_BELOW = 0.6, 0.15


@kernel
def assign(model: Model, rules: Rules, batch: Batch, out: Output, work: Work, room: Room) -> int:
    """Returns the number of requests for lists."""
    state, window, pool, people, requests = work.state, work.window, work.pool, model.people, 0
    for owner in range(len(batch.accounts)):
        account = find(model.accounts.lookup, batch.accounts[owner])
        home = home_of(model.accounts, account)
        until = memory.NEVER if rules.paper else model.accounts.until[account] if account >= 0 else -1
        rebased = _load(model, rules, batch, owner, home, until, work, room)
        remembered = pool.span[1]

        for place in range(batch.starts[owner], batch.starts[owner + 1]):
            play = batch.order[place]
            coming = max(batch.rows[batch.order[min(place + 1, len(batch.order) - 1)]], 0)
            prefetch(model.items.vectors[coming])
            prefetch(model.items.group[coming : coming + 1])
            prefetch(model.items.plays[coming : coming + 1])
            answer, time, device = out.answers[play], batch.times[play], key_of(batch.devices, play)
            window.items[0], window.groups[0] = memory.with_group(model.items, batch.rows[play], batch.items[play])
            answer["item"], answer["people"], answer["split"] = max(window.items[0], -1), max(home.people, 1), NO_SPLIT

            repeat = sessions.find_repeat(state, batch.events[play], batch.items[play])
            if repeat >= 0:
                before = state.recent[repeat]
                _answer(answer, before["session"], before["person"], before["confidence"])
                continue

            slot, known_device = sessions.find_session(state, device, time, rules.timeout)
            split, length = NO_SPLIT if slot >= 0 else TIMEOUT if known_device else FIRST, 0
            if slot >= 0:
                session = state.sessions[slot]
                length, earliest = sessions.gather(state, window, session)
                forgotten = length < session["plays"] and sessions.seconds_of(time) <= earliest
                if time < session["end"] and (forgotten or not session["open"]):
                    # It may be a repeat that is no longer among the recent plays, so it must not count again.
                    _answer(answer, session["id"], session["person"], session["confidence"])
                    continue
                if length and sessions.far_apart(model.items, window.items[0], window.items[1], rules.cutoff):
                    split, length = DISTANCE, 0
            if split != NO_SPLIT:
                slot = recording.begin(work, batch, owner, play, split, until, GUEST)
            session, belief = state.sessions[slot], state.beliefs[slot]

            person, sure, confidence = GUEST, 0.0, 0.0
            if rules.paper and home.people:
                person, sure, confidence = (
                    _by_exemplar(model, home, session, window.items[: length + 1], rules.rho, room),
                    1.0,
                    1.0,
                )
            elif not rules.paper:
                beliefs.fill_priors(people, home, device, time, room.priors)
                if not session["open"]:
                    _resume(people, home, session, belief, room)
                if home.people:
                    features, gap = out.features[play % len(out.features)], abs(time - session["end"])
                    answer["kind"] = _score(model, rules.total_plays, home, work, length + 1, gap, room, features)
                    leader, changed = beliefs.update(belief, room.scores, room.priors, home.people, session["plays"])
                    person = leader if leader < home.people else GUEST
                    sure = confidence = belief[STAYED, leader] + belief[CHANGED, leader]
                    guest = belief[STAYED, home.people] + belief[CHANGED, home.people]
                    if belief[CHANGED, leader] > beliefs.SURE_OF_HANDOVER and rules.handovers:
                        slot = recording.begin(
                            work, batch, owner, play, HANDOVER, until, id_of(people.rows, home, person)
                        )
                        beliefs.hand_over(belief, state.beliefs[slot])
                        session, split, length = state.sessions[slot], HANDOVER, 0
                    else:
                        session["doubted"] = min(session["doubted"] + 1, recording.SPARE) if changed > DOUBT else 0
                    clear = sure > LEARN_ABOVE and guest < LEARN_GUEST_BELOW
                    session["learner"] = id_of(people.rows, home, person) if clear else GUEST
                    if person != GUEST:
                        certainty = people.rows[home.first_person + person]["certainty"]
                        confidence = beliefs.calibrated(model.calibration, sure) * certainty

            person_id = id_of(people.rows, home, person)
            due = split != NO_SPLIT or person_id != session["person"]
            recording.record(work, session, batch, play, person_id, round(1000 * confidence), until)
            _answer(answer, session["id"], person_id, session["confidence"])
            answer["split"] = split
            if rules.list_every and (due or session["plays"] % rules.list_every == 0):
                _request(out.requests[requests], play, account, person, sure, work, length + 1)
                requests += 1

        out.states.offsets[owner + 1] = transfer(state, out.states.data, out.states.offsets[owner], True)
        at = out.memories.offsets[owner]
        out.memories.offsets[owner + 1] = (
            memory.pack(pool, out.memories.data, at) if rebased or pool.span[1] != remembered else at
        )
    return requests


@inner
def _load(model: Model, rules: Rules, batch: Batch, owner: int, home: Home, until: int, work: Work, room: Room) -> bool:
    """Unpack an account and bring it up to this snapshot. Returns whether that changed its memory."""
    state, window, pool, memories = work.state, work.window, work.pool, batch.memories
    head = state.head[0]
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
    """Start the belief from what the session's record says, which for a new session is nothing."""
    person, confidence = number_of(people.rows, home, session["person"]), session["confidence"] / 1000
    if person == GUEST:  # truly a guest, or someone whom this snapshot no longer has
        person, confidence = home.people, confidence if session["person"] == GUEST else 0.0
    beliefs.start_belief(belief, room.priors, home.people, person, confidence)


@inner
def _by_exemplar(model: Model, home: Home, session: Any, played: Array, rho: int, room: Room) -> int:
    people = model.people
    person = number_of(people.rows, home, session["person"])
    if person != GUEST and 0 < rho <= session["plays"]:
        return person
    embed_latest(model.items.vectors, played, room)
    return beliefs.nearest_person(people.exemplar_starts, people.exemplars, home.first_person, home.people, room.vector)


@inner
def _score(
    model: Model, total_plays: int, home: Home, work: Work, length: int, gap: int, room: Room, features: Array
) -> int:
    """Put the evidence of the window's newest play into `room.scores`, and return its kind."""
    played, groups, learned = work.window.items[:length], work.window.groups[:length], work.state.head[0]["learned"]
    group_key = len(model.items.group) + groups[0] if played[0] >= 0 else -1
    count_plays(model.tallies, model.people.rows, home, played[0], groups[0], group_key, work.pool, learned, room)
    kind = describe(model.items, model.people, home, played, groups, gap, total_plays, room, features)
    weigh(model.evidence, kind, features, home.people, room.scores)
    return kind


@inner
def _answer(answer: Any, session: int, person_id: int, confidence: int) -> None:
    answer["session"], answer["person"], answer["confidence"] = session, person_id, confidence


@inner
def _request(request: Any, play: int, account: int, person: int, belief: float, work: Work, length: int) -> None:
    request["play"], request["account"], request["person"], request["belief"] = play, account, person, belief
    request["memory_start"], request["memory_end"] = work.pool.span[0], work.pool.span[1]
    request["learned"], request["length"] = work.state.head[0]["learned"], length
    for back in range(length):
        request["items"][back] = work.window.items[back]
