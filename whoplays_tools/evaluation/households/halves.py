"""The paper's two halves as numbers, for the methods that do not go through the engine."""

from functools import cached_property

import numpy as np
import polars as pl
from scipy import sparse

from batch_trainer.history import encode
from batch_trainer.items import item_table, rows_of
from batch_trainer.settings import TrainSettings
from whoplays.compiled import Array
from whoplays.ragged import runs_of, starts_of
from whoplays_tools.evaluation.households.homes import SEEN, Homes


class Halves:
    """`past` and `new` have one row for each session, by account. A new session shows its first plays only."""

    def __init__(self, homes: Homes, catalog: pl.DataFrame | None, settings: TrainSettings) -> None:
        self.homes, self.settings = homes, settings
        self.catalog = None if catalog is None else catalog.join(homes.plays, "item_id", how="semi")
        self.items = item_table(homes.past, self.catalog, settings.group_by)
        self.history = encode(homes.past, np.arange(len(homes.past)), self.items.ids, settings.timeout)
        self.starts = runs_of(self.history.session)
        truth = ("account_id", "person", "size")
        self.past = homes.past[self.history.source[self.starts[:-1]]].select("visit", *truth)
        new = (
            homes.live.group_by("visit", maintain_order=True)
            .agg(pl.col(truth).first(), seen=pl.col("item_id").head(SEEN), rest=pl.col("item_id").slice(SEEN))
            .sort("account_id", maintain_order=True)
        )
        self.new = new.drop("seen")
        self.seen = rows_of(new["seen"].explode(), self.items.ids).reshape(-1, SEEN)  # -1 for an unknown item
        self.new_account = rows_of(new["account_id"], self.history.account_ids)

    @cached_property
    def accounts(self) -> list[tuple[slice, slice]]:
        """Each account's rows of `past` and of `new`."""
        past = np.searchsorted(self.starts, self.history.account_starts)
        new = starts_of(self.new_account, len(past) - 1)
        return [(slice(*past[n : n + 2]), slice(*new[n : n + 2])) for n in range(len(past) - 1)]

    def counts(self, rows: Array, items: Array, weights: Array | float = 1.0) -> sparse.csr_array:
        """The sums of the weights, by row and item."""
        rows, items, weights = (part.ravel() for part in np.broadcast_arrays(rows, items, weights))
        known, shape = items >= 0, (rows.max() + 1, len(self.items))
        places = rows[known].astype(np.int32), items[known].astype(np.int32)
        return sparse.csr_array((weights[known].astype(np.float32), places), shape=shape)

    def seen_counts(self, weights: Array | float = 1.0) -> sparse.csr_array:
        return self.counts(np.arange(len(self.seen))[:, None], self.seen, weights)
