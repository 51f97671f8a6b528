"""Deals people's visits onto a shared timeline, so that only what they play can tell them apart."""

import numpy as np
import polars as pl

from whoplays.compiled import Array
from whoplays.ragged import runs_of
from whoplays_tools.evaluation.households.homes import EPOCH, LIVE_SHARE, LONG_VISIT, SPAN, Homes, households_of

FEWEST_VISITS = 40  # of a person in the `live` protocol
FEWEST_PLAYS = 10  # of an item, in the paper's protocol
HANDOVER_CHANCE = 0.2


def regulars(visits: pl.DataFrame, light: bool) -> pl.DataFrame:
    """The people whom the `live` protocol merges. If `light`, only the last visits of each."""
    later = (pl.col("visit").max() - pl.col("visit")).over("person")
    enough = visits.filter(pl.col("visit").n_unique().over("person") >= FEWEST_VISITS)
    return enough.filter(later < FEWEST_VISITS) if light else enough


def with_handovers(visits: pl.DataFrame, timeout: float, seed: int) -> Homes:
    """The `live` protocol. Now and then, one person's long visit follows another's with no pause."""
    rng, seconds, starts = np.random.default_rng(seed), visits["second"].to_numpy(), runs_of(visits["visit"].to_numpy())
    table = visits[starts[:-1]].select("visit", "person", first=starts[:-1], end=starts[1:])
    of_person = table.partition_by("person", as_dict=True)
    dealt = []
    for members in households_of(table["person"], rng):
        drawn = [of_person[person,].with_columns(at=_times(len(of_person[person,]), rng)) for person in members]
        dealt.append(_in_turn(pl.concat(drawn).sort("at", "person", "visit"), seconds, int(timeout), rng))
    names = rng.permutation(len(dealt))
    placed = pl.concat(theirs.with_columns(account_id=pl.lit(f"account-{name}")) for theirs, name in zip(dealt, names))
    plays = placed.join(visits.select("visit", "item_id", "second"), "visit", maintain_order="left_right")
    return Homes.of(plays.with_columns(pl.col("second") + pl.col("moved")))


def _times(count: int, rng: np.random.Generator) -> Array:
    return np.sort(rng.integers(0, SPAN, count))


def _in_turn(visits: pl.DataFrame, seconds: Array, timeout: int, rng: np.random.Generator) -> pl.DataFrame:
    """How far each of an account's visits is `moved` in time, so that it starts when drawn or once the last is over."""
    placed, free_from, live = [], -SPAN, False
    leaving, last = None, seconds[:0]
    for person, first, end, at in visits.select("person", "first", "end", "at").iter_rows():
        times = seconds[first:end]
        possible = person != leaving and len(times) >= LONG_VISIT <= len(last)
        if handover := possible and rng.random() < HANDOVER_CHANCE:
            begins = free_from + max(int(rng.choice(np.diff(last))), 1)
        else:
            begins = max(free_from + timeout + 1 + int(rng.exponential(timeout)), at)
            live = at >= (1 - LIVE_SHARE) * SPAN
        placed.append((EPOCH + begins - int(times[0]), handover, live))
        free_from, leaving, last = begins + int(times[-1] - times[0]), person, times
    return visits.select("visit", "person").hstack(pl.DataFrame(placed, ["moved", "handover", "live"], orient="row"))


def cleaned(visits: pl.DataFrame) -> pl.DataFrame:
    """The paper's cleaning: no rare items, no short sessions, and no person without a session for each half."""
    return (
        visits.filter(pl.len().over("item_id") >= FEWEST_PLAYS)
        .filter(pl.len().over("visit") >= LONG_VISIT)
        .filter(pl.col("visit").n_unique().over("account_id", "person") >= 2)
    )


def in_halves(visits: pl.DataFrame, merge: bool, timeout: float, seed: int, at_random: bool = False) -> Homes:
    """The paper's protocol. Half of each person's sessions are the past: the earlier ones, unless `at_random`."""
    rng, gap = np.random.default_rng(seed), int(timeout) + 1
    if merge:
        groups = households_of(visits["person"], rng)
        homes = {person: f"account-{number}" for number, members in enumerate(groups) for person in members}
        visits = visits.with_columns(account_id=pl.col("person").replace_strict(homes, default=None))
    # Dropping an item must not open a gap that ends the session.
    plays = visits.drop_nulls("account_id").select(
        "account_id",
        "person",
        "visit",
        "item_id",
        elapsed=pl.col("second").diff().fill_null(0).clip(0, int(timeout)).cum_sum().over("visit"),
    )
    table = plays.group_by("account_id", "person", "visit", maintain_order=True).agg(takes=pl.max("elapsed") + gap)
    whose, busy = ("account_id", "person"), pl.col("takes").cum_sum() - pl.col("takes")
    drawn = pl.Series(rng.integers(0, SPAN // 2, len(table)))
    turn = pl.col("luck" if at_random else "visit").rank("ordinal")
    table = (
        table.with_columns(at=drawn, luck=rng.random(len(table)))
        .with_columns(live=(turn > pl.len() // 2).over(whose))
        .with_columns(pl.col("at").sort().over(*whose, "live") + pl.col("live") * (SPAN // 2))
        .sort("at", "visit")
        .select("visit", "live", begins=(busy + (pl.col("at") - busy).cum_max()).over("account_id"))
    )
    plays = plays.join(table, "visit", maintain_order="left")
    return Homes.of(plays.with_columns(second=EPOCH + pl.col("begins") + pl.col("elapsed"), handover=False))
