import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from batch_trainer import train
from batch_trainer.items import item_table
from batch_trainer.joins import Readers, at_one_moment
from batch_trainer.likeness import find_likeness
from batch_trainer.settings import TrainSettings
from tests.evaluation.conftest import figures
from whoplays import change_points
from whoplays.assigner import Assigner
from whoplays.change_points import Streams, _safest, gap_features, normalised_error
from whoplays.plays import PLAY_SCHEMA
from whoplays.settings import EngineSettings
from whoplays_tools.evaluation.splitting.cutoffs import TopicSpace, jumps

READERS, PLAYS, SUBJECTS, ARTICLES = 600, 40, 12, 30
MARKUP = "<img/src=x>"


def reading(seed, readers=READERS):
    """Each reader reads one subject, but for one play in five."""
    rng = np.random.default_rng(seed)
    reader = np.repeat(np.arange(readers), PLAYS)
    subject = np.where(rng.random(len(reader)) < 0.8, reader % SUBJECTS, rng.integers(SUBJECTS, size=len(reader)))
    columns = {
        "account_id": reader,
        "item_id": subject * ARTICLES + rng.integers(ARTICLES, size=len(reader)),
        "timestamp": 1_700_000_000_000 + rng.integers(10**7, size=len(reader)),
    }
    return pl.DataFrame(columns).with_columns(event_id=None, device_id=None).select(*PLAY_SCHEMA).cast(PLAY_SCHEMA)


def test_the_error_is_the_thesiss_table():
    expected = [1, 2 / 3, 1 / 3, 0, 1 / 6, 2 / 6, 3 / 6, 4 / 6, 5 / 6, 1]
    assert normalised_error(np.arange(10), np.array(3), 10) == pytest.approx(expected)


@given(st.lists(st.floats(0.001, 1), min_size=1, max_size=30))
def test_the_cut_has_the_least_expected_error(weights):
    chances, places = np.array([0, *weights]) / sum(weights), np.arange(len(weights) + 1)
    expected = normalised_error(places[:, None], places, len(places)) @ chances
    assert expected[_safest(chances)] == pytest.approx(expected.min())


def test_a_gaps_features_depend_on_its_own_stream_alone(monkeypatch):
    rng = np.random.default_rng(0)
    streams = Streams(rng.integers(20, size=200).astype(np.int32), np.array([0, 1, 70, 75, 200]))
    likeness = find_likeness(streams, np.arange(20) // 4, None, 0)
    alone = [np.vstack(list(gap_features(likeness, streams.take(np.array([n])))))[1:] for n in range(4)]
    monkeypatch.setattr(change_points, "BATCH", 23)
    for together, expected in zip(streams.each(np.vstack(list(gap_features(likeness, streams)))), alone):
        assert np.allclose(together[1:], expected)


def test_a_fair_join_is_two_readers_around_one_moment():
    rng = np.random.default_rng(0)
    order = np.sort(rng.permutation(2000).reshape(50, 40)).ravel()
    readers = Readers(Streams(np.arange(2000), np.arange(51) * 40), order)
    before = rng.integers(3, 22, 200)
    joined, control = at_one_moment(readers, before, 24 - before, rng)
    plays, alone = joined.streams.item.reshape(-1, 24), control.streams.item.reshape(-1, 24)
    assert len(plays) > 100 < len(alone)
    assert (np.diff(order[plays]) > 0).all()
    assert ((np.diff(plays // 40) != 0) == (np.arange(1, 24) == joined.join[:, None])).all()
    assert not np.diff(alone // 40).any()


def test_distances_are_those_that_the_engine_splits_by():
    plays = reading(0, 60).sort("account_id", "timestamp")
    items = item_table(plays, None, None)
    streams = Readers.of(plays, items.ids).streams
    space = TopicSpace(plays, items, TrainSettings())
    cutoff = space.cutoffs(streams)[7]
    answers = Assigner(train(plays).snapshot, EngineSettings(split="distance", cutoff=cutoff)).assign(plays)
    far = (jumps(space.topics, streams) > cutoff) & (answers["split"].ne_missing("timeout").to_numpy())
    assert 0 < far.mean() < 1
    assert (answers["split"].eq_missing("distance").to_numpy() == far).all()


def test_the_report_opens_with_a_verdict_and_keeps_names_as_text(run):
    items = np.arange(SUBJECTS * ARTICLES)
    catalog = pl.DataFrame({"item_id": items, "category": [f"{MARKUP}{item // ARTICLES}" for item in items]})
    said = run(
        "evaluate splitting plays.parquet --catalog items.parquet --out out --full", plays=reading(0), items=catalog
    )
    assert "better than guessing the middle" in said
    assert "--split distance --cutoff" in said
    found = figures()
    for protocol in ("thesis", "thesis-shuffled", "fair"):
        assert found[protocol, "default", "mean_error"] < 0.15 < found[protocol, "cutoff", "mean_error"]
    assert found["fair", "default", "false_cuts"] < 0.15 < 0.5 < found["fair", "default", "joins_found"]
    assert found["thesis", "als", "mean_error"] < 0.15

    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.goto(Path("out/report.html").absolute().as_uri())
        assert page.locator("h2").first.inner_text() in said
        assert "±" in page.locator("table").first.inner_text()
        assert MARKUP in page.locator(".label").first.text_content()
        assert page.locator("img, script, link").count() == 0


@pytest.mark.parametrize(("source", "least"), [("--history history.parquet", 75), ("", 45)])
def test_a_stored_log_is_cut_where_the_reader_changes(run, source, least):
    log = reading(1, 100).select("item_id", row=pl.row_index())
    run(f"split log.parquet --out cut.parquet {source}", log=log, history=reading(0))
    cut = pl.read_parquet("cut.parquet")
    assert cut["item_id"].equals(log["item_id"])
    rows = np.flatnonzero(cut["split"].eq_missing("handover"))
    right = np.abs((rows + PLAYS // 2) % PLAYS - PLAYS // 2) <= 3
    assert right.sum() > least
    assert right.mean() > 0.8
    assert cut["session_id"].n_unique() == len(rows) + 1


def test_interleaved_streams_are_each_cut_once(run):
    plays = reading(1, 20).with_columns(terminal=pl.row_index() // (2 * PLAYS), place=pl.row_index() % (2 * PLAYS))
    log = plays.sort("place").select("item_id", "terminal", "place", session_id=pl.lit("kept"))
    run("split log.parquet --out cut.parquet --history h.parquet --stream terminal --once", log=log, h=reading(0))
    cuts = pl.read_parquet("cut.parquet").filter(split="handover")
    assert cuts["terminal"].n_unique() == len(cuts) == 10
    assert (cuts["place"].cast(int) - PLAYS).abs().median() <= 1
    assert (cuts["logged_session_id"] == "kept").all()


def test_a_short_log_alone_asks_for_a_history(run):
    assert "Give --history" in run("split log.parquet --out cut.csv", code=1, log=reading(0, 3))
    assert not Path("cut.csv").exists()


def test_the_docs_commands_run(run, monkeypatch):
    monkeypatch.setenv("WHOPLAYS_SEEDS", "1")
    plays = reading(0, 60)
    plays.write_csv("plays.csv")
    plays.select("item_id").write_csv("log.csv")
    plays.select(pl.col("item_id").unique()).with_columns(category=pl.col("item_id").cast(int) // ARTICLES).write_csv(
        "catalog.csv"
    )
    page = (Path(__file__).parents[2] / "docs/evaluate.md").read_text()
    commands = [line.removeprefix("whoplays ") for line in page.splitlines() if line.startswith("whoplays ")]
    assert len(commands) == 3
    for command in commands:
        assert "Wrote" in run(command)
