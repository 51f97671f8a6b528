"""Accounts with a planted truth. Person p's favourites are the hundred items from 100 * p, by twenty artists."""

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.optimize import linear_sum_assignment

from batch_trainer.history import encode
from batch_trainer.items import item_table
from batch_trainer.people import Histories, background
from batch_trainer.settings import TrainSettings
from batch_trainer.vectors import item_vectors

MINUTE, HOUR, DAY = 60_000, 3_600_000, 86_400_000


class Visit(NamedTuple):
    person: int
    items: np.ndarray
    device: str | None = None
    hour: int = 12
    takes_over: bool = False


def visit(rng, person, plays=10, **circumstances):
    return Visit(person, 100 * person + rng.integers(100, size=plays), **circumstances)


def taking_turns(rng, people, visits=30):
    return [visit(rng, person) for person in rng.permutation(np.repeat(people, visits))]


def plant(*accounts, catalog=True):
    """Histories, their background and each play's true person, from each account's visits: one a day."""
    rows = []
    for number, visits in enumerate(accounts):
        time = 0
        for day, one in enumerate(visits):
            time = time if one.takes_over else day * DAY + one.hour * HOUR
            for item in one.items:
                time += 3 * MINUTE
                rows.append((f"{number:03}", int(item), time, one.device, int(one.person)))
    schema = {"account_id": pl.String, "item": pl.Int64, "time": pl.Int64, "device_id": pl.String, "person": pl.Int64}
    plays = pl.DataFrame(rows, schema, orient="row").with_columns(
        item_id=pl.col("item").cast(pl.String), timestamp=pl.col("time").cast(pl.Datetime("ms", "UTC"))
    )
    items = item_table(plays, plays.select("item_id", artist=pl.col("item") // 5) if catalog else None, None)
    history = encode(plays, np.arange(len(plays)), items.ids, 1800)
    columns = history.item, items.group[history.item], history.time, history.session, history.device
    histories = Histories(history.account_starts, *columns)
    usual = background(histories, item_vectors(history, items, TrainSettings()))
    return histories, usual, plays["person"].to_numpy()[history.source]


def accuracy(truth, person):
    """The share of plays that are right under the best one-to-one matching."""
    table = np.zeros((person.max() + 2, truth.max() + 1))
    np.add.at(table, (person, truth), 1)
    return table[linear_sum_assignment(table[:-1], maximize=True)].sum() / len(truth)
