"""A running worker follows its model folder."""

import signal

import numpy as np
import polars as pl
import pytest

from stream_app.drift import Detectors
from tests.stream.workers import successor


def snapshots_of(deployment, plays, start, stop):
    deployment.send(plays[start:stop])
    answers = deployment.answers(stop)
    return {answers[event][0]["snapshot"] for event in plays["event_id"][start:stop]}


def test_a_new_snapshot_a_damaged_one_and_a_roll_back(deployment, plays, trained):
    models, worker, second = deployment.models, deployment.start().ready(), successor(trained)
    models.publish(second)
    worker.until(lambda: worker.events("Took up"))
    assert snapshots_of(deployment, plays, 0, 200) == {second.version}

    worker.process.send_signal(signal.SIGSTOP)
    models.publish(third := successor(second))
    largest = max(deployment.model.glob(f"**/{third.version}/*"), key=lambda path: path.stat().st_size)
    largest.write_bytes(largest.read_bytes()[:-100])
    worker.process.send_signal(signal.SIGCONT)
    worker.until(lambda: worker.metric("model_failures_total"))
    assert snapshots_of(deployment, plays, 200, 400) == {second.version}

    worker.stop()
    worker = deployment.start()
    assert snapshots_of(deployment, plays, 400, 600) == {second.version}

    models.roll_back(trained.version)
    worker.until(lambda: worker.events("Took up"))
    assert snapshots_of(deployment, plays, 600, 800) == {trained.version}
    assert 0 < worker.metric("snapshot_age_seconds") < 3600


def test_withdrawn_items_leave_the_lists_at_once(deployment, plays):
    worker, expected = deployment.start().ready(), deployment.expected(plays[:500])
    tops = {answer["recommendations"][0] for answer in expected.values() if answer["recommendations"]}
    deployment.models.withdraw(sorted(tops))
    worker.until(lambda: worker.events("Took up"))
    deployment.send(plays[:500])
    offered = {item for (answer,) in deployment.answers(500).values() for item in answer["recommendations"] or []}
    assert offered and not offered & tops


def test_a_flood_of_unknown_items_asks_for_a_retrain(deployment, plays):
    worker = deployment.start().ready()
    deployment.send(plays)
    deployment.answers(len(plays))
    deployment.send(plays.with_columns(pl.col("item_id", "event_id") + "-new", pl.col("timestamp").dt.offset_by("1y")))
    assert "went from" in worker.until(deployment.models.retrain_requested)
    assert worker.metric("drifts_total") == 1


@pytest.mark.parametrize(
    ("confidence", "unknown", "drift"),
    [(0.8, 0.3, None), (0.95, 0.1, None), (0.6, 0.3, "confidence"), (0.8, 0.5, "unknown")],
)
def test_only_a_change_for_the_worse_is_drift_and_it_is_reported_once(confidence, unknown, drift):
    rng, detectors = np.random.default_rng(0), Detectors()
    means = np.repeat([(0.8, 0.3), (confidence, unknown)], 1500, axis=0)
    found = [reason for pair in rng.normal(means, 0.04) if (reason := detectors.update("v1", *pair))]
    assert [drift in reason for reason in found] == ([True] if drift else [])


def test_a_new_snapshot_is_not_compared_with_the_last():
    detectors = Detectors()
    assert not any(detectors.update(*each) for each in [("v1", 0.9, 0.1)] * 500 + [("v2", 0.5, 0.5)] * 500)
