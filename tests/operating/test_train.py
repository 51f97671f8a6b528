"""`whoplays train`, once: its inputs, its refusals, and Dask."""

import sys
from functools import partial

import numpy as np
import polars as pl
import pytest

from batch_trainer import spread
from batch_trainer.comparison import compare
from batch_trainer.pipeline import train
from batch_trainer.settings import TrainSettings
from whoplays.errors import WhoplaysError
from whoplays.files.settings import ReadSettings
from whoplays.models import ModelFolder
from whoplays_tools.training.inputs import read_people


def test_labels_known_counts_and_rejected_rows(files, whoplays, invented_homes):
    history, account = invented_homes.history, invented_homes.history["account_id"].min()
    (files / "plays.csv").write_text(history.drop("person", "handover").write_csv() + "e,a,i,yesterday,d\n")
    (files / "people.csv").write_text(f"account_id,people\n{account},3\nnobody,2\n")
    outputs = ("--model", files / "m", "--labels", files / "labels.parquet")
    said = whoplays("train", files / "plays.csv", *outputs, "--people", files / "people.csv")
    assert "Rejected 1 row" in said and "'nobody'" in said and ModelFolder(files / "m").current() in said
    labels = pl.read_parquet(files / "labels.parquet")
    assert labels["event_id"].equals(history["event_id"])
    assert labels.filter(account_id=account)["person_id"].drop_nulls().n_unique() == 3


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("007,2\nb, 3.0\nc,\n007,2E+00", {"007": 2, "b": 3}),
        ("", "gives no account"),
        ("a,NaN", "'NaN' people"),
        ("a,two", "'two' people"),
        ("a,0", "'0' people"),
        ("a,2.5", "'2.5' people"),
        (",2", "no account_id"),
        ("a,2\na,3", "two different"),
    ],
)
def test_the_table_of_people(tmp_path, rows, expected):
    (tmp_path / "people.csv").write_text(f"Account_ID,People\n{rows}\n")
    read = partial(read_people, str(tmp_path / "people.csv"), ReadSettings())
    if isinstance(expected, dict):
        assert read() == expected
    else:
        with pytest.raises(WhoplaysError, match=expected):
            read()


@pytest.mark.parametrize(
    ("flag", "value", "message"),
    [
        ("--labels", "labels.xlsx", "Cannot tell a format"),
        ("--labels", "history.parquet", "would overwrite"),
        ("--model", "history.parquet/model", "Cannot write in"),
        ("--archive", "nowhere", "There is no archive"),
    ],
)
def test_mistakes_are_refused_before_the_work(files, whoplays, flag, value, message):
    said = whoplays("train", files / "history.parquet", "--model", files / "m", flag, files / value, status=1)
    assert message in said and "Training" not in said


def test_a_missing_dask_is_named(files, whoplays, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    flags = ("--model", files / "m", "--scheduler", "tcp://127.0.0.1:0")
    assert "whoplays[dask]" in whoplays("train", files / "history.parquet", *flags, status=1)


def test_a_much_worse_snapshot_is_refused_unless_forced(files, whoplays, invented_homes):
    models, run = ModelFolder(files / "m"), partial(whoplays, "train", "--model", files / "m")
    invented_homes.history.with_columns(pl.col("item_id").shuffle(0)).write_parquet(files / "scrambled.parquet")
    run(files / "history.parquet")
    good = models.current()
    assert "much worse" in run(files / "scrambled.parquet", "--labels", files / "labels.csv", status=1)
    assert models.versions() == [good] and not (files / "labels.csv").exists()
    run(files / "scrambled.parquet", "--force")
    assert models.current() != good


def test_having_seen_the_plays_is_no_advantage(invented_homes):
    history = invented_homes.history.sort("timestamp")
    weeks = pl.col("timestamp").dt.week() % 2
    even, odd = (train(history.filter(weeks == half), invented_homes.catalog).snapshot for half in (0, 1))
    ratios = [trial.new / trial.current for trial in compare(even, odd)]
    assert len(ratios) == 2 and all(0.85 < ratio < 1.15 for ratio in ratios)


@pytest.mark.parametrize("method", ["default", "paper"])
def test_a_retrain_on_a_handful_of_plays_works(files, whoplays, invented_homes, method):
    for count in (1, 2, 40, 60):
        invented_homes.history[:count].write_parquet(files / "few.parquet")
        whoplays("train", files / "few.parquet", "--model", files / "m", "--method", method)
    assert len(ModelFolder(files / "m").versions()) == 4


def test_a_roll_back_is_not_undone_by_the_same_plays_nor_are_its_ids_reused(files, whoplays, invented_homes):
    account, run = invented_homes.history["account_id"].min(), partial(whoplays, "train", "--model", files / "m")

    def ids(count, *flags, status=0):
        (files / "people.csv").write_text(f"account_id,people\n{account},{count}\n")
        inputs = (files / "history.parquet", "--people", files / "people.csv")
        said = run(*inputs, "--labels", files / "labels.csv", *flags, status=status)
        return said if status else set(pl.read_csv(files / "labels.csv").filter(account_id=account)["person_id"])

    first, second = ids(1), ids(2)
    whoplays("rollback", "--model", files / "m")
    assert "was rolled back" in ids(2, status=1)
    assert ids(2, "--force") & second - {None} == first - {None}


def test_a_damaged_current_snapshot_is_replaced(files, whoplays, another):
    models = ModelFolder(files / "m")
    models.publish(another())
    models.store.write(f"snapshots/{models.current()}/past.item.npy", b"")
    assert "Passing over" in whoplays("train", files / "history.parquet", "--model", files / "m")
    assert models.load()


@pytest.mark.parametrize("method", ["default", "paper"])
def test_a_dask_cluster_gives_the_same_snapshot(cluster, files, whoplays, invented_homes, monkeypatch, method):
    monkeypatch.setattr(spread, "TASK_PLAYS", 2000)
    flags = ("--model", files / "m", "--method", method, "--scheduler", cluster.scheduler.address)
    counts = partial(cluster.run, lambda dask_worker: dask_worker.state.executed_count)
    before = counts()
    whoplays("train", files / "history.parquet", *flags)
    assert [count > before[worker] for worker, count in counts().items()] == [True, True]
    settings = TrainSettings(method=method)
    local = train(invented_homes.history, invented_homes.catalog, settings, spread=spread.in_this_process).snapshot
    np.testing.assert_equal(ModelFolder(files / "m").load().arrays(), local.arrays())


@pytest.fixture(scope="module")
def cluster():
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    local["scheduler_kwargs"]["dashboard"] = False
    local["worker_dashboard_address"] = None
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local) as it, it.get_client() as client:
        yield client
