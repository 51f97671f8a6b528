"""Brokers for tests. Import the fixtures that you need: `from tests.brokers import broker, kafka  # noqa: F401`."""

import os
import socket
import subprocess
import time
import uuid
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

import pytest

from stream_app.embedded import embedded_broker
from stream_app.settings import KafkaSettings


@pytest.fixture(scope="session")
def broker():
    """The address in WHOPLAYS_TEST_BROKER, or else that of an embedded broker."""
    if address := os.environ.get("WHOPLAYS_TEST_BROKER"):
        yield address
    else:
        with embedded_broker() as address:
            yield address


@pytest.fixture
def kafka(broker):
    """Settings with a group and Kafka topics that no other test uses. None of them exists yet."""
    return unique_settings(broker)


needs_real_broker = pytest.mark.skipif(
    not os.environ.get("WHOPLAYS_TEST_BROKER"), reason="the embedded broker cannot do this; set WHOPLAYS_TEST_BROKER"
)


def unique_settings(address, **others):
    name = f"test-{uuid.uuid4().hex[:10]}"
    topics = {f"{kind}_topic": f"{name}-{kind}" for kind in ("plays", "assignments", "sessions", "rejected")}
    return KafkaSettings(broker=address, group=name, **topics, **others)


def environment(settings):
    """The environment in which a command uses these settings."""
    return os.environ | {f"WHOPLAYS_{name.upper()}": str(value) for name, value in asdict(settings).items() if value}


def wait_until(condition, seconds=180):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(0.05)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class OwnKafka:
    """Apache Kafka and its ZooKeeper, for a test that crashes the broker or configures it."""

    def __init__(self, home, folder, properties):
        self.home, self.folder, self.processes = home, folder, {}
        self.address, self.zookeeper = f"127.0.0.1:{free_port()}", f"127.0.0.1:{free_port()}"
        single = [
            "offsets.topic.replication.factor",
            "offsets.topic.num.partitions",
            *(f"transaction.state.log.{name}" for name in ("replication.factor", "min.isr", "num.partitions")),
        ]
        settings = dict.fromkeys(single, 1) | {
            "broker.id": 0,
            "log.dirs": folder / "log",
            "zookeeper.connect": self.zookeeper,
            "auto.create.topics.enable": "false",
            "group.initial.rebalance.delay.ms": 0,
            "log.cleaner.dedupe.buffer.size": 2**24,
            **properties,
            "listeners": ",".join(filter(None, [f"PLAINTEXT://{self.address}", properties.get("listeners")])),
        }
        keeper = {"dataDir": folder / "zk", "clientPortAddress": "127.0.0.1", "tickTime": 500}
        keeper["clientPort"] = self.zookeeper.split(":")[1]
        for name, values in {"kafka": settings, "zookeeper": keeper}.items():
            (folder / f"{name}.properties").write_text("".join(f"{key}={value}\n" for key, value in values.items()))

    def java(self, *arguments):
        flags = ["-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Dzookeeper.jmx.log4j.disable=true"]
        return [self.home / "jdk/bin/java", *flags, "-cp", f"{self.home}/jars/*", *arguments]

    def start(self):
        """Also brings the broker back after `crash`, on the same data."""
        if "zookeeper" not in self.processes:
            assert self._launch("zookeeper", "org.apache.zookeeper.server.ZooKeeperServerMain", "binding to port")
        # The broker gives up while ZooKeeper still remembers the one that crashed.
        wait_until(lambda: self._launch("kafka", "kafka.Kafka", "id=0] started"))

    def crash(self, name="kafka"):
        process = self.processes.pop(name)
        process.kill()
        process.wait()

    def _launch(self, name, main, ready):
        log = self.folder / f"{name}.log"
        with log.open("w") as output:
            command = self.java(main, self.folder / f"{name}.properties")
            process = self.processes[name] = subprocess.Popen(command, stdout=output, stderr=output)
        wait_until(lambda: ready in log.read_text() or process.poll() is not None)
        return process.poll() is None


def kafka_home():
    if not (home := os.environ.get("WHOPLAYS_TEST_KAFKA_HOME")):
        pytest.skip("set WHOPLAYS_TEST_KAFKA_HOME to a folder with Kafka's jars/ and a jdk/")
    return Path(home)


@contextmanager
def own_kafka(folder, properties=None):
    """Run a broker from WHOPLAYS_TEST_KAFKA_HOME, or skip the test."""
    server = OwnKafka(kafka_home(), folder, properties or {})
    try:
        server.start()
        yield server
    finally:
        for name in list(server.processes):
            server.crash(name)
