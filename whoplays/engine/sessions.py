"""Which session a play belongs to.

A play joins the session of its device that it falls within the timeout of, and otherwise begins one. A device
keeps its last few sessions, and a new one closes only those that lie before it. So a play from last week or
from years ahead gets a session of its own, and the true one goes on.
"""

from typing import Any, NamedTuple

import numpy as np

from whoplays.compiled import Array, inner, kernel
from whoplays.engine.state import MAX_DEVICE_SESSIONS, MAX_RECENT, MAX_SESSIONS, State
from whoplays.keys import combine, keys_of
from whoplays.plays import Plays
from whoplays.snapshot.parts import Items
from whoplays.vectors import squared_distance


class Window(NamedTuple):
    """The rows and groups of the state's recent plays, and of those in the session in hand, newest first."""

    recent_items: Array
    recent_groups: Array
    items: Array
    groups: Array

    @classmethod
    def blank(cls) -> Window:
        return cls(*np.zeros((4, MAX_RECENT), np.int32))


@inner
def session_key(account: int, device: int, event: int, time: int) -> int:
    """A session is named after its first play, so no counter has to survive anything."""
    return combine(combine(combine(account, device), event), time)


def session_keys(firsts: Plays) -> Array:
    """The keys of the sessions that these plays begin."""
    return _session_keys(
        keys_of(firsts.account_id), keys_of(firsts.device_id), keys_of(firsts.event_id), firsts.timestamp
    )


@kernel
def _session_keys(accounts: Array, devices: Array, events: Array, times: Array) -> Array:
    keys = np.empty(len(times), np.int64)
    for at in range(len(times)):
        keys[at] = session_key(accounts[at], devices[at], events[at], times[at])
    return keys


@inner
def seconds_of(time: int) -> int:
    return min(time // 1000, 0xFFFFFFFF)


@inner
def find_repeat(state: State, event: int, item: int) -> int:
    """The recent play with this event id and item, or -1."""
    for at in range(min(state.head[0]["plays"], MAX_RECENT)):
        if state.recent[at]["event"] == np.int32(event) and state.recent[at]["item"] == item:
            return at
    return -1


@inner
def find_session(state: State, device: int, time: int, timeout: int) -> tuple[int, bool]:
    """The slot of the play's session or -1, and whether the device has any session."""
    best, best_rank, known = -1, (False, 0, 0), False
    for slot in range(state.head[0]["sessions"]):
        session = state.sessions[slot]
        if session["device"] == device:
            known = True
            # The latest to have begun by then, or failing that the next to begin.
            rank = (session["start"] <= time, -abs(time - session["start"]), session["used"])
            if session["start"] - timeout <= time <= session["end"] + timeout and (best < 0 or rank > best_rank):
                best, best_rank = slot, rank
    return best, known


@inner
def free_slot(state: State, device: int) -> int:
    """An unused slot, or else the least recently used, of this device if it has its fill, closed ones first."""
    count, theirs, best = state.head[0]["sessions"], 0, -1
    for slot in range(count):
        theirs += state.sessions[slot]["device"] == device
    if theirs < MAX_DEVICE_SESSIONS and count < MAX_SESSIONS:
        state.head[0]["sessions"] += 1
        state.sessions[count]["open"] = False
        return count
    for slot in range(count):
        session, rival = state.sessions[slot], state.sessions[max(best, 0)]
        eligible = theirs < MAX_DEVICE_SESSIONS or session["device"] == device
        if eligible and (best < 0 or (session["open"], session["used"]) < (rival["open"], rival["used"])):
            best = slot
    return best


@inner
def gather(state: State, window: Window, session: Any) -> tuple[int, int]:
    """Fill the window from place 1 on with the session's recent plays. Returns their number and earliest second."""
    plays, length, earliest = state.head[0]["plays"], 0, 0xFFFFFFFF
    for back in range(1, min(plays + 1, MAX_RECENT)):
        at = (plays - back) & (MAX_RECENT - 1)
        if state.recent[at]["session"] == session["id"]:
            length, earliest = length + 1, min(earliest, state.recent[at]["seconds"])
            window.items[length], window.groups[length] = window.recent_items[at], window.recent_groups[at]
    return length, earliest


@inner
def far_apart(items: Items, item: int, before: int, cutoff: float) -> bool:
    """The thesis's rule: the centres of two consecutive items' topics are further apart than the cutoff."""
    if cutoff == np.inf or min(item, before) < 0 or min(items.topic[item], items.topic[before]) < 0:
        return False
    return (
        squared_distance(items.topic_centres[items.topic[item]], items.topic_centres[items.topic[before]]) > cutoff**2
    )
