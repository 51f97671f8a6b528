"""The main job, through the commands."""

import json

import msgspec
import polars as pl
import psutil
from kafka import KafkaProducer

from stream_app.connection import connected
from tests.stream.workers import WHOPLAYS, Deployment, Worker
from whoplays.messages import Assignment, Reject, SessionSummary


def test_produce_worker_and_consume_give_replays_answers(kafka, model, plays, tmp_path):
    with Deployment(kafka, model, tmp_path) as deployment:
        plays.reverse().write_parquet(file := tmp_path / "plays.parquet")
        assert deployment.run("produce", file).returncode == 0
        worker = deployment.start().ready()
        consumed = deployment.run("consume", "--count", str(len(plays))).stdout.splitlines()
        assert deployment.run("replay", file, "--model", model, "--out", tmp_path / "replay.parquet").returncode == 0
        replayed = pl.read_parquet(tmp_path / "replay.parquet").sort("event_id")
        served = [msgspec.structs.asdict(msgspec.json.decode(line, type=Assignment)) for line in consumed]
        assert sorted(served, key=lambda answer: answer["event_id"]) == replayed.select(served[0].keys()).to_dicts()
        assert json.loads(consumed[0]).keys() == served[0].keys()

        summaries = deployment.run("consume", "--show", "sessions", "--no-follow").stdout.splitlines()
        sessions = {msgspec.json.decode(line, type=SessionSummary).session_id for line in summaries}
        assert sessions and sessions < set(replayed["session_id"])
        assert json.loads(summaries[0]).keys() == set(SessionSummary.__struct_fields__)
        assert (worker.metric("plays_total"), worker.metric("forwarded_total")) == (len(plays), 0)
        worker.stop()
        assert {event["level"] for event in worker.events("")} == {"info"}


def test_what_is_not_a_play_is_rejected_and_the_worker_goes_on(deployment, plays):
    kafka, worker = deployment.kafka, deployment.start()
    junk = [b"\xff\x00", None, b"null", b'{"account_id": "a", "timestamp": 1}', b"[" * 300_000]
    deployment.send(plays[:500])
    with connected(KafkaProducer, kafka, enable_idempotence=False) as producer:
        for value in junk:
            producer.send(kafka.plays_topic, value, key=b"k", partition=1).get(30)
        producer.send(kafka.forwarded, b"stray", partition=1).get(30)
    deployment.send(plays[500:1000])
    assert deployment.check(plays[:1000]) == 0
    worker.until(lambda: len(deployment.messages(kafka.rejected_topic)) == len(junk) + 1)
    rejects = [msgspec.convert(value, Reject) for value in deployment.values(kafka.rejected_topic)]
    rejects.sort(key=lambda reject: reject.topic == kafka.forwarded)
    reasons = ["not JSON", "no value", "not an object", "item_id is missing", "limit", "only workers"]
    assert all(part in reject.reason for part, reject in zip(reasons, rejects))
    assert (rejects[0].value, rejects[0].partition) == ("\\xff\x00", 1)
    assert worker.metric("rejects_total") == len(rejects)


def test_two_workers_start_with_the_defaults_and_listen_on_loopback_alone(deployment, plays):
    command = [*WHOPLAYS, "worker", "--model", deployment.model]
    for name in "ab":
        deployment.workers.append(Worker(command, deployment.kafka, deployment.folder / name, cwd=deployment.folder))
    for worker in deployment.workers:
        worker.until(lambda worker=worker: len((worker.events("Serving") or [{}])[-1].get("partitions", ())) == 2)
    deployment.send(plays)
    deployment.check(plays)
    for worker in deployment.workers:
        sockets = psutil.Process(worker.process.pid).net_connections()
        assert [each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN] == ["127.0.0.1"]
        assert worker.get("/table/accounts/")[0] == 404
        assert worker.metric("plays_total") > 0
