"""The current snapshot as the pages see it: without the erased accounts, and ranked once for quick paging."""

import secrets
import threading
import time
from datetime import datetime
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import polars as pl

from whoplays.engine import Engine
from whoplays.models import ModelFolder
from whoplays.models.erased import Erased
from whoplays.reports import SHARED, AccountReport, accounts_table, describe_items, erased_accounts
from whoplays.settings import EngineSettings
from whoplays.snapshot import Snapshot
from whoplays.texts import Texts
from whoplays_tools.dashboard.account import describe_account, map_sessions

MANY = 6  # accounts of this many people or more are counted together
UNKNOWN = "unknown"
OFFERS = 8
_SIZE = pl.col("people").clip(upper_bound=MANY).cast(pl.String).fill_null(UNKNOWN).alias("size")
_RETRY_SECONDS = 20


class Model:
    """Never changes. `revision` tells a page when it should ask again."""

    def __init__(self, snapshot: Snapshot, erased: Erased, withdrawn: list[str]) -> None:
        self.snapshot, self.erased, self.withdrawn = snapshot, erased, withdrawn
        self.revision = secrets.token_hex(4)
        self._created = datetime.fromisoformat(snapshot.manifest["created"]).timestamp()
        self._hidden = erased_accounts(snapshot, erased)
        self._accounts = (
            accounts_table(snapshot)
            .filter(~self._hidden)
            .sort("shared_probability", "people", "plays", descending=True, nulls_last=True, maintain_order=True)
        )
        self._searched = self._accounts.select(pl.col("account_id").str.to_lowercase(), _SIZE.cast(pl.Categorical))
        self._totals = self._accounts.select(
            pl.col("plays", "people").cast(pl.Int64).sum(),
            accounts=pl.len(),
            judged=pl.col("people").count(),
            shared=(pl.col("verdict") == SHARED).sum(),
        ).row(0, named=True)
        counts = dict(self._searched["size"].value_counts().rows())
        sizes = [str(size) for size in range(1, MANY + 1) if size < 4 or str(size) in counts]
        self._totals["sizes"] = [
            {"people": size, "more": size == str(MANY), "accounts": counts.get(size, 0)}
            for size in sizes + [UNKNOWN] * (UNKNOWN in counts)
        ]
        self._maps = lru_cache(64)(lambda row: map_sessions(AccountReport(snapshot, row)))
        self._recommending = threading.Lock()

    def summary(self) -> dict[str, Any]:
        return self._totals | {"version": self.snapshot.version, "age": max(time.time() - self._created, 0)}

    def accounts(self, search: str = "", size: str = "") -> pl.DataFrame:
        """The most likely shared first, but for the account whose id is `search` itself."""
        table, searched = self._accounts, self._searched
        if not (search := search.strip()):
            return table.filter(searched["size"] == size) if size else table
        found = searched["account_id"].str.contains(search.lower(), literal=True)
        table = table.filter(found & (searched["size"] == size) if size else found)
        exact = table["account_id"] == search
        return pl.concat([table.filter(exact), table.filter(~exact)])

    def persons(self, account_id: str) -> list[dict[str, Any]]:
        report = self._report(account_id)
        return report.people.select("person_id", pl.col("top").fill_null([])).to_dicts() if report else []

    def account(self, account_id: str) -> dict[str, Any] | None:
        if (report := self._report(account_id)) is None:
            return None
        with self._recommending:
            described = describe_account(report, self._engine)
        group_name = self.snapshot.manifest["summary"]["grouped_by"] or "item"
        return self._accounts.filter(account_id=account_id).row(0, named=True) | described | {"group_name": group_name}

    def map(self, account_id: str) -> dict[str, Any] | None:
        return None if (report := self._report(account_id)) is None else self._maps(report.row)

    def items(self, item_ids: list[str]) -> dict[str, dict[str, str | None]]:
        """The title and the group of each item that the snapshot knows."""
        rows = self.snapshot.items.lookup.rows(Texts.of(item_ids))
        described = describe_items(self.snapshot, np.unique(rows[rows >= 0]))
        return {item: {"title": title, "group": group} for item, title, group in described.rows()}

    def _report(self, account_id: str) -> AccountReport | None:
        row = int(self.snapshot.accounts.lookup.rows(Texts.of([account_id]))[0])
        return None if row < 0 or self._hidden[row] else AccountReport(self.snapshot, row)

    @cached_property
    def _engine(self) -> Engine:
        return Engine(self.snapshot, EngineSettings(recommendations=OFFERS), self.withdrawn)


class Follower:
    """Keeps `model` up with a model folder. Where it cannot, it keeps the last one and sets `problem`."""

    def __init__(self, models: ModelFolder) -> None:
        self._models = models
        self.model = Model(models.load(), models.erased(), models.withdrawn())
        self.problem: str | None = None

    def follow(self, stop: threading.Event) -> None:
        retry_at = 0.0
        while not stop.wait(1):
            try:
                self._use(self.model.snapshot)  # an erasure must not wait for a snapshot that is slow or damaged
                if time.monotonic() >= retry_at:
                    if (version := self._models.current()) != self.model.snapshot.version:
                        self._use(self._models.load(version))
                    self.problem = None
            except Exception as error:  # were this thread to end, erased accounts would stay on show
                self.problem = f"Still showing snapshot {self.model.snapshot.version}. {error}"
                retry_at = time.monotonic() + _RETRY_SECONDS

    def _use(self, snapshot: Snapshot) -> None:
        now, lists = self.model, (self._models.erased(), self._models.withdrawn())
        if snapshot is not now.snapshot or lists != (now.erased, now.withdrawn):
            self.model = Model(snapshot, *lists)
