"""What ties two clusters of an account together. Every figure is a sum over plays, so merging clusters adds them."""

import math
from typing import NamedTuple

import numpy as np

from batch_trainer.people.account import MARKS, Account
from batch_trainer.people.circumstances import ERAS, FIRST_DEVICE, FIRST_HOUR, SLOTS
from whoplays.compiled import Array, inner, kernel

# Between clusters: links by each mark; links by group, counting more the fewer sessions they span; links by each mark
# that few other accounts have, since strangers share only hits; sessions that come soon after each other; pieces that
# follow each other in a session; and sessions that run at the same time.
NEAR, RARE = MARKS, MARKS + 1
TURNS, FOLLOWS, CLASHES = range(RARE + MARKS, RARE + MARKS + 3)
LINKS = TURNS + 1
RARE_FAME, TURNS_BACK = 0.05, 4  # a mark of this fame counts a quarter as rare; sessions that come soon after
# Of one cluster: its links of each kind, then these, then its sessions in each slot.
SESSIONS, PIECES, FIRST_SLOT = range(LINKS, LINKS + 3)
FEATURES = 5 * LINKS + 21
# The features that are read by name, of those that `describe` writes.
OWN_GROUPS, OWN_SESSIONS, BACKGROUND, ESTRANGED = 1, 5 * LINKS, FEATURES - 2, FEATURES - 1
ISOLATED = math.log(0.99)  # OWN_GROUPS of a cluster whose groups hardly any other plays
ALONE = math.log(0.005)  # BACKGROUND of an account that is all the data


class Ties(NamedTuple):
    between: Array  # float32[clusters, clusters, kinds], symmetric
    totals: Array  # float64[clusters + 1, columns]; the last row is the whole account's
    products: Array  # float64[clusters + 1, clusters + 1]: of the sums of the pieces' vectors


def measure_ties(account: Account, label: Array) -> Ties:
    plays = account.session, account.weight
    between, totals, sums = _count(
        label,
        int(label.max()) + 1,
        account.piece_starts,
        account.vectors,
        *plays,
        *account.circumstances,
        *account.links,
    )
    return Ties(between, totals, sums @ sums.T)


@kernel
def _count(
    label: Array,
    clusters: int,
    piece_starts: Array,
    vectors: Array,
    session: Array,
    weight: Array,
    slots: Array,
    clash: Array,
    mention: Array,
    mention_play: Array,
    repeats: Array,
    first: Array,
    end: Array,
    fame: Array,
) -> tuple[Array, Array, Array]:
    between = np.zeros((clusters, clusters, CLASHES + 1), np.float32)
    totals, sums = np.zeros((clusters + 1, FIRST_SLOT + SLOTS)), np.zeros((clusters + 1, vectors.shape[1]))
    voter = np.empty(len(mention_play), np.int32)
    for one in range(len(voter)):
        voter[one] = label[mention_play[one]]
    piece, opener = 0, np.empty(len(slots), np.int32)
    for play in range(len(label)):
        a = label[play]
        totals[a, SESSIONS] += weight[play]
        for kind in range(slots.shape[1]):
            totals[a, FIRST_SLOT + slots[session[play], kind]] += weight[play]
        if play == 0 or session[play] != session[play - 1]:
            opener[session[play]] = a
            for back in range(1, min(session[play], TURNS_BACK) + 1):
                between[a, opener[session[play] - back], TURNS] += 0.5 / back
        if play == piece_starts[piece]:
            totals[a, PIECES] += 1
            for axis in range(vectors.shape[1]):
                sums[a, axis] += vectors[piece, axis]
                sums[clusters, axis] += vectors[piece, axis]
            if play and session[play] == session[play - 1]:
                between[a, label[play - 1], FOLLOWS] += 1
            elif clash[session[play]] >= 0:
                between[a, label[clash[session[play]]], CLASHES] += 1
            piece += 1
        for kind in range(MARKS):
            one = mention[play, kind]
            if one < 0:
                continue
            part = 1 / (repeats[one] * (end[one] - first[one] - 1))
            rare = part / (1 + fame[one] / RARE_FAME) ** 2
            for other in range(first[one], end[one]):
                if other != one:
                    between[a, voter[other], kind] += part
                    between[a, voter[other], RARE + kind] += rare
            if kind == 0 and one > first[one]:
                gap = session[play] - session[mention_play[one - 1]]
                between[a, voter[one - 1], NEAR] += part / (1 + gap / 4)
    for a in range(clusters):
        for b in range(a + 1):
            for kind in range(CLASHES + 1):
                between[a, b, kind] = between[b, a, kind] = (between[a, b, kind] + between[b, a, kind]) / 2
    for a in range(clusters):
        for b in range(clusters):
            for kind in range(LINKS):
                totals[a, kind] += between[a, b, kind]
        for column in range(totals.shape[1]):
            totals[clusters, column] += totals[a, column]
    return between, totals, sums


@inner
def describe(between: Array, totals: Array, products: Array, a: int, b: int, out: Array) -> None:
    """The features of a pair of clusters, the one with fewer sessions first.

    The last is above 0 for *estranged* clusters: they alternate through the account's life, yet share under a twentieth
    of the items that chance would have them share. The judges are too small to work that out for themselves.
    """
    if totals[a, SESSIONS] > totals[b, SESSIONS]:
        a, b = b, a
    whole = len(totals) - 1
    for kind in range(LINKS):
        cut, small, large = between[a, b, kind] + 0.05, totals[a, kind] + 0.2, totals[b, kind] + 0.2
        out[5 * kind] = cut / (small * large / (totals[whole, kind] + 0.2) + 0.05)
        out[5 * kind + 1] = (between[a, a, kind] + 0.1) / small
        out[5 * kind + 2] = (between[b, b, kind] + 0.1) / large
        out[5 * kind + 3] = small / (totals[a, PIECES] + 0.5)
        out[5 * kind + 4] = large / (totals[b, PIECES] + 0.5)
    at = 5 * LINKS
    out[at], out[at + 1] = totals[a, SESSIONS] + 0.2, totals[b, SESSIONS] + 0.2
    out[at + 2], out[at + 3] = totals[a, PIECES] + 0.5, totals[b, PIECES] + 0.5
    out[at + 4], out[at + 5] = totals[whole, SESSIONS], totals[whole, PIECES]
    out[at + 6] = between[a, b, FOLLOWS] + 0.1
    for feature in range(at + 7):
        out[feature] = math.log(out[feature])
    overlap = alone_a = alone_b = 0.0
    for era in range(FIRST_SLOT, FIRST_SLOT + ERAS):
        part_a, part_b = totals[a, era] / totals[a, SESSIONS], totals[b, era] / totals[b, SESSIONS]
        overlap += math.sqrt(part_a * part_b)
        alone_a += math.sqrt(part_a / ERAS)
        alone_b += math.sqrt(part_b / ERAS)
    out[at + 7], out[at + 8], out[at + 9] = overlap, alone_a, alone_b
    out[at + 10] = products[a, b] / math.sqrt(products[a, a] * products[b, b] + 1e-9)
    # The same cosine about the account's own mean.
    share_a, share_b = totals[a, PIECES] / totals[whole, PIECES], totals[b, PIECES] / totals[whole, PIECES]
    mean = products[whole, whole]
    both = products[a, b] - share_a * products[b, whole] - share_b * products[a, whole] + share_a * share_b * mean
    own_a = products[a, a] - 2 * share_a * products[a, whole] + share_a * share_a * mean
    own_b = products[b, b] - 2 * share_b * products[b, whole] + share_b * share_b * mean
    out[at + 11] = both / math.sqrt(abs(own_a * own_b) + 1e-9)
    out[at + 12], out[at + 13] = _habits(totals, a, b, FIRST_HOUR, FIRST_DEVICE)
    out[at + 14], out[at + 15] = _habits(totals, a, b, FIRST_DEVICE, SLOTS)
    out[at + 16] = math.log(1 + 2 * between[a, b, CLASHES])
    out[at + 17] = math.log(1 + between[a, a, CLASHES] + between[b, b, CLASHES])
    out[at + 18] = min(out[0], out[5])
    # Near 0 where the account is most of the data set, so that its halves point apart whoever played them.
    out[BACKGROUND] = math.log(mean / totals[whole, PIECES] ** 2 + 0.003)
    out[ESTRANGED] = 0
    # Few sessions overlap less by chance alone.
    if overlap > 0.95 - 3.5 / totals[a, SESSIONS] - 3.5 / totals[b, SESSIONS] and totals[a, SESSIONS] > 6:
        expected = totals[a, 1] * totals[b, 1] / (totals[a, 1] + totals[b, 1] + 1e-9)
        out[ESTRANGED] = math.log(max(1, 0.05 * expected / (between[a, b, 1] + 0.5)))


@inner
def _habits(totals: Array, a: int, b: int, first: int, end: int) -> tuple[float, float]:
    """How much likelier than chance two clusters are to share a slot (a log), and how far they differ (0 to 1)."""
    size_a, size_b, whole = totals[a, SESSIONS], totals[b, SESSIONS], len(totals) - 1
    lift, chi_square = 0.0, 1.0
    for slot in range(FIRST_SLOT + first, FIRST_SLOT + end):
        in_a, in_b = totals[a, slot], totals[b, slot]
        if in_a + in_b > 0:
            lift += in_a * in_b * totals[whole, SESSIONS] / totals[whole, slot]
            chi_square += (in_a * size_b - in_b * size_a) ** 2 / (size_a * size_b * (in_a + in_b)) - 1
    return math.log((lift + size_a + size_b) / (size_a * size_b + size_a + size_b)), chi_square / (size_a + size_b + 8)


@inner
def absorb(between: Array, totals: Array, products: Array, a: int, b: int) -> None:
    """Add cluster b to cluster a."""
    for kind in range(between.shape[2]):
        for other in range(len(between)):
            between[a, other, kind] += between[b, other, kind]
        for other in range(len(between)):
            between[other, a, kind] += between[other, b, kind]
    for other in range(len(products)):
        products[a, other] += products[b, other]
    for other in range(len(products)):
        products[other, a] += products[other, b]
    for column in range(totals.shape[1]):
        totals[a, column] += totals[b, column]
