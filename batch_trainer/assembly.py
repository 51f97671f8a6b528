"""Turns labelled plays into the parts of a snapshot."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from batch_trainer import habits
from batch_trainer.aurec import aurec_lists
from batch_trainer.favourites import person_lists
from batch_trainer.followers import find_followers
from batch_trainer.history import History
from batch_trainer.labels import Labels
from batch_trainer.neighbours import ItemIndex
from batch_trainer.settings import TrainSettings
from batch_trainer.tallies import count_tallies
from whoplays.compiled import Array
from whoplays.keys import Lookup
from whoplays.snapshot.parts import PERSON, Accounts, Items, Links, Past, People
from whoplays.texts import Texts

POPULAR, LATEST_SHARE = 1000, 0.1  # what is popular is mostly what the latest tenth of the plays went to
LATELY_PLAYS = 1500.0  # a session's weight in the priors falls by 1/e after this many plays of its account
# A person's certainty allows for this share of plays that look like a housemate's. So does the live belief, and
# it must not count twice.
STRAY_PLAYS = 0.04
FAR_AHEAD_MS = 60 * 86_400_000  # a play this long after nearly all the others has a wrong date


@dataclass(frozen=True)
class Identities:
    ids: Array  # of each person
    next_person: Array  # of each account


def counted(items: Items, history: History) -> Items:
    """The items with their plays in this history."""
    plays = np.bincount(history.item, minlength=len(items.group)).astype(np.float32)
    return items._replace(plays=plays, group_plays=np.add.reduceat(plays, items.group_starts[:-1]))


def links_of(history: History, items: Items, neighbours: tuple[Array, Array]) -> Links:
    lately = history.item[history.time >= np.quantile(history.time, 1 - LATEST_SHARE)]
    liked = np.bincount(lately, minlength=len(items.plays)) + items.plays * LATEST_SHARE / 10
    popular = np.argsort(-liked, kind="stable")[:POPULAR].astype(np.int32)
    return Links(*find_followers(history, len(items.group)), *neighbours, popular)


def account_parts(
    labels: Labels,
    items: Items,
    identities: Identities,
    tastes: tuple[Array, Array],
    index: ItemIndex,
    settings: TrainSettings,
) -> dict[str, Any]:
    """The snapshot's accounts, people, tallies and past."""
    history = labels.history
    tally_starts, tallies = count_tallies(labels, items.group)
    if settings.method == "paper":
        lists = aurec_lists(labels, items.plays, settings)
    else:
        lists = person_lists(labels, tally_starts, tallies, len(items.group), tastes, index)
    devices, device_ratios = habits.device_ratios(labels)
    rows = _people(labels)
    rows["id"], rows["new_device"] = identities.ids, device_ratios[:, -1]
    ways = (habits.habit_ratios(labels, items.group), habits.hour_ratios(labels), devices, device_ratios[:, :-1])
    lookup, starts = (
        Lookup.of(Texts.of(history.account_ids)),
        (labels.people_starts, history.account_starts, tally_starts),
    )
    return {
        "accounts": Accounts(lookup, *starts, _until(history), labels.shared, identities.next_person),
        "people": People(rows, *ways, *tastes, *lists),
        "tallies": tallies,
        "past": Past(history.item, history.time, labels.person.astype(np.int8), labels.split, labels.confidence),
    }


def _people(labels: Labels) -> Array:
    history, firsts, rows = labels.history, labels.session_starts[:-1], np.zeros(labels.people, PERSON)
    plays = labels.count() + 1
    age = history.account_starts[history.account[firsts] + 1] - firsts
    lately = labels.count(firsts, np.exp(-age / LATELY_PLAYS)) + 1
    rows["share"], rows["lately"] = plays / labels.account_sum(plays), lately / labels.account_sum(lately)
    several = np.diff(labels.people_starts)[labels.account_of] > 1
    rows["certainty"] = np.minimum(labels.certainty / np.where(several, 1 - STRAY_PLAYS, 1), 1)
    return rows


def _until(history: History) -> Array:
    horizon = np.quantile(history.time, 0.99, method="lower") + FAR_AHEAD_MS
    until = np.zeros(len(history.account_ids), np.int64)
    np.maximum.at(until, history.account, np.where(history.time <= horizon, history.time // 1000, 0))
    return until
