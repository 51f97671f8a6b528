"""Shared accounts whose truth is known. A visit is one person's unbroken run of plays."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from whoplays.plays import PLAY_SCHEMA

LONG_VISIT = 10  # plays; the paper scores no shorter session
SEEN = 5  # plays of a visit after which its person and its list are scored: the paper's rho
LIVE_SHARE = 0.25
EPOCH, SPAN = 1_700_000_000, 720 * 86_400  # seconds; the timeline onto which visits are dealt


@dataclass(frozen=True)
class Homes:
    """Plays in time order. Beside `PLAY_SCHEMA`, which is all that a method sees, they have the truth:

    `person`, `visit`, `handover`, `live` (held back from training), the account's `size`, the visit's `length`
    and the play's place in it, `nth`.
    """

    plays: pl.DataFrame

    @classmethod
    def of(cls, plays: pl.DataFrame) -> Homes:
        """From `account_id`, `item_id`, `person`, `visit`, `handover`, `live`, `second` and perhaps `device_id`."""
        return cls(
            plays.sort("second", maintain_order=True).with_columns(
                event_id=pl.row_index().cast(pl.String),
                timestamp=(pl.col("second") * 1000).cast(PLAY_SCHEMA["timestamp"]),
                device_id="device_id" if "device_id" in plays else pl.lit(None, pl.String),
                size=pl.col("person").n_unique().over("account_id").cast(pl.Int64),
                length=pl.len().over("visit"),
                nth=pl.int_range(1, pl.len() + 1).over("visit"),
            )
        )

    @cached_property
    def past(self) -> pl.DataFrame:
        return self.plays.filter(~pl.col("live"))

    @cached_property
    def live(self) -> pl.DataFrame:
        return self.plays.filter("live")

    @cached_property
    def sizes(self) -> dict[str, int]:
        """Of the accounts that have a past."""
        return dict(self.past.select("account_id", "size").unique().sort("account_id").iter_rows())

    @property
    def shared(self) -> int:
        return sum(size > 1 for size in self.sizes.values())


def with_visits(plays: pl.DataFrame, timeout: float) -> pl.DataFrame:
    """The plays by `person`, `device_id` and time, with their `second` and the number of their `visit`."""
    whose = pl.struct("account_id", "person", "device_id").rle_id()
    return (
        plays.sort("account_id", "person", "device_id", "timestamp", maintain_order=True)
        .with_columns(second=pl.col("timestamp").dt.epoch("s"))
        .with_columns(visit=((pl.col("second").diff() > timeout) | (whose.diff() > 0)).fill_null(False).cum_sum())
    )


def households_of(people: pl.Series, rng: np.random.Generator) -> list[list[str]]:
    """The people in a random order, in groups of 1, 2, 3, 4, 1 and so on. Those left over are left out."""
    queue: list[str] = rng.permutation(people.unique().sort().to_list()).tolist()
    ends = np.cumsum(np.arange(len(queue)) % 4 + 1)
    return [queue[end - number % 4 - 1 : end] for number, end in enumerate(ends[ends <= len(queue)])]


def as_logged(visits: pl.DataFrame, timeout: float) -> Homes:
    """The `live` protocol for a log that names its people: its own timeline, with each account's end held back."""
    plays, stream = visits.sort("second", maintain_order=True), ("account_id", "device_id")
    follows = (pl.col("second").diff() <= timeout) & (pl.col("person") != pl.col("person").shift())
    plays = plays.with_columns(
        handover=follows.over(stream).fill_null(False),
        live=(pl.int_range(pl.len()) >= (1 - LIVE_SHARE) * pl.len()).over("account_id"),
    )
    return Homes.of(plays.with_columns(pl.col("handover", "live").first().over("visit")))
