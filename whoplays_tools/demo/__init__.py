"""The demo: a model, the embedded broker, a real worker and the dashboard, with plays flowing through them."""

import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from pathlib import Path

import msgspec
import polars as pl
from kafka import KafkaAdminClient
from rich.console import Console

from batch_trainer.pipeline import train
from stream_app.connection import connected
from stream_app.embedded import embedded_broker
from stream_app.producing import producing
from stream_app.reader import reading
from stream_app.settings import KafkaSettings
from stream_app.topics import Topics
from whoplays.errors import WhoplaysError
from whoplays.files.catalog import read_catalog
from whoplays.files.plays import read_plays
from whoplays.files.settings import ReadSettings
from whoplays.messages import Assignment
from whoplays.models import ModelFolder
from whoplays_tools.dashboard.server import dashboard
from whoplays_tools.dashboard.settings import DashboardSettings
from whoplays_tools.demo.board import Board
from whoplays_tools.invented import invent

LIVE_SHARE, SHOWN_ACCOUNTS = 0.15, 12
PATIENCE = 180  # seconds for the worker's first answer


def run(history: str | None, catalog: str | None, settings: ReadSettings, seconds: float | None, rate: float) -> None:
    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    past, live, items = _own_plays(history, settings, console) if history else _invented_plays(console)
    console.print(f"Training on {len(past):,} plays. The first run also compiles, for up to a minute.")
    with console.status("Training"):
        snapshot = train(past, read_catalog(catalog, settings) if catalog else items).snapshot
    summary = snapshot.manifest["summary"]
    console.print(
        f"People: {summary['people']:,}. Accounts: {summary['accounts']:,}, {summary['shared_accounts']:,} shared."
    )

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="whoplays-demo-")))
        ModelFolder(folder / "model").publish(snapshot)
        kafka = KafkaSettings(broker=stack.enter_context(embedded_broker()))
        with connected(KafkaAdminClient, kafka) as admin:
            Topics(admin, kafka).prepare(4)
        worker = stack.enter_context(_worker(kafka, folder))
        console.print(f"Broker: {kafka.broker}")
        console.print(
            f"Dashboard: {stack.enter_context(dashboard(folder / 'model', kafka, DashboardSettings(port=0)))}"
        )
        with Board(snapshot, console) as board:
            for assignments in _stream(kafka, _in_turns(live), seconds, rate):
                if worker.poll() is not None:
                    raise WhoplaysError(f"The worker stopped:\n{(folder / 'worker.log').read_text()[-2000:]}")
                board.show(assignments)


def _invented_plays(console: Console) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame | None]:
    homes = invent(SHOWN_ACCOUNTS, sessions=80)
    people = homes.history.n_unique(["account_id", "person"])
    console.print(f"Invented {len(homes.catalog):,} tracks, and {people} people in {SHOWN_ACCOUNTS} homes.")
    return homes.history, homes.live, homes.catalog


def _own_plays(
    history: str, settings: ReadSettings, console: Console
) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame | None]:
    """The last plays of the busiest accounts are held back, to be streamed."""
    found = read_plays(history, settings)
    console.print(found.report())
    plays, size = found.plays.sort("timestamp", maintain_order=True), pl.len().over("account_id")
    busiest = plays.group_by("account_id").len().top_k(SHOWN_ACCOUNTS, by=["len", "account_id"])["account_id"]
    held = pl.col("account_id").is_in(busiest.implode()) & (
        pl.row_index().over("account_id") >= (size * (1 - LIVE_SHARE)).floor().clip(1)
    )
    if plays.filter(held).is_empty():
        raise WhoplaysError(f"{history} has no account with two plays, so there is nothing to learn and then stream.")
    return plays.filter(~held), plays.filter(held), found.catalog


def _in_turns(live: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """One play at a time, the accounts taking turns. When they run out, they come again with later dates."""
    live = live.sort(pl.row_index().over("account_id"), "account_id").with_columns(event_id=pl.lit(None, pl.String))
    days = live.select((pl.col("timestamp").max() - pl.col("timestamp").min()).dt.total_days()).item() + 2
    for again in itertools.count():
        yield from live.with_columns(pl.col("timestamp") + timedelta(days=again * days)).iter_slices(1)


def _stream(
    kafka: KafkaSettings, plays: Iterator[pl.DataFrame], seconds: float | None, rate: float
) -> Iterator[list[Assignment]]:
    """Send plays and give what has been answered, for `seconds` from the first answer."""
    with producing(kafka) as producer, reading(kafka, kafka.assignments_topic) as reader:
        began, sent, deadline = None, 0, time.monotonic() + PATIENCE
        while began is None or seconds is None or time.monotonic() < began + seconds:
            due = 1 if began is None else 1 + int((time.monotonic() - began) * rate)
            if due > sent:
                producer.send_plays(pl.concat(itertools.islice(plays, due - sent)))
                sent = due
            values = [value for messages in reader.poll(0.1) for value in messages.values if value]
            if began is None and values:
                began = time.monotonic()
            elif began is None and time.monotonic() > deadline:
                raise WhoplaysError(f"The worker gave no answer in {PATIENCE} seconds.")
            yield [msgspec.json.decode(value, type=Assignment) for value in values]


@contextmanager
def _worker(kafka: KafkaSettings, folder: Path) -> Iterator[subprocess.Popen[bytes]]:
    # The user's WHOPLAYS_* variables describe their own Kafka, which the demo must not touch.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("WHOPLAYS_")}
    command = [
        "worker",
        "--broker",
        str(kafka.broker),
        "--model",
        str(folder / "model"),
        "--state",
        str(folder / "state"),
    ]
    with (folder / "worker.log").open("wb") as log:
        worker = subprocess.Popen(
            [sys.executable, "-m", "whoplays_tools", *command],
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )
        try:
            yield worker
        finally:
            worker.kill()  # its state is about to be deleted, so there is nothing to save
            worker.wait()
