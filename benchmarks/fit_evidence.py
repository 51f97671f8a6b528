"""Fits the weights of the live filter's evidence (whoplays/engine/evidence.json) on homes whose people are known.

    python benchmarks/fit_evidence.py HOMES...

Each folder has history.parquet, live.parquet, catalog.parquet and truth.parquet (event_id, user, visit). After each of
a visit's first plays, the people's summed scores should pick the true person (a conditional logit), and the guest's
should tell whether that person has been hidden from the account (a logistic regression).
"""

import json
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, logit

from batch_trainer.pipeline import train
from whoplays.engine import Engine
from whoplays.engine.evidence import FEATURES, KINDS, WEIGHTS_FILE
from whoplays.files.catalog import read_catalog
from whoplays.files.plays import read_plays
from whoplays.plays import Plays
from whoplays.settings import EngineSettings
from whoplays.snapshot import Snapshot
from whoplays.texts import Texts
from whoplays_tools.invented import invent

PREFIXES, PEOPLE, GUESTS, MOST_VISITS, DECAY = (1, 2, 3, 5, 8, 13, 20), 5, 0.1, 150, 2e-4


def trained(folder: Path) -> tuple[Snapshot, pl.DataFrame, pl.DataFrame]:
    """The snapshot, the history's labels and the live plays."""
    training = train(read_plays([folder / "history.parquet"]).plays, read_catalog(folder / "catalog.parquet"))
    return training.snapshot, training.labels, read_plays([folder / "live.parquet"]).plays


def loyal_homes() -> tuple[Snapshot, pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """Invented people who seldom stray from their favourites, so that the fit sees that novelty varies by service."""
    homes = invent(accounts=24, sessions=80, devices=False, genres=4, wandering=0.01)
    sizes = dict(homes.history.group_by("account_id").agg(pl.col("person").n_unique()).iter_rows())
    training = train(homes.history, homes.catalog, people=sizes)
    opens = pl.col("handover") | (pl.col("timestamp").diff() > pl.duration(minutes=30)).fill_null(True)
    truth = pl.concat([homes.history, homes.live]).with_columns(
        user=pl.col("account_id") + pl.col("person"), visit=opens.cum_sum().over("account_id")
    )
    return training.snapshot, training.labels, homes.live, truth


def examples(
    snapshot: Snapshot, labels: pl.DataFrame, live: pl.DataFrame, truth: pl.DataFrame
) -> tuple[np.ndarray, ...]:
    """For each prefix of a visit: every person's summed features by kind, their log priors, and the true one;
    then the guest's summed features, as they are and with the true person hidden."""
    plays = Plays.from_frame(live)
    blank = Texts.of([b""] * plays.accounts[0].size)
    step = Engine(snapshot, EngineSettings(recommendations=0)).step(plays, blank, blank, traced=True)
    truth = truth.select("event_id", "user", "visit")
    named = labels.drop_nulls().join(truth, "event_id").group_by("user").agg(pl.col("person_id").mode().sort().first())
    rows = live.with_row_index().join(truth, "event_id").join(named, "user").sort("index")
    sums, priors, targets, at_home, as_guest = [], [], [], [], []
    for (account,), theirs in rows.group_by("account_id", maintain_order=True):
        at = snapshot.accounts.lookup.rows(Texts.of([account]))[0]
        people = snapshot.people.rows[slice(*snapshot.accounts.people_starts[at : at + 2])]
        if len(people) > PEOPLE or theirs["person_id"].n_unique() != theirs["user"].n_unique():
            continue
        prior = np.pad(np.log(people["lately"]), (0, PEOPLE - len(people)), constant_values=-50)
        visits = theirs.group_by("visit", maintain_order=True).agg("index", pl.col("person_id").first())
        for _, index, person_id in visits.sample(min(len(visits), MOST_VISITS), seed=0).iter_rows():
            index = index[: PREFIXES[-1]]
            by_kind = np.eye(len(KINDS), dtype=np.float32)[step.assignments.answers["kind"][index]]
            features, target = step.features[index], people["id"].tolist().index(int(person_id[1:]))
            others = [n for n in range(len(people)) if n != target]
            guests = [features[:, known].max(1, keepdims=True) for known in ([*others, target], others) if known]
            summed = np.einsum("npf,nk->npkf", np.hstack([features[:, :PEOPLE], *guests]), by_kind).cumsum(0)
            for length in (length for length in PREFIXES if length <= len(index)):
                flat = summed[length - 1].reshape(summed.shape[1], -1)
                sums.append(flat[:PEOPLE])
                priors.append(prior)
                targets.append(target)
                at_home.append(flat[PEOPLE])
                as_guest.extend(flat[PEOPLE + 1 :])
    return tuple(map(np.array, (sums, priors, targets, at_home, as_guest)))


def minimise(
    loss: Callable[[np.ndarray], tuple[float, np.ndarray]], signs: tuple[float | None, float | None]
) -> np.ndarray:
    """With weight decay. Every weight but the offsets keeps within `signs`: more plays never count against a person."""

    def decayed(weights: np.ndarray) -> tuple[float, np.ndarray]:
        value, slope = loss(weights)
        return value + DECAY * weights @ weights, slope + 2 * DECAY * weights

    bounds = [(None, None) if name in ("knows group", "offset") else signs for _ in KINDS for name in FEATURES]
    result = minimize(decayed, np.zeros(len(bounds)), jac=True, method="L-BFGS-B", bounds=bounds)
    print(f"log-loss {result.fun:.4f}")
    return result.x.reshape(len(KINDS), -1)


def fit_people(sums: np.ndarray, priors: np.ndarray, targets: np.ndarray) -> np.ndarray:
    rows, flat = np.arange(len(targets)), sums.reshape(-1, sums.shape[2]).astype(float)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax((flat @ weights).reshape(priors.shape) + priors, axis=1)
        error = np.exp(logs)
        error[rows, targets] -= 1
        return -logs[rows, targets].mean(), error.ravel() @ flat / len(rows)

    return minimise(loss, (0, None))


def fit_guest(at_home: np.ndarray, as_guest: np.ndarray) -> np.ndarray:
    sums, guest = np.vstack([at_home, as_guest]).astype(float), np.repeat([0, 1], [len(at_home), len(as_guest)])
    weight = np.where(guest, GUESTS / len(as_guest), (1 - GUESTS) / len(at_home))

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        odds = sums @ weights + logit(GUESTS)
        return weight @ (np.logaddexp(0, odds) - guest * odds), (weight * (expit(odds) - guest)) @ sums

    return minimise(loss, (None, 0))


def refit(homes: list[tuple[Snapshot, pl.DataFrame, pl.DataFrame, pl.DataFrame]], rounds: int = 2) -> np.ndarray:
    """Twice, because what the engine remembers between retrains depends on the weights."""
    weights = homes[0][0].weights.evidence
    for _ in range(rounds):
        parts = [examples(replace(s, weights=s.weights._replace(evidence=weights)), *rest) for s, *rest in homes]
        sums, priors, targets, at_home, as_guest = map(np.concatenate, zip(*parts))
        weights = np.array([fit_people(sums, priors, targets), fit_guest(at_home, as_guest)], np.float32)
    by_feature = weights.transpose(2, 0, 1).astype(float).round(3).tolist()
    lines = [
        f' "{name}": {json.dumps({"person": both[0], "guest": both[1]})}' for name, both in zip(FEATURES, by_feature)
    ]
    WEIGHTS_FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    return weights


if __name__ == "__main__":
    real = [(*trained(folder), pl.read_parquet(folder / "truth.parquet")) for folder in map(Path, sys.argv[1:])]
    refit([*real, loyal_homes()])
