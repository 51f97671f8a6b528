"""Gives each stretch of a session to the cluster that the account's other sessions speak for."""

import math
from itertools import pairwise

import numpy as np

from batch_trainer.people.account import MARKS, PIECE, Account
from batch_trainer.people.circumstances import SIZE_POWER, priors
from batch_trainer.people.manners import resemblance
from whoplays.compiled import Array, inner, kernel

LEAST_SMOOTHING, LEAST_FAME = 0.2, 0.02  # votes; a share of accounts
GROUP_STRENGTH, ITEM_STRENGTH, VECTOR_STRENGTH = 0.5, 0.55, 1.2  # below naive Bayes, as a session's plays go together
REPEAT_POWER = 0.7  # each of a mention's n plays counts n ** -REPEAT_POWER
SWITCH = 0.002  # the chance of a handover at each play


def relabel(account: Account, label: Array, starts: Array, habits: bool = False) -> tuple[Array, Array]:
    """New labels, numbered from 0 by falling size, and their probabilities.

    The plays between two `starts` get one label. With `habits`, a session's circumstances and manners count too.
    """
    label, confidence = label.copy(), np.empty(len(label), np.float32)
    sessions, clusters = len(account.session_starts) - 1, label.max() + 1
    cells = np.bincount(account.session * clusters + label, account.weight, sessions * clusters)
    belongs = cells.astype(np.float32).reshape(sessions, clusters)
    mentions = np.bincount(label, account.moves + 0.2)
    piece = np.searchsorted(account.piece_starts, starts[:-1], "right") - 1
    part = VECTOR_STRENGTH * np.diff(starts) / np.maximum(np.diff(account.piece_starts), PIECE / 2)[piece]
    evidence = _likeness(account, belongs)[piece] * part.astype(np.float32)[:, None]
    if habits:
        prior, firsts = priors(account.circumstances.slots, belongs), starts[:-1]
        part = (np.diff(starts) * account.weight[firsts]).astype(np.float32)
        # A session with no link has a guessed label. If those taught manners, they would hold each other in place.
        linked = np.maximum.reduceat(account.links.mention[:, 0] >= 0, account.session_starts[:-1])
        evidence += resemblance(account.manners, belongs * linked[:, None])[account.session[firsts]] * part[:, None]
    else:
        size = belongs.sum(axis=0) ** SIZE_POWER
        prior = np.tile(size / size.sum(), (sessions, 1))
    chances = mentions / mentions.sum(), _smoothing(account, label), prior.astype(np.float32)
    _sweep(label, confidence, evidence, *chances, starts, account.session, *account.links[:-1])
    return by_size(account, label), confidence


def _smoothing(account: Account, label: Array) -> Array:
    """For each mention, the votes that chance is worth: 1 / agreement - 1, as in a Polya urn, and more for a hit.

    Agreement is how much more often than chance successive mentions of that kind have one label. A catalog whose groups
    say nothing about people is thereby ignored.
    """
    links = account.links
    smoothing = links.fame + np.float32(LEAST_FAME)
    voter, later = label[links.play], links.first < np.arange(len(links.first))
    agrees = later[1:] & (voter[1:] == voter[:-1])
    for start, end in pairwise(account.kind_starts):
        if end > start:
            chance = ((np.bincount(voter[start:end]) / (end - start)) ** 2).sum()
            observed = (np.count_nonzero(agrees[start : end - 1]) + 1) / (np.count_nonzero(later[start:end]) + 1)
            agreement = max((observed - chance) / (1.001 - chance), 0.01)
            typical = np.exp(np.log(smoothing[start:end]).mean())
            smoothing[start:end] *= max(1 / agreement - 1, LEAST_SMOOTHING) / typical
    return smoothing


def _likeness(account: Account, belongs: Array) -> Array:
    """The cosine of each piece with each cluster, taken without the piece's own session.

    It places the plays whose groups the account has never played otherwise.
    """
    firsts, (pieces, sessions) = account.piece_starts[:-1], account.directions
    session = account.session[firsts]
    sums = sessions.T @ belongs
    lengths = (sums**2).sum(axis=0) - belongs * (2 * sessions @ sums - belongs * (sessions**2).sum(1, keepdims=True))
    products = pieces @ sums - belongs[session] * np.vecdot(pieces, sessions[session])[:, None]
    return products / np.sqrt(np.abs(lengths) + 1)[session]


def by_size(account: Account, label: Array) -> Array:
    """Number the labels in use from 0, the one with most sessions first."""
    return np.argsort(np.argsort(-np.bincount(label, account.weight), kind="stable")).astype(np.int32)[label]


@kernel
def _sweep(
    label: Array,
    confidence: Array,
    evidence: Array,
    share: Array,
    smoothing: Array,
    prior: Array,
    starts: Array,
    session: Array,
    mention: Array,
    mention_play: Array,
    repeats: Array,
    first: Array,
    end: Array,
) -> None:
    """Relabel one session after another, in place, by a hidden Markov model over its stretches.

    A mention's evidence for cluster k is log(1 + votes[k] / (smoothing * share[k])), where the votes are the labels
    of the mentions linked to it. Its plays divide that evidence among them.
    """
    stretches, clusters = len(starts) - 1, len(share)
    voter = np.empty(len(mention_play), np.int32)
    for one in range(len(voter)):
        voter[one] = label[mention_play[one]]
    votes = np.zeros(clusters)
    belief = np.zeros((stretches, clusters), np.float32)
    opening = 0
    for stretch in range(stretches):
        for play in range(starts[stretch], starts[stretch + 1]):
            for kind in range(MARKS):
                one = mention[play, kind]
                if one < 0:
                    continue
                for other in range(first[one], end[one]):
                    if other != one:
                        votes[voter[other]] += 1
                strength = (ITEM_STRENGTH if kind else GROUP_STRENGTH) * (
                    1.0 if repeats[one] == 1 else repeats[one] ** -REPEAT_POWER
                )
                for other in range(first[one], end[one]):
                    k = voter[other]
                    if votes[k] > 0:
                        evidence[stretch, k] += strength * math.log(1 + votes[k] / (smoothing[one] * share[k]))
                        votes[k] = 0
        closing = stretch + 1
        if closing < stretches and session[starts[closing]] == session[starts[stretch]]:
            continue
        switch = SWITCH * (starts[closing] - starts[opening]) / (closing - opening)
        _smooth(evidence, belief, prior[session[starts[opening]]], switch, opening, closing)
        for done in range(opening, closing):
            best = 0
            for k in range(clusters):
                if belief[done, k] > belief[done, best]:
                    best = k
            for play in range(starts[done], starts[done + 1]):
                label[play], confidence[play] = best, belief[done, best]
                for kind in range(MARKS):
                    if mention[play, kind] >= 0 and mention_play[mention[play, kind]] == play:
                        voter[mention[play, kind]] = best
        opening = closing


@inner
def _smooth(evidence: Array, belief: Array, share: Array, switch: float, opening: int, closing: int) -> None:
    """Forward and backward over one session. With probability `switch` the next stretch's cluster is drawn afresh."""
    clusters = len(share)
    for stretch in range(opening, closing):
        top, total = -np.inf, 0.0
        for k in range(clusters):
            top = max(top, evidence[stretch, k])
        for k in range(clusters):
            prior = share[k] if stretch == opening else (1 - switch) * belief[stretch - 1, k] + switch * share[k]
            belief[stretch, k] = prior * math.exp(evidence[stretch, k] - top)
            total += belief[stretch, k]
        for k in range(clusters):
            belief[stretch, k] /= total
    for stretch in range(closing - 2, opening - 1, -1):
        fresh = 0.0
        for k in range(clusters):
            fresh += (
                switch * share[k] * belief[stretch + 1, k] / ((1 - switch) * belief[stretch, k] + switch * share[k])
            )
        for k in range(clusters):
            stay = (1 - switch) * belief[stretch + 1, k] / ((1 - switch) * belief[stretch, k] + switch * share[k])
            belief[stretch, k] *= stay + fresh
