import polars as pl
import pytest

from tests.engine.conftest import plays
from tests.truth import judged
from whoplays import Assigner, EngineSettings
from whoplays.reasons import recommendations
from whoplays.reports import AccountReport


def offers(answers):
    return answers.drop_nulls("recommendations").explode("recommendations").rename({"recommendations": "offer"})


def test_a_list_comes_with_the_first_play_every_fifth_and_a_change_of_person(snapshot, invented_homes):
    answers = (
        Assigner(snapshot)
        .assign(invented_homes.live)
        .with_columns(
            nth=pl.row_index().over("session_id") + 1,
            changed=pl.col("person_id").ne_missing(pl.col("person_id").shift()).over("session_id"),
        )
    )
    due = answers.select((pl.col("nth") == 1) | (pl.col("nth") % 5 == 0) | pl.col("changed")).to_series()
    assert answers["recommendations"].is_not_null().to_list() == due.to_list()
    assert answers["recommendations"].drop_nulls().list.n_unique().unique().to_list() == [20]


@pytest.mark.parametrize("length", [0, 3, 200])
def test_the_length_of_a_list_can_be_set(snapshot, length):
    (offered,) = (
        Assigner(snapshot, EngineSettings(recommendations=length)).assign(plays((0, 1)))["recommendations"].to_list()
    )
    assert offered is None if length == 0 else len(set(offered)) == length


def test_the_default_foresees_the_next_play_far_better_than_the_paper(invented_homes, default_training, paper_training):
    def hit_rate(training):
        answers = Assigner(training.snapshot).assign(invented_homes.live)
        hit = pl.col("recommendations").list.first() == pl.col("item_id").shift(-1).over("session_id")
        return answers.select(hit.mean()).item()

    assert hit_rate(default_training) > max(0.5, 5 * hit_rate(paper_training))


def test_housemates_items_are_seldom_offered(invented_homes, default_training):
    rows = offers(
        judged(invented_homes, default_training, Assigner(default_training.snapshot).assign(invented_homes.live))
    )
    players = invented_homes.history.group_by("account_id", offer="item_id").agg(players="person")
    rows = rows.filter(pl.col("people") > 1, nth=5).join(players, ["account_id", "offer"], how="left")
    assert rows.select((~pl.col("players").list.contains(pl.col("person"))).fill_null(False).mean()).item() < 0.05


def test_only_new_leaves_out_what_the_person_has_played(snapshot, invented_homes, request):
    training = request.getfixturevalue(f"{snapshot.method}_training")
    answers = Assigner(snapshot, EngineSettings(only_new=True)).assign(invented_homes.live)
    played = training.labels.select("account_id", "person_id", offer=invented_homes.history["item_id"])
    assert offers(answers).join(played, ["account_id", "person_id", "offer"]).is_empty()
    assert offers(answers).filter(pl.col("offer") == pl.col("item_id")).is_empty()
    assert answers["recommendations"].drop_nulls().list.len().min() == 20


def test_only_new_knows_the_plays_since_the_snapshot(default_training):
    def offered(*earlier):
        assigner = Assigner(default_training.snapshot, EngineSettings(only_new=True))
        return assigner.assign(plays(*earlier, (900, 41), account="stranger"))["recommendations"][-1]

    assert "track-42" in offered() and "track-42" not in offered((0, 42))


def test_withdrawn_items_are_never_offered_and_lists_stay_full(snapshot, invented_homes):
    usual = offers(Assigner(snapshot).assign(invented_homes.live))["offer"].value_counts(sort=True)["offer"][:300]
    answers = Assigner(snapshot, withdrawn=[*usual, "no such item"]).assign(invented_homes.live)
    assert not offers(answers)["offer"].is_in(usual.implode()).any()
    assert answers["recommendations"].drop_nulls().list.len().min() == 20


def test_each_person_has_a_list_with_reasons(snapshot):
    report = AccountReport.of(snapshot, "home-6")
    table = recommendations(Assigner(snapshot).engine, report)
    assert table.group_by("person_id").len().sort("person_id").rows() == [
        (p, 20) for p in report.people["person_id"].sort()
    ]
    assert table["reason"].n_unique() > 1
    more = table.filter(pl.col("reason").str.starts_with("More from"))
    assert (more["reason"] == "More from " + more["group"]).all()
