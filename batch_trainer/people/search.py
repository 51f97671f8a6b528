"""From one account's tastes to its people."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from batch_trainer.people.account import Account
from batch_trainer.people.guests import guest_features
from batch_trainer.people.judges import Judges
from batch_trainer.people.merging import merge
from batch_trainer.people.relabelling import by_size, relabel
from batch_trainer.people.tastes import find_tastes
from batch_trainer.people.ties import ALONE, BACKGROUND, ISOLATED, OWN_GROUPS, OWN_SESSIONS, measure_ties
from whoplays.compiled import Array
from whoplays.snapshot.parts import MAX_PEOPLE

MOST_JUDGED = 12  # clusters; any more are merged without asking whether each is a person
MOST_RELABELLED = 30  # clusters; any more are too small to speak for their members
FEWEST_VISITS = 3.5  # sessions that make a person; a handover counts in part
SURE = 2.5  # log odds at which two clusters are merged without asking whether one is a person
ACCUSE = 0.5  # log odds needed for a second person, since calling one person two is the worse mistake
ISOLATION = 3.0  # log odds

# Is shown each judge's name, the plays' labels and the cases before that judge. Fitting learns from these.
Witness = Callable[[str, Array, Array], None]


class People(NamedTuple):
    person: Array
    confidence: Array
    shared: float
    certainty: Array


def search(
    account: Account, judges: Judges, seed: int = 0, known: int = 0, witness: Witness = lambda *_: None
) -> People:
    """Find the people, `known` of them if that is not 0."""

    def ask(name: str, label: Array, cases: Array) -> Array:
        witness(name, label, cases)
        return getattr(judges, name).log_odds(cases)

    def settle(label: Array, starts: Array) -> tuple[Array, Array]:
        moved, confidence = relabel(account, label, starts, habits=label.max() < MOST_JUDGED)
        return (moved, confidence) if moved.max() >= min(known - 1, label.max()) else (label, confidence / known)

    label = by_size(account, np.repeat(find_tastes(account, seed), np.diff(account.piece_starts)))
    kept, refused = np.zeros(0), -8.0  # log odds of being a person: of all but the first, and of the last turned down
    while (clusters := int(label.max()) + 1) > max(known, 1):
        witness("same", label, label)
        least_odds = -np.inf if clusters > max(MOST_JUDGED, known) else SURE
        fewest = max(min(clusters * 2 // 3, MOST_RELABELLED), known, 2)
        joined, odds, features = merge(measure_ties(account, label), judges.same, least_odds, fewest)
        if (joined == np.arange(clusters)).all():
            nearest, cases = _against_nearest(odds, features)
            apart = ask("apart", label, cases) + ISOLATION * _isolated(cases)
            apart[np.bincount(label, account.weight)[1:] < FEWEST_VISITS] = -8
            if apart.min() > (ACCUSE if clusters == 2 else 0) and not known and clusters <= MAX_PEOPLE:
                kept = apart
                break
            weakest = apart.argmin()
            joined[weakest + 1], refused = nearest[weakest], apart[weakest]
        label = by_size(account, joined[label])
        if 0 < label.max() < MOST_RELABELLED:
            label, _ = settle(label, account.piece_starts)

    confidence = np.ones(len(label), np.float32)
    if label.max():
        label, confidence = settle(label, np.arange(len(label) + 1))
    guest = expit(ask("guest", label, guest_features(account, label)))[account.session]
    # The largest part of every person's plays stays theirs, so that nobody is left without any.
    is_guest = (guest > 0.5) & (np.bincount(label, guest > 0.5) < np.bincount(label) / 2)[label]
    person = np.where(is_guest, np.int32(-1), label)
    cases = _verdict_features(account, label, confidence, kept, refused)
    shared = expit(ask("shared", person, cases[:1]))[0]
    certainty = expit(ask("right", person, cases))
    return People(person, np.where(is_guest, guest, confidence * (1 - guest)), shared, certainty)


def _against_nearest(odds: Array, features: Array) -> tuple[Array, Array]:
    """For each cluster but the largest, the larger one that it likeliest belongs to, and the case for parting them."""
    clusters = len(odds)
    chance = np.where(np.tri(clusters, k=-1, dtype=bool), odds, -np.inf)[1:]
    nearest, smaller = chance.argmax(axis=1), np.arange(1, clusters)
    context = chance.max(axis=1), expit(chance).sum(axis=1), np.log(smaller), np.full(clusters - 1, np.log(clusters))
    return nearest, np.column_stack([features[smaller, nearest], *context])


def _isolated(cases: Array) -> Array:
    """In an account that is all the data, the clusters that keep coming and share next to no group with any other.

    The judge is timid there, since it leans on what other accounts play.
    """
    return (cases[:, BACKGROUND] < ALONE) & (cases[:, OWN_GROUPS] > ISOLATED) & (cases[:, OWN_SESSIONS] > np.log(8))


def _verdict_features(account: Account, label: Array, confidence: Array, kept: Array, refused: float) -> Array:
    """For each person: how much there was to go on, how cleanly the plays divided, and how close the decisions were."""
    sessions = np.bincount(label, account.weight)
    doubt = np.bincount(label, 1 - confidence) / np.bincount(label)
    linked = np.bincount(label, account.links.mention[:, 1] >= 0) / np.bincount(label)
    several = len(sessions) > 1
    margins = np.clip([kept.min(initial=8), kept.max(initial=0), refused], -8, 8)
    whole = [several, *np.log([len(sessions), sessions.sum(), len(label), 1.005 - confidence.mean()]), *margins]
    own = np.log([sessions, doubt + 0.005, linked + 0.05]).T
    return np.column_stack([own, np.tile(whole, (len(own), 1))])
