"""Fit the judges of batch_trainer/people on simulated homes, and write batch_trainer/people/judges.json.

    python -m benchmarks.fit_people LISTENERS READERS

Each argument is a folder with plays.parquet (user_id, item_id, timestamp; one person to a user) and catalog.parquet.
LISTENERS has long histories with repeats, such as Last.fm's; READERS has short ones without, such as Globo's.
"""

import argparse
import json
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from joblib import Parallel, delayed
from scipy.optimize import linear_sum_assignment
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

from batch_trainer.people.account import Account, prepare
from batch_trainer.people.finding import has_enough
from batch_trainer.people.judges import FILE, Judge, Judges
from batch_trainer.people.merging import merge
from batch_trainer.people.search import FEWEST_VISITS, search
from batch_trainer.people.ties import FEATURES, OWN_SESSIONS, measure_ties
from benchmarks.invented_listeners import invent_listeners
from benchmarks.simulated_homes import LONG_VISIT, TIMEOUT, Homes, simulate
from whoplays.compiled import Array

# Each judge's units, weight decay and number of fits. On listeners left out, the mean of several small fits does better
# than one large one. `same` is asked too often to afford that.
SHAPES = {
    "same": (32, 2e-4, 1),
    "apart": (12, 7e-4, 6),
    "guest": (6, 1e-5, 1),
    "shared": (0, 1e-3, 1),
    "right": (0, 1e-3, 1),
}
BATCH, TASKS = 512, 16
PAIRS = 12  # of the likeliest pairs at each step, and as many of the rest

Examples = dict[str, list[tuple[Array, Array, Array]]]  # for each judge: cases, answers and weights


def read(folder: Path, fewest_visits: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    plays = (
        pl.read_parquet(folder / "plays.parquet")
        .select(pl.col("item_id").cast(pl.String), "timestamp", account_id=pl.col("user_id").cast(pl.String))
        .sort("account_id", "timestamp", maintain_order=True)
        .with_columns(
            visit=(pl.col("timestamp").diff().dt.total_milliseconds() > TIMEOUT)
            .fill_null(False)
            .cum_sum()
            .over("account_id"),
            device_id=pl.lit(None, pl.String),
        )
        .filter(pl.col("visit").max().over("account_id") + 1 >= fewest_visits)
    )
    catalog = pl.read_parquet(folder / "catalog.parquet").drop("vector", strict=False)
    return plays, catalog.with_columns(pl.col("item_id").cast(pl.String))


def listeners_homes(folder: Path, rng: np.random.Generator) -> Iterator[Homes]:
    plays, catalog = read(folder, 20)
    for visits, deals in [
        (8, 3),
        (15, 3),
        *[(30, 3)] * 8,
        *[(60, 3)] * 3,
        *[(150, 3)] * 3,
        (400, 4),
        (400, 4),
        (5000, 6),
    ]:
        yield from simulate(plays, catalog, visits, 1000, deals, rng)
    for visits in (500, 1000, 5000):
        yield from simulate(plays, catalog, visits, 1000, 3, rng)
    # Logs that keep only common items and long sessions, which leaves some people with very little.
    cleaned = plays.filter(pl.len().over("item_id") >= 10).filter(pl.len().over("account_id", "visit") >= LONG_VISIT)
    cleaned = cleaned.with_columns(pl.col("visit").rank("dense").over("account_id").cast(pl.Int64) - 1)
    for visits in (20, 40, 100, 100, 300, 300, 5000):
        yield from simulate(cleaned, catalog, visits, 1000, 6, rng)
    for visits in (15, 30, 60, 150, 600):
        yield from simulate(plays, None, visits, 1000, 2, rng)
    # Data sets of a few accounts, where the vectors and the background know little else than the account itself.
    for _ in range(150):
        visits, listeners = rng.choice([30, 100, 400]), rng.choice([1, 1, 2, 3, 4, 8])
        yield from simulate(plays, catalog if rng.random() < 0.8 else None, visits, listeners, 1, rng)


def readers_homes(folder: Path, rng: np.random.Generator) -> Iterator[Homes]:
    plays, catalog = read(folder, 10)
    yield from simulate(plays, catalog, 100, 900, 1, rng, alone=0.85)
    yield from simulate(plays, None, 100, 300, 1, rng, alone=0.85)


def invented_homes(rng: np.random.Generator) -> Iterator[Homes]:
    for _ in range(450):
        visits, listeners = rng.choice([12, 25, 50, 120]), rng.choice([1, 2, 2, 3, 3, 4, 6, 8, 16])
        yield from simulate(*invent_listeners(listeners, 2 * visits, rng), visits, listeners, 1, rng)


class Untaught(Judge):
    """Says no to everything, so that a first pass merges each account down to one person."""

    def log_odds(self, features: Array) -> Array:
        return np.full(len(features), -1.0)


def first_judges() -> Judges:
    """Before any fitting, merge the clusters that share most groups and items."""
    lifts = np.zeros(FEATURES + 1, np.float32)
    lifts[[0, 5, -1]] = 1
    return Judges(Judge(np.array([lifts, -lifts]), np.array([1, -1, 0], np.float32)), *[Untaught(lifts, lifts)] * 4)


def observe(account: Account, truth: Array, judges: Judges, examples: Examples, rng: np.random.Generator) -> None:
    """Search one account, and note every question put to a judge with its true answer."""

    def witness(name: str, label: Array, cases: Array) -> None:
        table = np.zeros((label.max() + 2, truth.max() + 2))  # guests come last both ways
        np.add.at(table, (label, truth), 1)
        table, weight = table[:-1], 1.0
        who = table.argmax(axis=1)
        if name == "same":
            _, odds, features = merge(measure_ties(account, label), judges.same, 0, len(who))
            pairs = np.array(np.tril_indices(len(who), -1)).T
            pairs = pairs[np.argsort(-odds[*pairs.T])]
            a, b = np.concatenate([pairs[:PAIRS], rng.permutation(pairs[PAIRS:])[:PAIRS]]).T
            cases, answer, weight = features[a, b], who[a] == who[b], len(a) ** -0.5
        elif name == "apart":
            answer = np.array([who[k] <= truth.max() and who[k] not in who[:k] for k in range(1, len(who))])
            kept = cases[:, OWN_SESSIONS] > np.log(FEWEST_VISITS - 0.5)
            cases, answer, weight = cases[kept], answer[kept], 1 / len(answer)
        elif name == "guest":
            answer = truth[account.session_starts[:-1]] < 0
            kept = answer | (cases[:, 4] < -1) | (rng.random(len(answer)) < 0.05)
            cases, answer, weight = cases[kept], answer[kept], np.where(answer | (cases[:, 4] < -1), 1, 20)[kept]
        elif name == "shared":
            answer = np.array([truth.max() > 0])
        else:
            found, true = linear_sum_assignment(table[:, :-1], maximize=True)
            right = np.bincount(found, table[found, true], len(table))
            cases, answer = np.tile(cases, (2, 1)), np.repeat([True, False], len(table))
            weight = np.concatenate([right, table.sum(axis=1) - right]) / len(label)
        examples[name].append((cases, answer, np.broadcast_to(weight, len(answer))))

    search(account, judges, witness=witness)


def observe_all(worlds: list[Homes], judges: Judges, part: float, rng: np.random.Generator) -> Examples:
    """The examples from a `part` of these worlds' accounts."""
    examples: Examples = {name: [] for name in SHAPES}
    for histories, background, truth in worlds:
        for index in np.flatnonzero(has_enough(histories)):
            if rng.random() < part:
                theirs = truth[slice(*histories.account_starts[index : index + 2])]
                observe(prepare(histories, index, background), theirs, judges, examples, rng)
    return {name: [tuple(map(np.concatenate, zip(*found)))] if found else [] for name, found in examples.items()}


def averaged(judges: list[Judge]) -> Judge:
    """One judge whose log odds are the mean of theirs."""
    outputs = np.array([judge.output for judge in judges]) / len(judges)
    return Judge(np.vstack([judge.hidden for judge in judges]), np.append(outputs[:, :-1], outputs[:, -1].sum()))


def fit(examples: list[tuple[Array, Array, Array]], units: int, decay: float, seed: int) -> Judge:
    """With no `units`, plain logistic regression: x is the difference of the rectified x and -x."""
    cases, answers, weights = map(np.concatenate, zip(*examples))
    mean, spread = cases.mean(axis=0), cases.std(axis=0) + 1e-3
    if units:
        model = MLPClassifier(
            (units,), alpha=decay * BATCH, batch_size=BATCH, learning_rate_init=0.005, max_iter=40, random_state=seed
        )
    else:
        model = LogisticRegression(C=1 / (decay * len(cases)), max_iter=300)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit((cases - mean) / spread, answers, weights / weights.mean())
    if units:
        slopes, bias, output = model.coefs_[0].T, model.intercepts_[0], np.append(model.coefs_[1], model.intercepts_[1])
    else:
        slopes, bias, output = model.coef_ * [[1], [-1]], model.intercept_ * [1, -1], np.array([1, -1, 0])
    hidden = np.column_stack([slopes / spread, bias - slopes @ (mean / spread)])
    return Judge(*(np.ascontiguousarray(layer.round(4), np.float32) for layer in (hidden, output)))


def fit_judges(worlds: list[Homes], rng: np.random.Generator) -> Judges:
    """Each pass learns from the states that the last pass's judges lead to, since those are what they will meet."""
    judges = first_judges()
    earlier: Examples = {name: [] for name in SHAPES}
    spread = Parallel(n_jobs=-1, max_nbytes=None)
    for part, names in [(0.06, ["same", "apart"]), (0.2, list(SHAPES)), (1, list(SHAPES)), (0.3, ["shared", "right"])]:
        tasks = enumerate(rng.spawn(TASKS))
        found = spread(delayed(observe_all)(worlds[task::TASKS], judges, part, own) for task, own in tasks)
        examples = {name: [each for task in found for each in task[name]] for name in SHAPES}
        for name in ("same", "apart"):
            examples[name] += earlier[name]
        fits = [(name, seed) for name in names for seed in range(SHAPES[name][2])]
        fitted = spread(delayed(fit)(examples[name], *SHAPES[name][:2], seed) for name, seed in fits)
        by_name = {name: [judge for (own, _), judge in zip(fits, fitted) if own == name] for name in names}
        judges, earlier = judges._replace(**{name: averaged(each) for name, each in by_name.items()}), examples
    return judges


def write(judges: Judges) -> None:
    layers = {name: [layer.astype(float).round(4).tolist() for layer in judge] for name, judge in zip(SHAPES, judges)}
    FILE.write_text(json.dumps(layers).replace("], ", "],\n") + "\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("listeners", type=Path)
    parser.add_argument("readers", type=Path)
    options, generator = parser.parse_args(), np.random.default_rng(0)
    homes = [
        *listeners_homes(options.listeners, generator),
        *readers_homes(options.readers, generator),
        *invented_homes(generator),
    ]
    write(fit_judges(homes, generator))
