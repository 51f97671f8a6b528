"""Fits the weights of the live filter's evidence (whoplays/engine/evidence.json) on homes whose people are known.

    python benchmarks/fit_evidence.py HOMES...

Each folder has history.parquet, live.parquet, catalog.parquet and truth.parquet (event_id, user, visit). The fit is a
conditional logit: after each of a visit's first plays, the summed scores should pick the true person, or the guest
when that person is hidden.
"""

import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from scipy.optimize import minimize
from scipy.special import log_softmax

from batch_trainer.pipeline import train
from whoplays.engine import Engine
from whoplays.engine.evidence import FEATURES, KINDS, WEIGHTS_FILE
from whoplays.files.catalog import read_catalog
from whoplays.files.plays import read_plays
from whoplays.plays import Plays
from whoplays.settings import EngineSettings
from whoplays.snapshot import Snapshot
from whoplays.texts import Texts

PREFIXES, PEOPLE, GUESTS, MOST_VISITS, DECAY = (1, 2, 3, 5, 8, 13, 20), 5, 0.02, 150, 2e-4


def trained(folder: Path) -> tuple[Snapshot, pl.DataFrame, pl.DataFrame]:
    """The snapshot, the history's labels and the live plays."""
    training = train(read_plays([folder / "history.parquet"]).plays, read_catalog(folder / "catalog.parquet"))
    return training.snapshot, training.labels, read_plays([folder / "live.parquet"]).plays


def examples(
    snapshot: Snapshot, labels: pl.DataFrame, live: pl.DataFrame, truth: pl.DataFrame
) -> tuple[np.ndarray, ...]:
    """For each prefix of a visit: every person's summed features by kind, their log priors, and the true one."""
    plays = Plays.from_frame(live)
    blank = Texts.of([b""] * plays.accounts[0].size)
    step = Engine(snapshot, EngineSettings(recommendations=0)).step(plays, blank, blank, traced=True)
    truth = truth.select("event_id", "user", "visit")
    named = labels.drop_nulls().join(truth, "event_id").group_by("user").agg(pl.col("person_id").mode().sort().first())
    rows = live.with_row_index().join(truth, "event_id").join(named, "user").sort("index")
    sums, priors, targets = [], [], []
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
            summed = np.einsum("npf,nk->npkf", step.features[index, :PEOPLE], by_kind).cumsum(0)
            for length in (length for length in PREFIXES if length <= len(index)):
                sums.append(summed[length - 1].reshape(PEOPLE, -1))
                priors.append(prior)
                targets.append(people["id"].tolist().index(int(person_id[1:])))
    return np.array(sums), np.array(priors, np.float32), np.array(targets)


def fit(sums: np.ndarray, priors: np.ndarray, targets: np.ndarray, start: np.ndarray) -> np.ndarray:
    rows, flat = np.arange(len(targets)), sums.reshape(-1, sums.shape[2]).astype(float)
    hidden = priors.copy()
    hidden[rows, targets] = -50
    has_others = hidden.max(1) > -50
    hidden -= np.log(np.exp(hidden).sum(1, keepdims=True)) * has_others[:, None]

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        scores, total, slope = (flat @ weights).reshape(priors.shape), 0.0, np.zeros(priors.shape)
        for prior, target, weight in ((priors, targets, np.ones(len(rows))), (hidden, PEOPLE, GUESTS * has_others)):
            logs = log_softmax(np.column_stack([scores + prior, np.full(len(rows), np.log(GUESTS))]), axis=1)
            error = np.exp(logs)
            error[rows, target] -= 1
            total, slope = total - weight @ logs[rows, target], slope + weight[:, None] * error[:, :PEOPLE]
        return total / len(rows) + DECAY * weights @ weights, slope.ravel() @ flat / len(rows) + 2 * DECAY * weights

    # More of a person's plays never count against them; only the offsets may be negative.
    bounds = [(None if name in ("knows group", "person") else 0, None) for _ in KINDS for name in FEATURES]
    result = minimize(loss, start.ravel(), jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": 300})
    print(f"{len(rows):,} examples, log-loss {result.fun:.4f}")
    return result.x.reshape(start.shape).astype(np.float32)


def refit(homes: list[tuple[Snapshot, pl.DataFrame, pl.DataFrame, pl.DataFrame]], rounds: int = 2) -> np.ndarray:
    """Twice, because what the engine remembers between retrains depends on the weights."""
    weights = homes[0][0].weights.evidence
    for _ in range(rounds):
        parts = [examples(replace(s, weights=s.weights._replace(evidence=weights)), *rest) for s, *rest in homes]
        weights = fit(*map(np.concatenate, zip(*parts)), weights)
    lines = [
        f' "{name}": {json.dumps(column.astype(float).round(3).tolist())}' for name, column in zip(FEATURES, weights.T)
    ]
    WEIGHTS_FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    return weights


if __name__ == "__main__":
    refit([(*trained(folder), pl.read_parquet(folder / "truth.parquet")) for folder in map(Path, sys.argv[1:])])
