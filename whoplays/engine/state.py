"""An account's state: its latest sessions and plays, unpacked for the kernels and packed for storage.

Packed, it is the HEAD, the RECENT plays, and for each SESSION its record, its device id and, if it is open,
its belief. It names items by key and people by id, so it outlives the snapshot under which it was written.
"""

from typing import NamedTuple

import numpy as np

from whoplays.compiled import Array, inner
from whoplays.plays import MAX_ID_BYTES
from whoplays.snapshot.parts import MAX_PEOPLE

FORMAT = 1
MAX_SESSIONS, MAX_DEVICE_SESSIONS, MAX_RECENT = 32, 4, 32
SPLITS = (None, "first", "timeout", "distance", "handover")
NO_SPLIT, FIRST, TIMEOUT, DISTANCE, HANDOVER = range(len(SPLITS))

HEAD = np.dtype(
    [
        ("format", "<i2"),
        ("sessions", "<i2"),
        ("learned", "<i4"),  # plays that went into the memory since this snapshot
        ("snapshot", "<i8"),
        ("plays", "<i8"),  # play n is RECENT n % MAX_RECENT
    ]
)
SESSION = np.dtype(
    [
        ("id", "<i8"),
        ("device", "<i8"),
        ("start", "<i8"),
        ("end", "<i8"),
        ("used", "<u4"),  # the account's count of plays when it last took one
        ("learner", "<i4"),  # the id of the person whose plays it counts as, or GUEST
        ("plays", "<i4"),
        ("person", "<i4"),  # an id, or GUEST
        ("confidence", "<i2"),  # in thousandths
        ("device_bytes", "<i2"),
        ("split", "u1"),
        ("open", "u1"),
        ("reported", "u1"),  # its summary, as it now stands, has gone out
        ("doubted", "u1"),  # how many of its last plays may already be the next person's
    ]
)
RECENT = np.dtype(
    [
        ("item", "<i8"),
        ("session", "<i8"),
        ("event", "<i4"),
        ("seconds", "<u4"),
        ("person", "<i4"),
        ("confidence", "<i2"),
        ("learned", "<i2"),
    ]
)
STAYED, CHANGED = 0, 1  # a belief's rows: the session's first person is still playing; another took over
_BELIEF = np.dtype(("<f4", (2, MAX_PEOPLE + 1)))  # the column after the account's people is the guest's
_LAYOUT = np.dtype(
    [
        ("head", HEAD, (1,)),
        ("recent", RECENT, (MAX_RECENT,)),
        ("sessions", SESSION, (MAX_SESSIONS,)),
        ("beliefs", _BELIEF, (MAX_SESSIONS,)),
        ("devices", "u1", (MAX_SESSIONS, MAX_ID_BYTES)),
    ]
)
_HEAD_BYTES, _RECENT_BYTES, _SESSION_BYTES, _BELIEF_BYTES = (kind.itemsize for kind in (HEAD, RECENT, SESSION, _BELIEF))
_SESSIONS_AT = _HEAD_BYTES + MAX_RECENT * _RECENT_BYTES
_BELIEFS_AT = _SESSIONS_AT + MAX_SESSIONS * _SESSION_BYTES
_DEVICES_AT = _BELIEFS_AT + MAX_SESSIONS * _BELIEF_BYTES
MAX_GROWTH = _HEAD_BYTES + _RECENT_BYTES + _SESSION_BYTES + _BELIEF_BYTES  # bytes for a play, besides its device id


class State(NamedTuple):
    """Room for one account. The fields after `raw` are views of it."""

    raw: Array
    head: Array
    recent: Array
    sessions: Array
    beliefs: Array
    devices: Array

    @classmethod
    def blank(cls) -> State:
        whole = np.zeros(1, _LAYOUT)
        return cls(whole.view(np.uint8), *(whole[name][0] for name in cls._fields[1:]))


@inner
def copy(source: Array, start: int, target: Array, at: int, size: int) -> int:
    """Returns `size`. Slicing first lets the loop become a block copy."""
    source, target = source[start : start + size], target[at : at + size]
    for k in range(min(len(source), len(target))):
        target[k] = source[k]
    return size


@inner
def _transfer(state: State, packed: Array, at: int, raw_at: int, size: int, packing: bool) -> int:
    return copy(state.raw, raw_at, packed, at, size) if packing else copy(packed, at, state.raw, raw_at, size)


@inner
def transfer(state: State, packed: Array, at: int, packing: bool) -> int:
    """Pack the state into `packed` from `at` on, or unpack it from there. Returns where it ends."""
    head = state.head[0]
    at += _transfer(state, packed, at, 0, _HEAD_BYTES, packing)
    at += _transfer(state, packed, at, _HEAD_BYTES, min(head["plays"], MAX_RECENT) * _RECENT_BYTES, packing)
    for slot in range(min(head["sessions"], MAX_SESSIONS)):
        session = state.sessions[slot]
        at += _transfer(state, packed, at, _SESSIONS_AT + slot * _SESSION_BYTES, _SESSION_BYTES, packing)
        at += _transfer(state, packed, at, _DEVICES_AT + slot * MAX_ID_BYTES, session["device_bytes"], packing)
        if session["open"]:
            at += _transfer(state, packed, at, _BELIEFS_AT + slot * _BELIEF_BYTES, _BELIEF_BYTES, packing)
    return at
