"""Plays as other people's producers send them."""

import json
import zlib
from dataclasses import replace

import confluent_kafka
import polars as pl
import pytest

from stream_app.producing import as_json
from tests.brokers import needs_real_broker
from tests.stream.registry import PLAY, avro, framed, schema_registry


def librdkafka(kafka, **options):
    return confluent_kafka.Producer({"bootstrap.servers": kafka.broker, "log_level": 2, **options})


def send(producer, kafka, plays, values=None):
    for account, value in zip(plays["account_id"], values or as_json(plays).to_bytes()):
        producer.produce(kafka.plays_topic, value, account)
    assert producer.flush(60) == 0


def test_every_compression_and_librdkafkas_partitioner(deployment, plays):
    kafka, worker = deployment.kafka, deployment.start()
    for number, codec in enumerate(["gzip", "snappy", "lz4", "zstd"]):
        send(librdkafka(kafka, **{"compression.type": codec, "linger.ms": 200}), kafka, plays.slice(500 * number, 500))
    assert deployment.check(plays[:2000]) == 0
    assert 0 < worker.metric("forwarded_total") < 2000
    assert len(deployment.messages(kafka.plays_topic)) == 2000  # the archive's reader has the codecs too


@pytest.mark.parametrize("key", [None, "item_id"])
def test_a_backlog_that_is_not_keyed_by_account_is_answered_in_the_order_sent(deployment, plays, key):
    kafka, plays = deployment.kafka, plays.unique("timestamp", maintain_order=True)
    producer = librdkafka(kafka, **{"batch.num.messages": 100})
    for number, (value, item) in enumerate(zip(as_json(plays).to_bytes(), plays["item_id"])):
        padded = value + b" " * 700  # so that no partition comes in one fetch
        partition = zlib.crc32(item.encode()) % 4 if key else number // 7 % 4
        producer.produce(kafka.plays_topic, padded, key and item, partition=partition)
    assert producer.flush(60) == 0
    worker = deployment.start()
    assert deployment.check(plays) == 0
    assert worker.metric("forwarded_total") == len(plays)


@needs_real_broker
def test_transactions_leave_gaps_and_aborted_plays_are_not_answered(deployment, plays):
    kafka, worker = deployment.kafka, deployment.start()
    producer = librdkafka(kafka, **{"transactional.id": kafka.group, "partitioner": "murmur2"})
    producer.init_transactions(60)
    for rows in plays[:1200].iter_slices(400):
        if worker.metric("plays_total") == 800:
            worker.kill()
            worker = deployment.start()
        producer.begin_transaction()
        send(producer, kafka, rows)
        producer.commit_transaction(60)
        producer.begin_transaction()
        send(producer, kafka, rows.with_columns(pl.col("event_id") + "-aborted"))
        producer.abort_transaction(60)
        deployment.answers(plays["event_id"].index_of(rows["event_id"][-1]) + 1)
    deployment.check(plays[:1200])
    worker.until(lambda: worker.metric("lag_messages") == 0 and '"idle"' in worker.get("/ready")[1])


def test_avro_and_framed_json_under_other_names_wait_out_a_registry_outage(deployment, plays):
    plays = plays[:1000]
    schema = json.loads(json.dumps(PLAY).replace("account_id", "user"))
    records = plays.rename({"account_id": "user"}).with_columns(pl.col("timestamp").to_physical()).to_dicts()
    values = [avro(1, schema, r) if n % 3 else framed(2, json.dumps(r).encode()) for n, r in enumerate(records)]
    send(librdkafka(deployment.kafka), deployment.kafka, plays, values)
    with schema_registry({1: schema}, login=b"me:hunter2") as registry:
        registry.pages["/schemas/ids/2"], registry.down = {"schemaType": "JSON", "schema": "{}"}, True
        deployment.kafka = replace(deployment.kafka, schema_registry=registry.url.replace("//", "//me:hunter2@"))
        worker = deployment.start("--fields", "account_id=user")
        worker.until(lambda: worker.events("waiting for the schema registry"))
        registry.down = False
        assert deployment.check(plays) == 0
    assert worker.metric("rejects_total") == 0
    assert "hunter2" not in worker.log
