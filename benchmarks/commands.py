"""Seconds that each command and the Python API take on small and large invented inputs.

python -m benchmarks.commands BROKER
"""

import sys
import time
from pathlib import Path

from benchmarks.running import whoplays
from benchmarks.worker.rig import rig
from whoplays import Assigner, ModelFolder
from whoplays.files.tables import write_table
from whoplays_tools.invented import invent

FORMATS = ("parquet", "csv", "jsonl")


def measure(broker: str, accounts: int) -> dict[str, str]:
    homes, times = invent(accounts, seed=7, sessions=30, items=200 * accounts), {}
    history, live = (plays.drop("person", "handover") for plays in (homes.history, homes.live))
    with rig(broker) as bench:
        folder = bench.folder
        model, kafka = ("--model", folder / "model"), ("--broker", broker, "--plays-topic", bench.kafka.plays_topic)
        for suffix in FORMATS:
            for name, table in (("history", history), ("live", live), ("catalog", homes.catalog)):
                write_table(table, folder / f"{name}.{suffix}")

        def timed(name: str, *arguments: str | Path) -> None:
            times[name] = f"{whoplays(*arguments).seconds:.2f} s"

        timed("--help", "--help")
        for suffix in FORMATS:
            inputs = (folder / f"history.{suffix}", "--catalog", folder / f"catalog.{suffix}")
            timed(
                f"train, {suffix}", "train", *inputs, "--model", folder / ("model" if suffix == "parquet" else suffix)
            )
        for suffix in FORMATS:
            timed(f"replay, {suffix}", "replay", folder / f"live.{suffix}", *model, "--out", folder / f"out.{suffix}")
        timed("accounts", "accounts", *model, "--out", folder / "accounts.csv")
        timed("produce the history", "produce", folder / "history.parquet", *kafka)
        timed(
            "consume it",
            "consume",
            "--broker",
            broker,
            "--assignments-topic",
            bench.kafka.plays_topic,
            "--no-follow",
        )
        archived = ("--model", folder / "archived")
        timed("archive it and train", "train", *kafka, *archived, "--catalog", folder / "catalog.parquet")
        timed("erase", "erase", "home-1", *archived)
        timed("withdraw", "withdraw", "track-1", *model)

        snapshot = ModelFolder(folder / "model").load()
        Assigner(snapshot).assign(live[:10])
        began = time.monotonic()
        Assigner(snapshot).assign(live)
        times["Assigner.assign"] = f"{time.monotonic() - began:.3f} s"
        assigner, (first, *rows) = Assigner(snapshot), live[:1001].to_dicts()
        assigner.assign_one(**first)
        began = time.monotonic()
        for row in rows:
            assigner.assign_one(**row)
        times["Assigner.assign_one"] = f"{1000 * (time.monotonic() - began) / len(rows):.2f} ms"
    return {"history; live plays": f"{len(history):,}; {len(live):,}"} | times


if __name__ == "__main__":
    small, large = (measure(sys.argv[1], accounts) for accounts in (12, 1500))
    for name in small:
        print(f"| {name} | {small[name]} | {large[name]} |")
