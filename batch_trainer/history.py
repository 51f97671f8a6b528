"""The history as numbers: plays ordered by account, session and time."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from batch_trainer.items import rows_of
from whoplays.compiled import Array
from whoplays.keys import keys_of
from whoplays.ragged import by_owner, changes, starts_of
from whoplays.texts import Texts


@dataclass(frozen=True)
class History:
    """An account's sessions are in the order of their first plays, whatever their devices."""

    account_ids: pl.Series
    account_starts: Array
    device_keys: Array
    account: Array
    item: Array
    time: Array  # epoch milliseconds
    device: Array  # a row of device_keys, or -1
    session: Array  # split by the timeout alone, and rising
    source: Array  # the play's row in the frame

    def __len__(self) -> int:
        return len(self.item)

    def where(self, kept: Array) -> History:
        """Some of the plays, with every account, item and device keeping its number."""
        columns = [column[kept] for column in (self.account, self.item, self.time, self.device)]
        starts = starts_of(columns[0], len(self.account_ids))
        session = np.cumsum(changes(self.session[kept]), dtype=np.int32) - 1
        account, item, time, device = columns
        return History(
            self.account_ids, starts, self.device_keys, account, item, time, device, session, self.source[kept]
        )


def first_copies(plays: pl.DataFrame) -> Array:
    """For each play, the row at which it first came: its own, unless it repeats an earlier play."""
    same = pl.struct(
        "account_id", "item_id", "event_id", pl.when(pl.col("event_id").is_null()).then("timestamp"), "device_id"
    )
    keys = plays.select(same.hash()).to_series()
    rows = np.arange(len(plays), dtype=np.int32)
    repeated = np.flatnonzero(keys.is_duplicated().to_numpy())
    firsts = plays[repeated].with_columns(row=repeated).select(pl.col("row").min().over(same))
    rows[repeated] = firsts.to_series().to_numpy()
    return rows


def encode(plays: pl.DataFrame, rows: Array, item_ids: pl.Series, timeout: float) -> History:
    """The plays at `rows`, split into sessions where a device was silent for over `timeout` seconds."""
    account_ids, device_ids = plays["account_id"].unique().sort(), plays["device_id"].drop_nulls().unique().sort()
    account, item = rows_of(plays["account_id"], account_ids), rows_of(plays["item_id"], item_ids)
    device, time = rows_of(plays["device_id"], device_ids), plays["timestamp"].to_physical().to_numpy()

    rows = rows[np.argsort(time[rows], kind="stable")]
    arrival = np.empty(len(plays), np.int32)
    arrival[rows] = np.arange(len(rows))
    rows = rows[by_owner(device[rows] + 1, len(device_ids) + 1)[0]]
    rows = rows[by_owner(account[rows], len(account_ids))[0]]
    opens = changes(account[rows], device[rows])
    opens[1:] |= np.diff(time[rows]) > timeout * 1000

    firsts = rows[opens]
    rank = np.empty(len(firsts), np.int32)
    rank[np.lexsort((arrival[firsts], account[firsts]))] = np.arange(len(firsts))
    session = rank[np.cumsum(opens, dtype=np.int32) - 1]
    order = by_owner(session, len(firsts))[0]
    rows, session = rows[order], session[order]
    starts, device_keys = starts_of(account[rows], len(account_ids)), keys_of(Texts.of(device_ids))
    return History(account_ids, starts, device_keys, account[rows], item[rows], time[rows], device[rows], session, rows)
