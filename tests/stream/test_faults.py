"""After each fault no play is lost, state is exact, and a repeated assignment is the same as the first."""

import json
import resource
import shutil
import signal
import time
from collections import Counter

import pytest
from kafka import KafkaAdminClient

from stream_app.connection import connected
from stream_app.producing import producing
from stream_app.records import by_partition
from tests.brokers import needs_real_broker, own_kafka, unique_settings, wait_until
from tests.stream.workers import NEVER_SAVING, Deployment, Stream, altered, send_by_crc32, successor
from whoplays.texts import Texts

pytestmark = needs_real_broker


def test_kills_and_restarts_on_the_same_disk_and_on_an_empty_one(deployment, plays):
    """Partitioning by CRC32 puts some accounts on the fast path and has the others forwarded."""
    worker = deployment.start().ready()
    with Stream(deployment.kafka, plays, murmur2=False) as stream:
        stream.run_to(0.3)
        worker.kill()
        worker = deployment.start().ready()
        stream.run_to(0.6)
        worker.kill()
        worker = deployment.start(state="empty").ready()
    deployment.check(plays)
    assert worker.metric("restored_records_total") > 0


def test_sigterm_repeats_nothing_and_a_restart_restores_only_what_the_disk_lacks(deployment, plays):
    kafka, worker = deployment.kafka, deployment.start().ready()
    with Stream(kafka, plays) as stream:
        stream.run_to(0.4)
        worker.stop()
        had = len(deployment.messages(kafka.changelog))
        elsewhere = deployment.start(state="elsewhere").ready()
        assert elsewhere.metric("restored_records_total") == had
        stream.run_to(0.7)
        elsewhere.stop()
        lacks = len(deployment.messages(kafka.changelog)) - had
        assert deployment.start().ready().metric("restored_records_total") == lacks
    assert deployment.check(plays) == 0


def test_a_crash_in_the_middle_of_saving(deployment, plays):
    crashing = altered("""
import os
from stream_app import answering, records, states
records.BATCH_BYTES = 1  # one account to a record batch
start = states.States.start_saving
states.States.start_saving = lambda *given: (batches := start(*given))[: len(batches) // 2]
states.States.saved = lambda *_: os._exit(9)
""")
    deployment.send(plays[: len(plays) // 2])
    assert deployment.start(command=crashing).process.wait(180) == 9
    assert plays["account_id"].is_in([key.decode(errors="ignore") for key in deployment.states()]).any()
    deployment.send(plays[len(plays) // 2 :])
    deployment.start()
    assert deployment.check(plays) > 0


def test_repeats_are_the_same_though_the_model_the_withdrawn_items_and_the_settings_changed(deployment, plays, trained):
    first, later = plays[: len(plays) // 2], plays[len(plays) // 2 :]
    deployment.send(first)
    worker = deployment.start(command=NEVER_SAVING)
    lists = [answers[0]["recommendations"] or [] for answers in deployment.answers(len(first)).values()]
    worker.kill()
    favourites = [item for item, _ in Counter(item for items in lists for item in items).most_common(20)]
    deployment.models.withdraw(favourites)
    deployment.models.publish(newer := successor(trained))
    deployment.send(later)
    deployment.start("--recommendations", "3")
    answers, expected = deployment.answers(len(plays)), deployment.expected(first, trained.version)
    assert all(answers[event] == [expected[event]] * 2 for event in first["event_id"])
    fresh = [answer for event in later["event_id"] for answer in answers[event]]
    assert {answer["snapshot"] for answer in fresh} == {newer.version}
    assert {len(answer["recommendations"] or []) for answer in fresh} == {0, 3}
    assert not {item for answer in fresh for item in answer["recommendations"] or []} & set(favourites)


def test_repeats_are_the_same_though_an_account_has_both_direct_and_forwarded_plays(deployment, plays):
    worker = deployment.start(command=NEVER_SAVING).ready()
    with producing(deployment.kafka) as producer:
        for number, rows in enumerate(plays[:2000].iter_slices(50)):
            producer.send_plays(rows) if number % 2 else send_by_crc32(producer, rows)
            time.sleep(0.02)
    deployment.answers(2000)
    worker.kill()
    worker = deployment.start()
    worker.until(lambda: len(deployment.messages(deployment.kafka.assignments_topic)) >= 4000)
    assert all(first == second for first, second in deployment.answers(2000).values())


def test_workers_join_and_leave_and_outnumber_the_partitions(kafka, model, plays, tmp_path):
    with Deployment(kafka, model, tmp_path).prepare(partitions=2) as deployment:
        first = deployment.start().ready()
        with Stream(kafka, plays, murmur2=False) as stream:
            stream.run_to(0.2)
            workers = [first, deployment.start(), deployment.start()]  # they share one --state
            first.until(lambda: stream.run_to(min(0.4, stream.sent / len(plays) + 0.01)) or _states(workers)["standby"])
            first.until(lambda: _states(workers)["serving"] + _states(workers)["idle"] == 2)
            stream.run_to(0.6)
            leaving, dying = (worker for worker in workers if _states([worker])["standby"] == 0)
            leaving.stop()
            stream.run_to(0.8)
            dying.kill()
        deployment.check(plays)


def _states(workers):
    return Counter(json.loads(worker.get("/live")[1])["state"] for worker in workers)


def test_a_frozen_worker_that_lost_its_partitions_does_not_write_its_stale_states(deployment, plays):
    third = len(plays) // 3
    deployment.send(plays[:third])
    frozen = deployment.start(command=NEVER_SAVING)
    deployment.answers(third)
    frozen.process.send_signal(signal.SIGSTOP)
    deployment.send(plays[third : 2 * third])
    other = deployment.start(state="other")
    deployment.answers(2 * third)
    other.stop()
    frozen.process.send_signal(signal.SIGCONT)
    frozen.until(lambda: len(frozen.events("Serving")) == 2)
    frozen.stop()
    deployment.send(plays[2 * third :])
    deployment.start(state="empty")
    assert deployment.check(plays) == third  # stale states would have set the others back too


def test_a_full_disk_stops_the_worker_and_loses_nothing(deployment, plays):
    """A limit on file size makes the same writes fail, and needs no right to mount a small disk."""
    worker = deployment.start().ready()
    resource.prlimit(worker.process.pid, resource.RLIMIT_FSIZE, (20_000, 20_000))
    with Stream(deployment.kafka, plays):
        pass
    assert "Free some space" in worker.refusal()
    deployment.start()
    deployment.check(plays)


def test_the_broker_crashes_and_returns(model, plays, tmp_path):
    with own_kafka(tmp_path) as server, Deployment(unique_settings(server.address), model, tmp_path) as deployment:
        worker = deployment.start("--stalled-after", "3").ready()
        with Stream(deployment.kafka, plays) as stream:
            stream.run_to(0.3)
            server.crash()
            worker.until(lambda: worker.get("/live")[0] == worker.get("/ready")[0] == 503)
            assert json.loads(worker.get("/live")[1])["state"] == "stalled"
            server.start()
        deployment.check(plays)
        worker.ready().stop()


def test_a_changed_partition_count_is_refused_and_the_advice_works(deployment, plays):
    kafka, worker = deployment.kafka, deployment.start()
    deployment.send(plays[:500])
    deployment.answers(500)
    with connected(KafkaAdminClient, kafka) as admin:
        admin.create_partitions({kafka.plays_topic: 6})
        for refused in (worker, deployment.start()):
            assert "has 6 partitions" in refused.refusal() and "stop every worker" in refused.log
        admin.delete_topics([kafka.changelog, kafka.forwarded])
        wait_until(lambda: not {kafka.changelog, kafka.forwarded} & set(admin.list_topics()))
    assert "Delete the --state folder" in deployment.start().refusal()
    shutil.rmtree(deployment.folder / "state")
    deployment.send(plays[500:1000])
    deployment.start()
    assert Counter(map(len, deployment.answers(1000).values())) == {1: 1000}


@pytest.mark.parametrize("stored", [b"\xfeprogress", b"account"])
def test_state_in_a_later_format_is_refused(deployment, plays, stored):
    with producing(deployment.kafka, topic=deployment.kafka.changelog) as producer:
        producer.send(by_partition(Texts.of([stored]), Texts.of([b"\x02" * 99]), producer.partitions))
    assert "is in format 2" in deployment.start().refusal()
