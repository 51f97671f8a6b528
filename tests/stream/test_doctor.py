from dataclasses import replace

import polars as pl
from kafka import KafkaAdminClient

from stream_app import connection
from stream_app.doctor import examine
from stream_app.producing import producing
from tests.brokers import free_port, needs_real_broker
from tests.stream.workers import send_by_crc32


def texts(findings, verdict):
    return " ".join(finding.text for finding in findings if finding.verdict == verdict)


def test_a_sound_deployment(deployment, plays):
    deployment.send(plays[:300])
    done = deployment.run("doctor", "--model", deployment.model)
    assert done.returncode == 0, done.stdout + done.stderr
    assert {tuple(line.split()[:2]) for line in done.stdout.splitlines()} == {
        ("ok", subject) for subject in ("broker", "topics", "model", "plays")
    }


def test_plays_that_are_slow_strange_or_named_otherwise(deployment, plays):
    kafka, model = deployment.kafka, str(deployment.model)
    with producing(kafka) as producer:
        send_by_crc32(producer, plays[:1000].with_columns(pl.col("item_id") + "?"))
    notes = texts(examine(kafka, model, None), "note")
    assert "murmur2" in notes and "the items of only 0%" in notes and "the accounts of" not in notes
    assert "track is missing" in texts(examine(kafka, model, "item_id=track"), "fix")
    assert deployment.run("doctor", "--fields", "item_id=track").returncode == 1


def test_no_broker_and_no_model_are_both_reported(kafka, tmp_path, monkeypatch):
    monkeypatch.setitem(connection._OPTIONS, "bootstrap_timeout_ms", 300)
    findings = examine(replace(kafka, broker=f"127.0.0.1:{free_port()}"), str(tmp_path), None)
    assert [finding[:2] for finding in findings] == [("fix", "broker"), ("fix", "model")]


@needs_real_broker
def test_it_creates_nothing_and_finds_a_changelog_that_is_not_compacted(kafka):
    assert kafka.plays_topic in texts(examine(kafka, None, None), "note")
    with connection.connected(KafkaAdminClient, kafka) as admin:
        assert not set(kafka.topics) & set(admin.list_topics())
        shape = {"num_partitions": 1, "replication_factor": 1}
        admin.create_topics(dict.fromkeys([kafka.plays_topic, kafka.changelog], shape), wait_for_metadata=True)
    assert "cleanup.policy=compact" in texts(examine(kafka, None, None), "fix")
