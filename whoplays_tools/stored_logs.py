"""Cuts a stored log, which has neither ids nor times, into one session for each turn that a person takes."""

from dataclasses import replace

import numpy as np
import polars as pl

from batch_trainer.change_points import CONTROL_PLAYS, FALSE_CUTS, FEWEST_READERS, learn_change_points
from batch_trainer.items import item_table, rows_of
from batch_trainer.joins import Readers
from whoplays.change_points import Streams
from whoplays.compiled import Array
from whoplays.errors import WhoplaysError
from whoplays.plays import PLAY_SCHEMA
from whoplays.ragged import by_owner, owners_of, places_of

FREELY, LIKELY = 0.2, 0.5  # chances of a change
FEWEST_ALONE = 10 * FEWEST_READERS * CONTROL_PLAYS  # plays of a log that must teach itself


def split_log(
    items: pl.Series,
    streams: pl.Series | None = None,
    history: pl.DataFrame | None = None,
    catalog: pl.DataFrame | None = None,
    *,
    once: bool = False,
    false_cuts: float = FALSE_CUTS,
    seed: int = 0,
) -> pl.DataFrame:
    """`session_id` and `split` for each of the items, which are in the order played.

    Rows with the same value of `streams` are one stream. `history` has plays of accounts that are mostly one
    person each; without it, short runs of the log stand in for those, and `false_cuts` is not used.
    If `once`, each stream is cut exactly once.
    """
    if items.is_empty():
        return pl.DataFrame(schema={"session_id": pl.String, "split": pl.String})
    owner = np.zeros(len(items), int) if streams is None else streams.fill_null("").rank("dense").to_numpy() - 1
    order, starts = by_owner(owner, owner.max() + 1)
    items = items.fill_null("").gather(order).alias("item_id")
    plays = _as_history(items, starts) if history is None else history
    used = pl.concat([items, plays["item_id"]]).unique().to_frame()
    table = item_table(plays, used if catalog is None else used.join(catalog, "item_id", how="left"), None)
    log, split = Streams(rows_of(items, table.ids), starts), np.zeros(len(items), int)
    finder = learn_change_points(Readers.of(plays, table.ids), table, seed, false_cuts)
    if history is None:
        # Many of the runs hold a change themselves, so they cannot measure false cuts. Cutting freely first at least
        # leaves runs that are mostly one person's to learn from.
        plays = _as_history(items, np.union1d(starts, replace(finder, threshold=FREELY).cuts(log)[0]))
        finder = replace(learn_change_points(Readers.of(plays, table.ids), table, seed), threshold=LIKELY)

    split[starts[:-1] + finder.only_change(log) if once else finder.cuts(log)[0]] = 2
    split[starts[:-1]] = 1
    sessions = {
        "session_id": pl.Series(np.cumsum(split > 0)).cast(pl.String),
        "split": pl.Series([None, "first", "handover"]).gather(split),
    }
    return pl.DataFrame(sessions)[np.argsort(order)]


def _as_history(items: pl.Series, starts: Array) -> pl.DataFrame:
    """Each short run as an account. All begin at the same time, so that any two can be joined."""
    if len(items) < FEWEST_ALONE:
        raise WhoplaysError(
            f"The log has {len(items):,} plays, and it takes {FEWEST_ALONE:,} to learn from the log alone. "
            "Give --history: plays with account ids, from the same service."
        )
    run, place = np.divmod(places_of(starts).astype(np.int64), CONTROL_PLAYS)
    plays = pl.DataFrame({"stream": owners_of(starts), "run": run, "item_id": items, "timestamp": place * 3_600_000})
    plays = plays.with_columns(account_id=pl.format("{}-{}", "stream", "run"), event_id=None, device_id=None)
    return plays.select(*PLAY_SCHEMA).cast(PLAY_SCHEMA)
