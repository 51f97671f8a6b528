"""How plays change an account: sessions begin and close, summaries go out, and plays move into the memory."""

from typing import Any, NamedTuple

import numpy as np

from whoplays.compiled import Array, inner, kernel
from whoplays.engine.batch import Batch
from whoplays.engine.memory import Pool, append
from whoplays.engine.sessions import Window, free_slot, seconds_of, session_key
from whoplays.engine.state import HANDOVER, MAX_RECENT, SESSION, State, copy, transfer
from whoplays.keys import key_of
from whoplays.snapshot.parts import GUEST
from whoplays.texts import Texts

SPARE = 8  # a long session's last plays wait to be learned, in case they turn out to be the next person's


class Closed(NamedTuple):
    """Summaries on their way out."""

    size: Array
    sessions: Array
    accounts: Array
    devices: Array
    device_offsets: Array

    @classmethod
    def of(cls, sessions: int, device_bytes: int) -> Closed:
        count, offsets = np.zeros(1, np.int64), np.zeros(sessions + 1, np.int64)
        return cls(
            count, np.empty(sessions, SESSION), np.empty(sessions, np.int32), np.empty(device_bytes, "u1"), offsets
        )


class Work(NamedTuple):
    """The account in hand."""

    state: State
    window: Window
    pool: Pool
    closed: Closed


@inner
def begin(work: Work, batch: Batch, owner: int, play: int, split: int, until: int, heir: int) -> int:
    """Begin a session with this play, closing those that it follows or displaces, and return its slot.

    After a handover, the old session's doubted plays are learned as those of `heir`.
    """
    state, time, device, new = work.state, batch.times[play], key_of(batch.devices, play), -1
    for displacing in (False, True):
        if displacing:
            new = free_slot(state, device)
        for slot in range(state.head[0]["sessions"]):
            old = state.sessions[slot]
            if old["open"] and (slot == new or (old["device"] == device and old["start"] <= time)):
                _learn(work, old["id"], old["learner"], old["doubted"] * (split == HANDOVER), until)
                _learn(work, old["id"], heir, 0, until)
                _report(state, slot, owner, work.closed)
                old["open"] = False
    session, start = state.sessions[new], batch.devices.offsets[play]
    session["id"] = session_key(batch.accounts[owner], device, batch.events[play], time)
    session["device"], session["start"], session["end"], session["split"] = device, time, time, split
    session["person"], session["learner"] = GUEST, GUEST
    session["plays"], session["confidence"], session["doubted"] = 0, 0, 0
    size = min(batch.devices.offsets[play + 1] - start, state.devices.shape[1])
    session["device_bytes"] = copy(batch.devices.data, start, state.devices[new], 0, size)
    return new


@inner
def record(work: Work, session: Any, batch: Batch, play: int, person_id: int, confidence: int, until: int) -> None:
    """Count the play in its session, and make it the newest of the recent plays."""
    state, window, head, time = work.state, work.window, work.state.head[0], batch.times[play]
    session["start"], session["end"] = min(session["start"], time), max(session["end"], time)
    session["plays"], session["used"] = min(session["plays"] + 1, 0x7FFFFFFF), head["plays"]
    session["person"], session["confidence"], session["open"], session["reported"] = person_id, confidence, True, False
    at = head["plays"] & (MAX_RECENT - 1)
    recent = state.recent[at]
    if head["plays"] >= MAX_RECENT and not recent["learned"]:
        for slot in range(head["sessions"]):
            if state.sessions[slot]["id"] == recent["session"]:
                _learn(work, recent["session"], state.sessions[slot]["learner"], SPARE, until)
    recent["item"], recent["session"], recent["event"] = batch.items[play], session["id"], batch.events[play]
    recent["seconds"], recent["person"], recent["confidence"] = seconds_of(time), person_id, confidence
    recent["learned"], window.recent_items[at], window.recent_groups[at] = False, window.items[0], window.groups[0]
    head["plays"] += 1


@kernel
def report_open(states: Texts, state: State, closed: Closed) -> None:
    """Send the summary of every open session, and mark it in `states` as sent."""
    for owner in range(len(states.offsets) - 1):
        if states.offsets[owner + 1] > states.offsets[owner]:
            transfer(state, states.data, states.offsets[owner], False)
            for slot in range(state.head[0]["sessions"]):
                _report(state, slot, owner, closed)
            transfer(state, states.data, states.offsets[owner], True)


@inner
def _learn(work: Work, session: int, person: int, spare: int, until: int) -> None:
    """Move a session's recent plays into the memory as `person`'s, but for those among the account's last `spare`."""
    head, window = work.state.head[0], work.window
    for number in range(max(0, head["plays"] - MAX_RECENT), head["plays"] - spare):
        at = number & (MAX_RECENT - 1)
        play = work.state.recent[at]
        if play["session"] == session and not play["learned"]:
            play["learned"] = True
            if play["seconds"] > until:
                append(
                    work.pool, play["item"], play["seconds"], window.recent_items[at], window.recent_groups[at], person
                )
                head["learned"] = min(head["learned"] + 1, 1 << 30)


@inner
def _report(state: State, slot: int, account: int, closed: Closed) -> None:
    """Send the session's summary, unless it has gone out as it stands."""
    session, at = state.sessions[slot], closed.size[0]
    if not session["reported"]:
        session["reported"] = True
        closed.sessions[at], closed.accounts[at] = session, account
        start = closed.device_offsets[at]
        closed.device_offsets[at + 1] = start + copy(
            state.devices[slot], 0, closed.devices, start, session["device_bytes"]
        )
        closed.size[0] += 1
