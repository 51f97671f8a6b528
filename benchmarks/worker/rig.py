"""What the worker's benchmarks share: their arguments, their plays, and Kafka topics and processes that clean up."""

import argparse
import gc
import os
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from pathlib import Path

import confluent_kafka
import numpy as np
import polars as pl
from kafka import KafkaAdminClient

from stream_app.connection import connected
from stream_app.producing import as_json, producing
from stream_app.reader import reading
from stream_app.records import by_partition, partitions_of
from stream_app.settings import KafkaSettings
from stream_app.topics import Topics
from whoplays.files.plays import read_plays
from whoplays.texts import Texts

PARTITIONS = 4
TICK = 0.005  # a paced producer sends this often, as one with Java's default linger does


def arguments(about: str | None, rival: bool = False) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=about)
    parser.add_argument("broker", help="HOST:PORT of a Kafka on which topics may be created and deleted")
    parser.add_argument("model", help="a model folder")
    parser.add_argument("plays", help="a file of plays that follow the model's history")
    if rival:
        parser.add_argument("quix_python", help="an interpreter that has quixstreams")
    return parser


def stretched(path: str, count: int, accounts: int | None = None) -> pl.DataFrame:
    """The file's plays, repeated at later times up to `count`. With `accounts`, dealt in turn to that many new ones."""
    plays = read_plays([path]).plays.sort("timestamp", maintain_order=True)
    span = plays.select(pl.col("timestamp").max() - pl.col("timestamp").min()).item()
    copies = [plays.with_columns(pl.col("timestamp") + span * copy) for copy in range(-(-count // len(plays)))]
    row = pl.int_range(pl.len())
    plays = pl.concat(copies).head(count).with_columns(event_id=pl.format("e{}", row))
    if accounts:
        shuffled = pl.Series(np.resize(np.random.default_rng(0).permutation(accounts), count))
        plays = plays.with_columns(account_id=pl.format("account-{}", shuffled))
    return plays


def wait_until(condition: Callable[[], object], seconds: float = 300) -> float:
    """Returns the time at which it held."""
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            sys.exit(f"Gave up after {seconds} s.")
        time.sleep(0.02)
    return time.monotonic()


class Rig:
    """Fresh Kafka topics, and the processes that work on them."""

    def __init__(self, broker: str, stack: ExitStack) -> None:
        name, self._stack = f"bench-{uuid.uuid4().hex[:8]}", stack
        topics = {f"{kind}_topic": f"{name}-{kind}" for kind in ("plays", "assignments", "sessions", "rejected")}
        self.kafka = KafkaSettings(broker=broker, group=name, **topics)
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        admin = stack.enter_context(connected(KafkaAdminClient, self.kafka))
        Topics(admin, self.kafka).prepare(PARTITIONS)
        stack.callback(admin.delete_topics, self.kafka.topics)
        self.producer = stack.enter_context(producing(self.kafka))
        self._output = stack.enter_context(reading(self.kafka, self.kafka.assignments_topic))

    def answered(self) -> int:
        return sum(self._output.ends().values())

    def worker(self, model: str | Path, *options: str) -> subprocess.Popen:
        variables = {f"WHOPLAYS_{name.upper()}": value for name, value in asdict(self.kafka).items() if value}
        command = ["-m", "whoplays_tools", "worker", "--model", str(model), "--state", str(self.folder), *options]
        with (self.folder / "log").open("a") as log:
            return self._start([sys.executable, *command], env=os.environ | variables, stderr=log)

    def serving(self) -> list[str]:
        """The workers' log lines that say that they have taken up their partitions."""
        return [line for line in (self.folder / "log").read_text().splitlines() if '"Serving"' in line]

    def quix(self, python: str) -> subprocess.Popen:
        kafka, script = self.kafka, Path(__file__).resolve().with_name("quix_count.py")
        names = [kafka.broker, kafka.group, kafka.plays_topic, kafka.assignments_topic]
        return self._start([python, script, *names], cwd=self.folder)

    def _start(self, command: list, **options: object) -> subprocess.Popen:
        process = subprocess.Popen(command, **options)
        self._stack.callback(process.wait)
        self._stack.callback(process.kill)
        return process

    def paced(self, plays: pl.DataFrame, rate: int, meanwhile: Callable[[], None] = lambda: None) -> np.ndarray:
        """Send the plays at this rate. Returns, for each, when it was due to be sent and when its answer was read."""
        keys, values = Texts.of(plays["account_id"]), as_json(plays)
        homes, due = partitions_of(keys, PARTITIONS), np.arange(len(plays)) // int(rate * TICK) * TICK
        consumer = confluent_kafka.Consumer(
            {"bootstrap.servers": self.kafka.broker, "group.id": "unused", "enable.auto.commit": False}
        )
        ends = self._output.ends()
        consumer.assign([confluent_kafka.TopicPartition(self.kafka.assignments_topic, *end) for end in ends.items()])
        consumer.poll(1)
        # Both programs answer a partition's plays in order, into the partition of the same number.
        read: list[list[float]] = [[] for _ in ends]
        gc.disable()  # a collection here takes 100 ms, which would be counted against the program measured
        start = time.monotonic() + 0.1

        def send() -> None:
            sent = 0
            while sent < len(plays):
                time.sleep(max(0, start + due[sent] - time.monotonic()))
                rows = np.arange(sent, sent := due.searchsorted(time.monotonic() - start, "right"))
                self.producer.send(by_partition(keys.take(rows), values.take(rows), PARTITIONS))

        threads = [threading.Thread(target=work, daemon=True) for work in (send, meanwhile)]
        for thread in threads:
            thread.start()
        while sum(map(len, read)) < len(plays):
            if (first := consumer.poll(60)) is None:
                sys.exit("No answer for 60 s.")
            messages, now = [first, *consumer.consume(10_000, 0)], time.monotonic()
            for message in messages:
                read[message.partition()].append(now)
        for thread in threads:
            thread.join()
        consumer.close()
        gc.enable()
        return np.array([start + due[np.argsort(homes, kind="stable")], np.concatenate(read)])


@contextmanager
def rig(broker: str) -> Iterator[Rig]:
    with ExitStack() as stack:
        yield Rig(broker, stack)
