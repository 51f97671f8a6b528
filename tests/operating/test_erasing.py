"""An erased account leaves every snapshot, and nobody else's answers change."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from whoplays.engine import Engine
from whoplays.keys import keys_of
from whoplays.models import ModelFolder
from whoplays.models.scrubbing import scrub, with_accounts
from whoplays.plays import Plays
from whoplays.texts import Texts


def answers(snapshot, frame):
    plays = Plays.from_frame(frame)
    blank = Texts.of([b""] * plays.accounts[0].size)
    return Engine(snapshot).step(plays, blank, blank).assignments.to_frame()


@pytest.mark.parametrize("training", ["default_training", "paper_training"])
@pytest.mark.parametrize("share", [0, 0.5, 0.9])
def test_the_accounts_that_stay_get_the_same_answers(request, training, share, invented_homes):
    snapshot = request.getfixturevalue(training).snapshot
    staying = np.random.default_rng(1).random(snapshot.names.accounts.size) < share
    cut = with_accounts(snapshot, staying)
    theirs = pl.col("account_id").is_in(snapshot.names.accounts.to_series().filter(staying).implode())
    after = answers(cut, invented_homes.live)
    assert_frame_equal(after.filter(theirs), answers(snapshot, invented_homes.live).filter(theirs))
    assert (after.filter(~theirs)["people"] == 1).all()
    assert len(cut.past.item) == len(invented_homes.history.filter(theirs))


def test_the_next_train_clears_every_file_and_keeps_the_roll_back(files, whoplays, invented_homes):
    account, model = invented_homes.history["account_id"].max(), files / "model"
    traces = [account.encode(), keys_of(Texts.of([account])).tobytes()]

    def holders():
        return [path for path in model.rglob("*.*") if any(trace in path.read_bytes() for trace in traces)]

    whoplays("train", files / "history.parquet", "--model", model)
    invented_homes.history.filter(pl.col("account_id") != account).write_parquet(files / "without.parquet")
    whoplays("train", files / "without.parquet", "--model", model)
    assert {path.name for path in holders()} >= {"names.accounts.data.npy", "former.keys.npy"}
    whoplays("erase", account, "--model", model)
    whoplays("train", files / "history.parquet", "--model", model, "--labels", files / "labels.csv")
    assert not holders() and account not in (files / "labels.csv").read_text()
    assert len(ModelFolder(model).versions()) == 3
    whoplays("rollback", "--model", model)


def test_a_snapshot_trained_before_an_erasure_and_published_after_it_is_cut(url, another):
    models, late = ModelFolder(url), another()
    models.erase([late.names.accounts.text(0)])
    models.publish(late, erasures=0)
    assert scrub(models) == [late.version] and not scrub(models)
    assert models.load().names.accounts.size == late.names.accounts.size - 1
    assert models.store.names("snapshots") == [models.current()]


def test_later_plays_start_afresh_unless_their_date_cannot_be_true(tmp_path):
    models, now = ModelFolder(tmp_path), datetime.now(UTC)
    models.erase(["gone"])
    times = [now - timedelta(seconds=1), now + timedelta(hours=1), now + timedelta(days=900)]
    plays = pl.DataFrame({"account_id": ["gone"] * 3 + ["other"] * 3, "timestamp": times * 2})
    plays = plays.with_columns(pl.col("timestamp").dt.cast_time_unit("ms"))
    assert_frame_equal(models.erased().without(plays), plays[[1, 3, 4, 5]])
