"""How long the dashboard takes to answer: python benchmarks/dashboard.py [ACCOUNTS]

A hundred accounts are invented homes with months of history. The rest have one play each.
"""

import statistics
import sys
import tempfile
import time
import urllib.request

import polars as pl

from batch_trainer.pipeline import train
from batch_trainer.settings import TrainSettings
from whoplays.models import ModelFolder
from whoplays.plays import PLAY_SCHEMA
from whoplays_tools.dashboard.server import dashboard
from whoplays_tools.dashboard.settings import DashboardSettings
from whoplays_tools.invented import invent

HOMES = 100
REQUESTS = {
    "first page": "accounts",
    "last page": "accounts?start=999999999",
    "search, few matches": "accounts?q=home-{}",
    "search, most match": "accounts?q=account",
    "an account": "account?id=home-{}",
    "its map": "map?id=home-{}",
    "export of all": "accounts.csv",
}


def main(accounts: int) -> None:
    homes = invent(HOMES)
    history = homes.history.select(*PLAY_SCHEMA)
    others = history.sample(accounts - HOMES, with_replacement=True, seed=0)
    others = others.with_columns(account_id=pl.format("account-{}", pl.row_index()))
    with tempfile.TemporaryDirectory() as folder:
        ModelFolder(folder).publish(train(pl.concat([history, others]), homes.catalog, TrainSettings(), None).snapshot)
        began = time.perf_counter()
        with dashboard(folder, settings=DashboardSettings(port=0)) as url:
            print(f"{accounts:,} accounts, serving after {time.perf_counter() - began:.1f} s")
            for name, path in REQUESTS.items():
                seconds = [_timed(f"{url}api/{path.format(home)}") for home in (3, 6, 9, 12, 15)]
                print(f"{name:22}first {1000 * seconds[0]:5.0f} ms, median {1000 * statistics.median(seconds):5.0f} ms")


def _timed(url: str) -> float:
    began = time.perf_counter()
    with urllib.request.urlopen(url) as response:
        response.read()
    return time.perf_counter() - began


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
