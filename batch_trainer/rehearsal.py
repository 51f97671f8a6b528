"""Learns the ranker and the calibration from the user's own history, with no labels from outside.

The last part of some accounts' plays is held back and served by the engine from a snapshot of the rest. What was
played next tells the ranker what to offer, and who turned out to be playing tells how far belief can be trusted.
"""

from dataclasses import replace

import numpy as np
import polars as pl
from sklearn.isotonic import IsotonicRegression

from batch_trainer.assembly import Identities, account_parts, counted, links_of
from batch_trainer.labels import Labels
from batch_trainer.neighbours import ItemIndex
from batch_trainer.ranker import fit_ranker, untrained
from batch_trainer.settings import TrainSettings
from batch_trainer.spread import Spread
from batch_trainer.tastes import find_tastes
from whoplays.compiled import Array
from whoplays.engine import Engine, Step
from whoplays.engine.evidence import fitted_weights
from whoplays.keys import hexadecimal
from whoplays.plays import Plays
from whoplays.ragged import changes, starts_from
from whoplays.snapshot import Snapshot
from whoplays.snapshot.parts import Weights
from whoplays.texts import Texts

HELD_SHARE, MOST_HELD, MOST_PLAYS = 0.2, 3000, 1_000_000  # of an account's plays; plays of the accounts in all
MOST_LISTS, HORIZON, TRACED = 8000, 15, 500  # a hit is played within HORIZON plays; lists are traced TRACED at a time
KNOTS, SUREST = 41, 0.995  # hindsight errs too, so agreeing with it every time is no certainty
CAUTION = 300  # plays' worth of trust in the belief as it is


def first_weights() -> Weights:
    """Those that serve until there is enough history to learn better."""
    return untrained(Weights(fitted_weights(), np.linspace(0, 1, KNOTS, dtype=np.float32), *[np.zeros(0)] * 4))


def rehearse(snapshot: Snapshot, labels: Labels, index: ItemIndex, settings: TrainSettings, spread: Spread) -> Weights:
    chosen, held = _hold_back(labels, settings.seed)
    if not held.any():
        return snapshot.weights
    early, rest = labels.where(chosen & ~held), labels.history.where(~held)
    items, links = counted(snapshot.items, rest), snapshot.links
    links = links_of(rest, items, (links.neighbour_starts, links.neighbours))
    identities = Identities(snapshot.people.rows["id"], snapshot.accounts.next_person)
    parts = account_parts(
        early, items, identities, find_tastes(early, items.vectors, settings, spread), index, settings
    )
    parts["people"].rows["certainty"] = 1
    engine = Engine(replace(snapshot, items=items, links=links, **parts))

    late = labels.where(held)
    order = np.argsort(late.history.time, kind="stable")
    plays = _as_plays(late, snapshot).take(order)
    blank = Texts.of([b""] * plays.accounts[0].size)
    step = engine.step(plays, blank, blank)
    weights = snapshot.weights._replace(calibration=_calibration(step, late, order, identities.ids))
    return fit_ranker(weights, *_examples(engine, step, late, order, settings.seed), settings.seed)


def _hold_back(labels: Labels, seed: int) -> tuple[Array, Array]:
    """The plays of a sample of accounts, and those of their last sessions."""
    history = labels.history
    sizes = np.diff(history.account_starts)
    shuffled = np.random.default_rng(seed).permutation(len(sizes))
    chosen = np.zeros(len(sizes), bool)
    chosen[shuffled[: np.searchsorted(np.cumsum(sizes[shuffled]), MOST_PLAYS) + 1]] = True
    firsts = np.flatnonzero(changes(history.session))
    account = history.account[firsts]
    last = history.account_starts[account + 1] - firsts <= np.minimum(HELD_SHARE * sizes[account], MOST_HELD)
    return chosen[history.account], (last & chosen[account])[history.session]


def _as_plays(late: Labels, snapshot: Snapshot) -> Plays:
    history = late.history
    devices = hexadecimal(history.device_keys).to_series().gather(pl.Series(history.device).replace(-1, None))
    events, accounts = hexadecimal(history.source), snapshot.names.accounts.take(history.account)
    return Plays.of(events, accounts, snapshot.names.items.take(history.item), history.time, Texts.of(devices))


def _calibration(step: Step, late: Labels, order: Array, ids: Array) -> Array:
    """How often each belief named the person that hindsight names, where an account has several."""
    answers, knots = step.assignments.answers, np.linspace(0, 1, KNOTS)
    asked = (answers["people"] > 1) & (answers["person"] >= 0)
    agreed = answers["person"] == np.append(ids, 0)[late.row[order]]
    belief, right = np.append(step.assignments.confidence[asked], knots), np.append(agreed[asked], knots)
    weight = np.append(np.ones(asked.sum()), np.full(KNOTS, CAUTION / KNOTS))
    return IsotonicRegression(y_max=SUREST).fit(belief, right, weight).predict(knots).astype(np.float32)


def _examples(engine: Engine, step: Step, late: Labels, order: Array, seed: int) -> tuple[Array, Array, Array]:
    """The features and hits of the candidates of a sample of lists, and each list's range."""
    requests = step.requests[np.random.default_rng(seed).permutation(len(step.requests))[: 2 * MOST_LISTS]]
    ahead = order[requests["play"]][:, None] + np.arange(HORIZON + 1)
    session, item = (np.append(column, [-2] * HORIZON)[ahead] for column in (late.history.session, late.history.item))
    later = np.where(session == session[:, :1], item, -2)[:, 1:]
    rows = np.flatnonzero(later[:, 0] >= 0)[:MOST_LISTS]
    features, hits, lengths = [], [], []
    for part in np.array_split(rows, len(rows) // TRACED + 1):
        lists = engine.recommend(requests[part], step.memory, traced=True)
        candidates = lists.candidates[: len(part)]
        real = np.logical_and.accumulate(candidates != -1, axis=1)
        hit = real & (candidates[:, :, None] == later[part, None, :]).any(axis=2)
        real &= hit.any(axis=1, keepdims=True)
        features.append(lists.features[: len(part)].transpose(0, 2, 1)[real])
        hits.append(hit[real].astype(np.float32))
        lengths.append(real.sum(1)[real.any(axis=1)])
    return np.vstack(features), np.concatenate(hits), starts_from(np.concatenate(lengths))
