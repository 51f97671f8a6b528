"""How training grows: python -m benchmarks.growth [HISTORY CATALOG]

Trains on invented histories of 1 and 10 million plays, or on the files given, and then again into the same folder.
"""

import sys
import tempfile
from pathlib import Path

import polars as pl

from benchmarks.running import whoplays
from whoplays_tools.invented import invent


def measure(history: Path | str, catalog: Path | str, model: Path) -> None:
    plays = pl.scan_parquet(history).select(pl.len()).collect().item()
    for name in ("train", "retrain"):
        cost = whoplays("train", history, "--catalog", catalog, "--model", model, "--seed", len(name), memory=True)
        size = sum(file.stat().st_size for file in max((model / "snapshots").iterdir()).iterdir()) / 2**20
        took = f"{cost.seconds:.1f} s, {1e6 * cost.seconds / plays:.1f} s a million"
        print(
            f"{name}, {plays:,} plays: {took}, {cost.gib:.2f} GiB; snapshot {size:,.0f} MiB",
            flush=True,
        )


def write_invented(accounts: int, folder: Path) -> None:
    """About 100 plays an account, and 10 items for each."""
    homes = invent(accounts, sessions=4, items=10 * accounts)
    homes.history.drop("person", "handover").write_parquet(folder / "history.parquet")
    homes.catalog.write_parquet(folder / "catalog.parquet")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if sys.argv[1:]:
            measure(sys.argv[1], sys.argv[2], folder / "model")
        for accounts in () if sys.argv[1:] else (10_000, 100_000):
            write_invented(accounts, folder)
            measure(folder / "history.parquet", folder / "catalog.parquet", folder / f"model-{accounts}")
