"""A batch of plays, as columns."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
import pyarrow.compute as pc

from whoplays.compiled import Array, kernel
from whoplays.keys import combine, distinct, hexadecimal, key_of, keys_of
from whoplays.texts import Texts, frozen

MAX_ID_BYTES = 1024
# Epoch numbers below this are seconds, others milliseconds: as seconds it is the year 5138, as milliseconds 1973.
EPOCH_SECONDS_BELOW = 100_000_000_000
EARLIEST_MS, LATEST_MS = 0, 253_402_300_799_999  # 1970 to 9999

PLAY_SCHEMA = pl.Schema(
    {
        "event_id": pl.String(),  # may be null
        "account_id": pl.String(),
        "item_id": pl.String(),
        "timestamp": pl.Datetime("ms", "UTC"),
        "device_id": pl.String(),  # may be null
    }
)


@dataclass(frozen=True)
class Plays:
    """Checked plays in the order of arrival. `timestamp` is epoch milliseconds; an absent `device_id` is empty."""

    event_id: Texts
    account_id: Texts
    item_id: Texts
    timestamp: Array
    device_id: Texts

    @classmethod
    def of(cls, event_id: Texts, account_id: Texts, item_id: Texts, timestamp: Array, device_id: Texts) -> Plays:
        """The plays, with an event id derived for each that has none."""
        timestamp = frozen(timestamp.astype(np.int64, copy=False))
        if not (given := event_id.lengths > 0).all():
            derived = hexadecimal(_play_keys(account_id, item_id, timestamp, device_id))
            event_id = Texts.of(pc.if_else(given, event_id.to_arrow(), derived.to_arrow()))
        return cls(event_id, account_id, item_id, timestamp, device_id)

    @classmethod
    def from_frame(cls, frame: pl.DataFrame) -> Plays:
        """From a frame that has the columns of `PLAY_SCHEMA`."""
        event, account, item, device = (Texts.of(frame[name]) for name in PLAY_SCHEMA if name != "timestamp")
        return cls.of(event, account, item, frame["timestamp"].to_physical().to_numpy(), device)

    def to_frame(self) -> pl.DataFrame:
        return pl.DataFrame(
            {
                "event_id": self.event_id.to_series(),
                "account_id": self.account_id.to_series(),
                "item_id": self.item_id.to_series(),
                "timestamp": pl.Series(self.timestamp).cast(PLAY_SCHEMA["timestamp"]),
                "device_id": self.device_id.to_series().replace("", None),
            }
        )

    def __len__(self) -> int:
        return len(self.timestamp)

    def take(self, rows: Array) -> Plays:
        event, account, item = self.event_id.take(rows), self.account_id.take(rows), self.item_id.take(rows)
        return Plays(event, account, item, frozen(self.timestamp[rows]), self.device_id.take(rows))

    @cached_property
    def accounts(self) -> tuple[Texts, Array]:
        """The distinct account ids as they first appear, and each play's row among them."""
        firsts, owners, _ = distinct(keys_of(self.account_id))
        return self.account_id.take(firsts), owners


@kernel
def _play_keys(account: Texts, item: Texts, time: Array, device: Texts) -> Array:
    keys = np.empty(len(time), np.int64)
    for row in range(len(time)):
        keys[row] = combine(combine(combine(key_of(account, row), key_of(item, row)), time[row]), key_of(device, row))
    return keys
