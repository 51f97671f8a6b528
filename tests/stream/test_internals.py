"""The private parts of Faust and aiokafka still do what the worker relies on."""

import ast
import asyncio
from pathlib import Path

import aiokafka
import pytest
from kafka import KafkaAdminClient

import stream_app
from stream_app import internals
from stream_app.connection import client_options, connected
from tests.brokers import needs_real_broker
from tests.stream.workers import altered


@pytest.mark.parametrize("kind", ["_App", "_Channel", "_Tables", "_Store", "_Thread", "_Consumer"])
def test_each_override_replaces_something(kind):
    subclass = getattr(internals, kind)
    overrides = [name for name in vars(subclass) if not name.startswith(("__", "_abc", "_tasks"))]
    assert overrides
    assert [name for name in overrides if not hasattr(subclass.__base__, name)] == []


def test_no_other_module_reaches_into_another_objects_private_parts():
    reaching = {
        path.name
        for path in Path(stream_app.__file__).parent.glob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Attribute) and node.attr[0] == "_" and not node.attr.endswith("__")
        if node.attr not in ("_exit", "_replace") and ast.unparse(node.value) != "self"
    }
    assert reaching == {"internals.py"}


def test_a_fetch_gives_the_records_that_the_public_consumer_gives(deployment, plays):
    kafka, tp = deployment.kafka, aiokafka.TopicPartition(deployment.kafka.plays_topic, 1)
    deployment.send(plays)

    async def both():
        async with aiokafka.AIOKafkaConsumer(**client_options(kafka)) as consumer:
            consumer.assign([tp])
            consumer.seek(tp, 7)  # inside a record batch
            public = (await consumer.getmany(timeout_ms=60_000))[tp]
            consumer.seek(tp, 7)
            while not (fetched := await internals._fetch(consumer, {tp}, 1)):
                pass
            return public, fetched, await consumer.position(tp)

    public, [(start, fetch)], position = asyncio.run(both())
    assert (start, fetch.end, position) == (7, public[-1].offset + 1, fetch.end)
    assert [(r.offset, r.timestamp, r.key, r.value) for r in fetch.records] == [
        (r.offset, r.timestamp, r.key, r.value) for r in public
    ]


@needs_real_broker
def test_a_worker_rejoins_as_the_member_that_was_killed_and_leaves_on_sigterm(deployment):
    def members():
        with connected(KafkaAdminClient, deployment.kafka) as admin:
            (group,) = admin.describe_groups([deployment.kafka.group]).values()
        return [member["member_id"] for member in group["members"]]

    patient = altered("from stream_app import internals\ninternals.SESSION_SECONDS = 120")
    worker = deployment.start(command=patient).ready()
    before = members()
    worker.kill()
    worker = deployment.start(command=patient).ready()
    assert members() == before != []
    worker.stop()
    assert members() == []
