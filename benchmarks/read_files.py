"""How long reading plays takes in each format: python benchmarks/read_files.py [PLAYS]"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from whoplays.files.plays import read_plays
from whoplays.files.tables import write_table
from whoplays.plays import PLAY_SCHEMA


def main(count: int) -> None:
    random = np.random.default_rng(0)
    plays = pl.select(
        event_id=pl.format("event-{}", pl.int_range(count)),
        account_id=pl.format("account-{}", pl.Series(random.integers(0, 100_000, count))),
        item_id=pl.format("track-{}", pl.Series(random.integers(0, 1_000_000, count))),
        timestamp=(1_700_000_000_000 + 137 * pl.int_range(count)).cast(PLAY_SCHEMA["timestamp"]),
    )
    for suffix in ("parquet", "csv", "jsonl"):
        with tempfile.TemporaryDirectory() as folder:
            write_table(plays, path := Path(folder, f"plays.{suffix}"))
            wall, cpu = time.perf_counter(), time.process_time()
            read = len(read_plays([path]).plays)
            wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
            print(f"{suffix:8}{read:,} plays in {wall:.1f} s, {cpu:.1f} s of CPU")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 10_000_000)
