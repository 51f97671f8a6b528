"""What goes into the kernel that assigns plays, and what comes out."""

from typing import NamedTuple

import numpy as np

from whoplays.compiled import Array
from whoplays.engine.state import MAX_RECENT
from whoplays.snapshot.parts import Accounts, Items, People, Tallies
from whoplays.texts import Texts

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
    rows: Array  # of the items, or -1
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
