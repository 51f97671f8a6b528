"""Gives each stretch of a session to the cluster that the account's other sessions speak for."""

import math

import numpy as np

from batch_trainer.people.account import MARKS, Account
from batch_trainer.people.circumstances import priors
from whoplays.compiled import Array, inner, kernel

# smoothing; strength of a group, an item, a step; repeat power; switch
PARAMS = np.array([0.15, 0.55, 0.4, 0.1, 0.7, 0.004])


def relabel(account: Account, label: Array, starts: Array, habits: bool = False) -> tuple[Array, Array]:
    """New labels, numbered from 0 by falling size, and their probabilities.

    The plays between two `starts` get one label.
    """
    label, confidence = label.copy(), np.empty(len(label), np.float32)
    sessions, clusters = len(account.session_starts) - 1, label.max() + 1
    belongs = np.bincount(account.session * clusters + label, account.weight, sessions * clusters).reshape(sessions, -1)
    share = belongs.mean(axis=0)
    prior = priors(account.circumstances.slots, belongs) if habits and clusters > 1 else np.tile(share, (sessions, 1))
    _sweep(label, confidence, share, prior, starts, account.session, *account.links, PARAMS)
    return by_size(account, label), confidence


def by_size(account: Account, label: Array) -> Array:
    """Number the labels in use from 0, the one with most sessions first."""
    return np.argsort(np.argsort(-np.bincount(label, account.weight), kind="stable")).astype(np.int32)[label]


@kernel
def _sweep(
    label: Array,
    confidence: Array,
    share: Array,
    prior: Array,
    starts: Array,
    session: Array,
    mention: Array,
    mention_play: Array,
    repeats: Array,
    first: Array,
    end: Array,
    params: Array,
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
    evidence, belief = np.zeros((stretches, clusters), np.float32), np.zeros((stretches, clusters), np.float32)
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
                strength = params[1 + kind] * (1.0 if repeats[one] == 1 else repeats[one] ** -params[4])
                for other in range(first[one], end[one]):
                    k = voter[other]
                    if votes[k] > 0:
                        evidence[stretch, k] += strength * math.log(1 + votes[k] / (params[0] * share[k]))
                        votes[k] = 0
        closing = stretch + 1
        if closing < stretches and session[starts[closing]] == session[starts[stretch]]:
            continue
        switch = params[5] * (starts[closing] - starts[opening]) / (closing - opening)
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
        top = total = 0.0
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
