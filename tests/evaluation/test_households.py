from pathlib import Path

import numpy as np
import polars as pl
import pytest

from batch_trainer.settings import TrainSettings
from tests.evaluation.conftest import figures, one_to_an_id
from whoplays_tools.evaluation import settings
from whoplays_tools.evaluation.households import factorisations, sessions, timelines
from whoplays_tools.evaluation.households.halves import Halves
from whoplays_tools.evaluation.households.homes import with_visits
from whoplays_tools.evaluation.sampling import sample_accounts
from whoplays_tools.invented import invent

HOUSEHOLDS = "evaluate households plays.parquet --out out "


@pytest.fixture(scope="module")
def visits(singles):
    return with_visits(singles.with_columns(person="account_id", device_id=pl.lit(None, pl.String)), 1800)


@pytest.mark.parametrize("protocol", ["live", "earlier", "random"])
def test_a_pause_parts_visits_unless_there_is_a_handover(visits, protocol):
    if protocol == "live":
        homes = timelines.with_handovers(visits, 1800, 0)
    else:
        homes = timelines.in_halves(timelines.cleaned(visits), True, 1800, 0, protocol == "random")
    plays = homes.plays.with_columns(gap=pl.col("second").diff().over("account_id"))
    assert plays.select(((pl.col("gap") > 1800) == ((pl.col("nth") == 1) & ~pl.col("handover"))).all()).item()
    assert plays["handover"].any() == (protocol == "live")
    assert sorted(homes.sizes.values()) == sorted(n % 4 + 1 for n in range(len(homes.sizes)))
    assert plays.select((pl.col("live").cast(int).diff().over("account_id") >= 0).all()).item()
    in_order = plays.select((pl.col("visit").cast(int).diff().over("person") >= 0).all()).item()
    assert in_order == (protocol != "random")


@pytest.mark.timeout(900)  # it may be the first to compile the trainer and the engine
def test_every_method_finds_planted_people_and_items(run, monkeypatch):
    world = invent(accounts=20, sessions=56, items=1800)  # enough for a verdict from the live protocol
    singles = one_to_an_id(world)
    monkeypatch.setattr(sessions, "SWEEPS", {"walks": (1, 2)})
    said = run(HOUSEHOLDS + "--catalog items.parquet --truth none --full --seeds 1", plays=singles, items=world.catalog)
    assert "whoplays tells people apart well" in said
    found = figures()
    for method in ("default", "paper", "word2vec", "deepwalk", "line", "kmeans", "subspace"):
        assert found["known-count", method, "past_nmi"] > 0.3, method
    assert found["unknown-count", "affinity-propagation", "count_mae"] > found["unknown-count", "default", "count_mae"]
    assert found["unknown-count", "one-person", "past_nmi"] == found["live", "one-person", "past_nmi"] == 0
    for method in ("default", "aurec", "bpr", "mmmf", "sequential-rules", "v-sknn"):
        assert found["unknown-count", method, "map"] > found["unknown-count", "popularity", "map"], method
    assert found["live", "default", "accuracy_at_5"] > found["live", "one-person", "accuracy_at_5"]
    assert found["live", "default-only-new", "discovery_mrr_at_20"] > found["live", "default", "discovery_mrr_at_20"]
    assert found["known-count", "paper:rho=5", "new_nmi"] == found["known-count", "paper", "new_nmi"]
    assert found["known-count", "paper:walks=1", "past_nmi"] != found["known-count", "paper:walks=2", "past_nmi"]
    assert found["unknown-count", "aurec:alpha=0.6", "mrr"] == pytest.approx(
        found["unknown-count", "aurec", "mrr"], abs=0.02
    )
    assert "The paper&#39;s method by walks" in Path("out/report.html").read_text()


def test_climf_ranks_an_accounts_own_items_first(visits, monkeypatch):
    # It learns from played items alone, and takes many passes to leave its random start on a log this small.
    monkeypatch.setattr(factorisations, "CLIMF_EPOCHS", 100)
    halves = Halves(timelines.in_halves(timelines.cleaned(visits), True, 1800, 0), None, TrainSettings())
    played = halves.counts(halves.history.account, halves.history.item).toarray()[halves.new_account] > 0
    best = factorisations.climf(halves)(np.arange(len(played))).argmax(1)
    assert played[np.arange(len(played)), best].mean() > 0.9 > 0.5 > played.mean()


@pytest.mark.parametrize("column", ["person", "device_id"])
def test_a_log_that_names_its_people_is_scored_against_them(run, world, column):
    plays = world.history.select("account_id", "item_id", "timestamp", pl.col("person").alias(column))
    said = run(
        HOUSEHOLDS + "--catalog items.parquet --method default --method one-person --seeds 1",
        plays=plays,
        items=world.catalog,
    )
    assert f"the log's own {column} column" in said
    sizes = plays.group_by("account_id").agg(pl.col(column).n_unique())[column]
    for protocol in ("live", "unknown-count"):
        assert figures()[protocol, "one-person", "count_mae"] == pytest.approx(sizes.mean() - 1)
        assert figures()[protocol, "default", "past_nmi"] > 0.3


def test_a_missing_truth_column_is_named(run, singles):
    assert "no column 'who'" in run(HOUSEHOLDS + "--truth who", code=1, plays=singles)


@pytest.mark.parametrize("kind", ["households", "splitting"])
@pytest.mark.parametrize("plays", [1, 40, 2500])
def test_a_small_log_gets_no_verdict(run, singles, kind, plays):
    few = singles.drop("device_id").sort("account_id").head(plays)
    assert "too little data to judge" in run(f"evaluate {kind} plays.parquet --out out --seeds 1", plays=few)
    figures()


def test_a_missing_extra_stops_the_run_before_it_reads(run, monkeypatch):
    monkeypatch.setattr(settings, "find_spec", lambda name: None)
    assert "pip install 'whoplays[evaluate]'" in run(HOUSEHOLDS + "--full", code=1)


def test_a_sample_keeps_accounts_whole(singles):
    sample = sample_accounts(singles, len(singles) // 2)
    assert 0.4 * len(singles) < len(sample) <= len(singles) // 2
    assert sample.equals(singles.filter(pl.col("account_id").is_in(sample["account_id"].implode())))
