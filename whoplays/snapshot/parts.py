"""The arrays of a snapshot. A field named `x_starts` gives each row's range in the arrays that hold its x."""

from typing import NamedTuple

import numpy as np

from whoplays.compiled import Array, inner
from whoplays.keys import Lookup, combine
from whoplays.texts import Texts

GUEST = -1  # in place of a person's number or id
MAX_PEOPLE = 8  # of an account, by the default method; the paper's may find up to 127


class Names(NamedTuple):
    items: Texts
    titles: Texts
    groups: Texts
    topics: Texts
    accounts: Texts


class Items(NamedTuple):
    """Numbered group by group, the most played first. A group is an artist, a category or the like."""

    lookup: Lookup
    group: Array
    plays: Array
    vectors: Array
    topic: Array  # -1 for none
    topic_centres: Array
    group_starts: Array
    group_plays: Array


class Links(NamedTuple):
    """What everyone's plays say about going from one item to another."""

    follower_starts: Array
    followers: Array  # items played soon after this one, the likeliest first
    follower_shares: Array
    neighbour_starts: Array
    neighbours: Array  # items with the nearest vectors
    popular: Array


class Accounts(NamedTuple):
    lookup: Lookup
    people_starts: Array
    play_starts: Array
    tally_starts: Array
    until: Array  # epoch seconds up to which the snapshot holds the account's plays
    shared: Array  # the probability of more than one person; NaN for not enough data
    next_person: Array  # the lowest id never given out


class Former(NamedTuple):
    """Accounts that have left the history. Should one come back, its old ids must not go to other people."""

    keys: Array
    next_person: Array


# No stored record sets `align`: a file drops that flag, and the kernels would compile a second time.
PERSON = np.dtype(
    [
        ("id", np.int32),
        ("share", np.float32),  # of the account's plays
        ("lately", np.float32),  # of its recent sessions
        ("certainty", np.float32),  # the expected share of their plays that is truly one person's
        ("new_device", np.float32),  # as `device_ratios`, for any other device
    ]
)


class People(NamedTuple):
    rows: Array  # of PERSON
    habits: Array  # log-ratios to everyone; see whoplays.engine.evidence
    hour_ratios: Array  # how much likelier than the account they are to start a session in each UTC hour
    devices: Array  # keys of the account's usual devices
    device_ratios: Array  # as `hour_ratios`
    exemplar_starts: Array
    exemplars: Array  # the session vector of each of their tastes
    list_starts: Array
    lists: Array  # items to offer them whatever they are playing, best first


TALLY = np.dtype(
    [
        ("key", np.int32),  # an item, or the number of items plus a group
        ("person", np.int32),  # the person's number in the account
        ("plays", np.float32),
        ("recent", np.float32),  # the plays, faded by RECENT_PLAYS
        ("latest", np.float32),  # and by LATEST_PLAYS
        ("first", np.int32),  # an item: its first entry of `positions`; a group: the tally of its first item
    ]
)
# A play's weight falls by 1/e when this many more plays of its account have come.
RECENT_PLAYS, LATEST_PLAYS = 3000.0, 300.0


class Tallies(NamedTuple):
    """Who played what, ordered by account, key and person."""

    rows: Array  # of TALLY
    slots: Array  # an open-addressed table for each account, with two slots a tally
    positions: Array  # each item tally's plays in `Past`, oldest first


class Past(NamedTuple):
    """The history, by account and then session. Sessions are split at handovers too."""

    item: Array
    time: Array
    person: Array  # their number in the account, or GUEST
    split: Array  # as the engine's
    confidence: Array


class Weights(NamedTuple):
    evidence: Array  # see whoplays.engine.evidence
    calibration: Array  # the chance of being right, at evenly spaced beliefs from 0 to 1
    linear: Array  # the ranker: linear . x + output . relu(hidden @ x + bias)
    hidden: Array
    bias: Array
    output: Array


@inner
def home_slot(key: int, first: int, end: int) -> int:
    """Where the search for a key begins, among the slots of the tallies from `first` to `end`."""
    return 2 * first + (((combine(0, key) & 0xFFFFFFFF) * (end - first)) >> 31)


@inner
def find_tally(tallies: Tallies, first: int, end: int, key: int) -> int:
    """The key's first tally among an account's, or `end`."""
    if first == end or key < 0:
        return end
    slot = home_slot(key, first, end)
    while tallies.slots[slot] >= 0:
        if tallies.rows[tallies.slots[slot]]["key"] == key:
            return tallies.slots[slot]
        slot = slot + 1 if slot + 1 < 2 * end else 2 * first
    return end
