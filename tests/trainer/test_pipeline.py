import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from batch_trainer import TrainSettings, spread, train
from tests.engine.conftest import plays
from tests.truth import named, sizes
from whoplays import Assigner, EngineSettings, WhoplaysError, accounts_table, people_table
from whoplays_tools.invented import invent

METHODS = pytest.mark.parametrize("method", ["default", "paper"])


def same(first, second):
    return all(array.tobytes() == second.arrays()[name].tobytes() for name, array in first.arrays().items())


@METHODS
def test_the_seed_fixes_the_model_whatever_the_order_of_the_rows(invented_homes, method, request):
    first = request.getfixturevalue(f"{method}_training")
    history, catalog = invented_homes.history.sort("account_id", maintain_order=True), invented_homes.catalog.reverse()
    assert same(first.snapshot, train(history, catalog, TrainSettings(method=method)).snapshot)
    assert not same(first.snapshot, train(history, catalog, TrainSettings(method=method, seed=1)).snapshot)


def test_processes_give_the_same_model(invented_homes, monkeypatch):
    monkeypatch.setattr(spread, "TASK_PLAYS", 2000)
    monkeypatch.setattr(spread, "FEWEST_TASKS", 2)
    here, there = (
        train(invented_homes.history, invented_homes.catalog, spread=way)
        for way in (spread.in_this_process, spread.on_processes)
    )
    assert same(here.snapshot, there.snapshot)


def test_labels_cover_every_row_and_name_sessions_as_the_engine_does(invented_homes, paper_training):
    history = invented_homes.history
    assert paper_training.labels.columns == ["event_id", "account_id", "session_id", "person_id"]
    assert paper_training.labels["session_id"].equals(Assigner(paper_training.snapshot).assign(history)["session_id"])
    doubled = train(pl.concat([history, history[:900]]), invented_homes.catalog, TrainSettings(method="paper"))
    assert same(doubled.snapshot, paper_training.snapshot)
    assert doubled.labels.equals(pl.concat([paper_training.labels, paper_training.labels[:900]]))


@METHODS
@settings(max_examples=25)
@given(
    st.lists(
        st.tuples(
            st.sampled_from([0, 0, 2, 40, 9e6]), st.integers(0, 5), st.sampled_from([None, "tv"]), st.sampled_from("ab")
        ),
        min_size=1,
        max_size=90,
    ),
    st.sampled_from(
        [
            None,
            {"item_id": []},
            {"item_id": ["track-1", "other"], "genre": [["pop", "rock"], None], "year": [1999, None]},
        ]
    ),
)
def test_any_small_history_trains_and_serves(method, rows, catalog):
    minutes = np.cumsum([row[0] for row in rows])
    frame = pl.concat(
        plays((at, item, device), account=account) for at, (_, item, device, account) in zip(minutes, rows)
    )
    training = train(frame, catalog, TrainSettings(method=method))
    assert len(training.labels) == len(frame) and set(accounts_table(training.snapshot)["account_id"]) == set(
        frame["account_id"]
    )
    assert people_table(training.snapshot)["share"].is_between(0, 1).all()
    answers = Assigner(training.snapshot).assign(pl.concat([frame, plays((1e9, 77), account="a")]))
    assert answers["confidence"].is_between(0, 1).all() and len(answers["recommendations"][-1]) > 0


def test_with_no_catalog_people_are_still_found(invented_homes):
    training = train(invented_homes.history)
    assert len(named(invented_homes.history, training.labels).unique(["account_id", "guess"])) >= 23  # of 26
    assert (
        Assigner(training.snapshot, EngineSettings()).assign(invented_homes.live)["topic"].null_count()
        < len(invented_homes.live) / 4
    )


@METHODS
def test_a_given_number_of_people_is_obeyed(invented_homes, method):
    counts = sizes(invented_homes) | {"home-1": 2, "home-6": 1}
    snapshot = train(
        invented_homes.history, invented_homes.catalog, TrainSettings(method=method), people=counts | {"absent": 3}
    ).snapshot
    assert dict(accounts_table(snapshot).select("account_id", "people").iter_rows()) == counts


def test_an_account_never_has_more_people_than_the_engine_has_room_for():
    visits = [
        (200 * visit + 3 * n, 100 * (visit % 11) + (7 * visit + n) % 30) for visit in range(440) for n in range(12)
    ]
    catalog = {"item_id": [f"track-{n}" for n in range(1100)], "artist": [f"artist-{n // 5}" for n in range(1100)]}
    answers = Assigner(train(plays(*visits), catalog).snapshot).assign(
        plays(*[(1e6 + at, item) for at, item in visits[:264]])
    )
    assert set(answers["people"]) == {8} and answers["person_id"].drop_nulls().n_unique() == 8


def test_too_little_history_is_not_enough_data(invented_homes):
    table = accounts_table(
        train(invented_homes.history.group_by("account_id").head(20), invented_homes.catalog).snapshot
    )
    assert table.select("verdict", "people", "shared_probability").unique().rows() == [("not enough data", None, None)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"plays": plays()}, "no plays"),
        (
            {"plays": {"account_id": ["a", None], "item_id": [1, 2], "timestamp": [1.7e9, 1.7e9]}},
            "1 of the frame's rows",
        ),
        ({"catalog": {"id": [1]}}, "no column item_id"),
        (
            {"catalog": {"item_id": [1], "artist": ["x"]}, "settings": TrainSettings(group_by="band")},
            "metadata is: artist",
        ),
        ({"people": {"home-3": 9}}, "from 1 to 8"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(WhoplaysError, match=message):
        train(**{"plays": plays((0, 1))} | arguments)


class TestIds:
    @staticmethod
    def ids(history, training, account):
        return dict(named(history, training.labels).filter(account_id=account).select("guess", "person_id").iter_rows())

    def test_a_retrain_keeps_them(self, invented_homes, default_training):
        again = train(
            pl.concat([invented_homes.live, invented_homes.history]),
            invented_homes.catalog,
            previous=default_training.snapshot,
        )
        assert (
            again.labels["person_id"][len(invented_homes.live) :]
            .eq_missing(default_training.labels["person_id"])
            .mean()
            > 0.95
        )

    def test_they_survive_a_history_that_shares_no_play_with_the_last(self, invented_homes, default_training):
        later = train(
            invented_homes.live,
            invented_homes.catalog,
            previous=default_training.snapshot,
            people=sizes(invented_homes),
        )
        assert self.ids(invented_homes.live, later, "home-3") == self.ids(
            invented_homes.history, default_training, "home-3"
        )

    def test_a_retired_one_is_never_given_out_again(self, invented_homes, default_training):
        history, catalog, ours = invented_homes.history, invented_homes.catalog, pl.col("account_id") == "home-3"
        before = self.ids(history, default_training, "home-3")
        newcomer = invent(accounts=1, seed=5, sessions=80).history.with_columns(
            pl.col("timestamp") + pl.duration(hours=11),
            account_id=pl.lit("home-3"),
            person=pl.lit("new"),
            event_id="new-" + pl.col("event_id"),
        )
        swapped = pl.concat([history.filter(~(ours & (pl.col("person") == "member-2"))), newcomer])
        second = train(swapped, catalog, previous=default_training.snapshot, people={"home-3": 3})
        assert self.ids(swapped, second, "home-3") == {
            "member-1": before["member-1"],
            "member-3": before["member-3"],
            "new": "p4",
        }

        away = train(history.filter(~ours), catalog, previous=second.snapshot).snapshot
        assert train(newcomer, catalog, previous=away).labels["person_id"].drop_nulls().unique().to_list() == ["p5"]
        rolled_back = train(
            swapped, catalog, previous=default_training.snapshot, kept=[second.snapshot], people={"home-3": 3}
        )
        assert self.ids(swapped, rolled_back, "home-3")["new"] == "p5"
