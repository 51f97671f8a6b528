"""Runs real workers, and compares what they write with what the engine says of the same plays in one batch."""

import json
import subprocess
import sys
import time
import zlib
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import urlopen

import numpy as np
from kafka import KafkaAdminClient
from prometheus_client.parser import text_string_to_metric_families

from stream_app.connection import connected
from stream_app.producing import as_json, producing
from stream_app.reader import reading
from stream_app.records import record_batches
from stream_app.topics import Topics
from tests.brokers import environment, wait_until
from whoplays.engine import Engine
from whoplays.models import ModelFolder
from whoplays.plays import Plays
from whoplays.texts import Texts

WHOPLAYS = [sys.executable, "-m", "whoplays_tools"]
_PATH = {"PYTHONPATH": str(Path(__file__).parents[2])}  # for a worker that runs in another folder


class Worker:
    def __init__(self, command, kafka, log, **options):
        self._log = log
        with log.open("w") as output:
            self.process = subprocess.Popen(command, env=environment(kafka) | _PATH, stderr=output, **options)

    @property
    def log(self):
        return self._log.read_text()

    def events(self, message):
        lines = [line for line in self.log.splitlines(keepends=True) if line.startswith("{") and line.endswith("\n")]
        return [event for event in map(json.loads, lines) if message in event["message"]]

    def until(self, condition):
        def holds():
            assert self.process.poll() is None, self.log
            return condition()

        return wait_until(holds)

    def get(self, path):
        url = self.until(lambda: self.events("Health and metrics"))[0]["url"]
        try:
            with urlopen(url + path) as response:
                return response.status, response.read().decode()
        except HTTPError as error:
            return error.code, error.read().decode()

    def metric(self, name):
        families = text_string_to_metric_families(self.get("/metrics")[1])
        return sum(
            sample.value for family in families for sample in family.samples if sample.name == f"whoplays_{name}"
        )

    def ready(self):
        self.until(lambda: self.get("/ready")[0] == 200)
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.terminate()
        assert self.process.wait(60) == 0, self.log

    def refusal(self):
        """The log of a worker that gives up, and does so without a traceback."""
        assert self.process.wait(180) == 1, self.log
        assert "Traceback" not in self.log
        return self.log


class Deployment:
    """Kafka topics, a model folder and workers."""

    def __init__(self, kafka, model, folder):
        self.kafka, self.model, self.folder, self.workers = kafka, model, folder, []
        self.models = ModelFolder(str(model))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for worker in self.workers:
            worker.kill()
            print(worker.log)

    def prepare(self, partitions=4):
        with connected(KafkaAdminClient, self.kafka) as admin:
            Topics(admin, self.kafka).prepare(partitions)
        return self

    def start(self, *options, state="state", command=WHOPLAYS, **process):
        arguments = ["worker", "--model", self.model, "--state", self.folder / state, "--http-port", "0", *options]
        log = self.folder / f"worker-{len(self.workers)}.log"
        self.workers.append(Worker([*command, *arguments], self.kafka, log, **process))
        return self.workers[-1]

    def run(self, *arguments):
        return subprocess.run([*WHOPLAYS, *arguments], env=environment(self.kafka), capture_output=True, text=True)

    def send(self, plays):
        with producing(self.kafka) as producer:
            producer.send_plays(plays)

    def messages(self, topic):
        with reading(self.kafka, topic) as reader:
            return [pair for messages in reader.to_end() for pair in zip(messages.keys, messages.values)]

    def values(self, topic):
        return [json.loads(value) for _, value in self.messages(topic)]

    def states(self):
        """The changelog as compaction would leave it."""
        return {key: value for key, value in dict(self.messages(self.kafka.changelog)).items() if value}

    def answers(self, count):
        """Each event's assignments, once this many events have one."""
        found = defaultdict(list)
        with reading(self.kafka, self.kafka.assignments_topic) as reader:

            def read(batches):
                for messages in batches:
                    for key, answer in zip(messages.keys, map(json.loads, messages.values)):
                        assert key.decode() == answer["account_id"]
                        found[answer["event_id"]].append(answer)

                return len(found) >= count

            wait_until(lambda: read(reader.poll(0.5)))
            read(list(reader.to_end()))
        return found

    def expected(self, plays, version=None):
        batch = Plays.from_frame(plays)
        none = Texts.of([b""] * batch.accounts[0].size)
        answers = Engine(self.models.load(version)).step(batch, none, none).assignments.to_json().to_bytes()
        return {answer["event_id"]: answer for answer in map(json.loads, answers)}

    def check(self, plays):
        """Every play has its assignment, and every repeat is the same. Returns how many were repeated."""
        expected, found = self.expected(plays), self.answers(len(plays))
        assert found.keys() == expected.keys()
        wrong = [(answer, expected[event]) for event in found for answer in found[event] if answer != expected[event]]
        assert not wrong, f"{len(wrong)} differ, such as {wrong[0]}"
        return sum(map(len, found.values())) - len(plays)


def altered(code):
    """The command line, run after some code that changes a timing or plants a crash."""
    return [sys.executable, "-c", f"{code}\nfrom whoplays_tools.cli import main\nmain()"]


NEVER_SAVING = altered("from stream_app import partition\npartition._SAVE_SECONDS = 1e9")


def successor(snapshot, **settings):
    """The same snapshot under a later version."""
    changes = {"version": snapshot.version + "b", "settings": snapshot.manifest["settings"] | settings}
    return replace(snapshot, manifest=snapshot.manifest | changes)


class Stream:
    """Sends plays a few at a time in the background, so that a fault strikes with some in flight."""

    def __init__(self, kafka, plays, murmur2=True):
        self._kafka, self._plays, self._murmur2 = kafka, plays, murmur2
        self.allowed, self.sent = 0, 0

    def __enter__(self):
        self._sending = ThreadPoolExecutor(1).submit(self._send)
        return self

    def __exit__(self, *_):
        self.allowed = len(self._plays)
        self._sending.result()

    def run_to(self, share):
        """Let this share of the plays go, and return while the last of them still are going."""
        self.allowed = int(share * len(self._plays))
        wait_until(lambda: self.sent >= self.allowed - 200 or self._sending.done())

    def _send(self):
        with producing(self._kafka) as producer:
            for rows in self._plays.iter_slices(20):
                while self.sent >= self.allowed:
                    time.sleep(0.01)
                if self._murmur2:
                    producer.send_plays(rows)
                else:
                    send_by_crc32(producer, rows)
                self.sent += len(rows)
                time.sleep(0.015)


def send_by_crc32(producer, plays):
    homes = np.array([zlib.crc32(account.encode()) % producer.partitions for account in plays["account_id"]])
    for home in set(homes.tolist()):
        rows = plays.filter(homes == home)
        producer.send({home: record_batches(Texts.of(rows["account_id"]), as_json(rows))})
