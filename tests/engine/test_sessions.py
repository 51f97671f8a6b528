import numpy as np
import polars as pl
import pytest

from tests.engine.conftest import plays
from whoplays import Assigner, EngineSettings, WhoplaysError
from whoplays.plays import MAX_ID_BYTES, Plays
from whoplays.texts import Texts

YEARS = 5 * 365 * 24 * 60
EVENING = [(3 * n, n) for n in range(12)] + [(600 + 3 * n, 20 + n) for n in range(4)]


def sessions_of(answers):
    return answers.select("event_id", "session_id", "split")


def test_a_session_ends_after_the_timeout_and_not_at_it(snapshot):
    answers = Assigner(snapshot).assign(plays((0, 1), (30, 2), (60.001, 3), (61, 4)))
    assert answers["split"].to_list() == ["first", None, "timeout", None]
    assert answers["session_id"].rle_id().to_list() == [0, 0, 1, 1]


def test_each_device_has_its_own_session(snapshot):
    answers = Assigner(snapshot).assign(plays((0, 1, "tv"), (1, 2, "phone"), (2, 3, "tv"), (3, 4, "phone"), (4, 5)))
    assert answers["split"].to_list() == ["first", "first", None, None, "first"]
    assert answers["session_id"][:2].to_list() == answers["session_id"][2:4].to_list()
    assert answers["session_id"].n_unique() == 3


@pytest.mark.parametrize("stray", [[(YEARS, 99)], [(-YEARS, 99)], [(YEARS, 98), (2 * YEARS, 99), (-5000, 97)]])
def test_a_play_from_long_ago_or_years_ahead_disturbs_no_session(snapshot, stray):
    clean = Assigner(snapshot).assign(plays(*EVENING))
    mixed = Assigner(snapshot).assign(plays(*EVENING[:6], *stray, *EVENING[6:]))
    assert sessions_of(mixed.join(clean, "event_id", how="semi", maintain_order="left")).equals(sessions_of(clean))
    assert mixed["session_id"].n_unique() == clean["session_id"].n_unique() + len(stray)


def test_a_burst_of_old_sessions_does_not_displace_the_open_one(snapshot):
    burst = [(-10_000 + 100 * n, 50 + n) for n in range(40)]
    answers = Assigner(snapshot).assign(plays((0, 1), *burst, (3, 2)))
    assert answers["session_id"][-1] == answers["session_id"][0]


def test_a_slightly_late_play_joins_its_session_and_counts(snapshot):
    step = Assigner(snapshot).step(Plays.from_frame(plays((0, 1), (6, 3), (3, 2), (-2, 0), (100, 4))))
    assert step.assignments.to_frame()["split"].to_list() == ["first", None, None, None, "timeout"]
    summary = step.sessions.to_frame().row(0, named=True)
    assert (summary["plays"], (summary["end"] - summary["start"]).total_seconds()) == (4, 480)


@pytest.mark.parametrize("length", [5, 100])
def test_repeats_change_nothing_however_far_back_they_reach(snapshot, length):
    first, rest = [(n, n % 20) for n in range(length)], [(length + n, n) for n in range(12)] + [(5000, 7)]
    clean, doubled = Assigner(snapshot), Assigner(snapshot)
    original = doubled.assign(plays(*first))
    again = doubled.assign(plays(*first))
    assert again["session_id"].equals(original["session_id"])
    assert again["split"].is_null().all() and again["recommendations"].is_null().all()
    assert doubled.assign(plays(*rest)).equals(clean.assign(plays(*first, *rest))[length:])


def test_distance_splits_exactly_where_topics_are_further_apart_than_the_cutoff(snapshot, invented_homes):
    live = invented_homes.live.filter(account_id="home-3", device_id="speaker")
    centres = snapshot.items.topic_centres[snapshot.items.topic[snapshot.items.lookup.rows(Texts.of(live["item_id"]))]]
    distance = np.linalg.norm(np.diff(centres, axis=0), axis=1)
    cutoff = float(np.quantile(np.unique(distance), 0.5, method="lower")) + 1e-4
    answers = Assigner(snapshot, EngineSettings(split="distance", cutoff=cutoff)).assign(live)[1:]
    running = (live["timestamp"].diff().dt.total_seconds()[1:] <= 1800).to_numpy()
    expected = running & (distance > cutoff)
    assert expected.sum() > 5
    assert answers["split"].eq_missing("distance").to_list() == expected.tolist()


def test_closing_an_idle_session_reports_it_once_and_changes_no_answer(snapshot):
    engine, blank = Assigner(snapshot).engine, Texts.of([b""])
    batch = Plays.from_frame(plays((0, 1, "tv"), (3, 2, "tv")))
    before = engine.step(batch, blank, blank).states
    summaries, after = engine.close_idle(batch.accounts[0], before)
    assert summaries.to_frame().select("account_id", "device_id", "plays").rows() == [("home-3", "tv", 2)]
    assert len(engine.close_idle(batch.accounts[0], after)[0]) == 0

    for later, reported in (([(5, 3, "tv"), (99, 4, "tv")], [3]), ([(99, 4, "tv")], [])):
        kept, closed = (engine.step(Plays.from_frame(plays(*later)), states, blank) for states in (before, after))
        assert kept.assignments.to_frame().equals(closed.assignments.to_frame())
        assert closed.sessions.to_frame()["plays"].to_list() == reported


@pytest.mark.parametrize("devices", [1, 20_000])
def test_a_bot_has_a_bounded_state_and_loses_no_summary(snapshot, devices):
    flood = plays(*[(n / 100, n % 3000, str(n % devices).rjust(MAX_ID_BYTES, "d")) for n in range(20_000)])
    assigner = Assigner(snapshot, EngineSettings(recommendations=0))
    step = assigner.step(Plays.from_frame(flood))
    assert len(step.states.data) < 40_000 and len(step.memories.data) < 50_000
    idle, _ = assigner.engine.close_idle(Texts.of(["home-3"]), step.states)
    assert pl.concat([step.sessions.to_frame(), idle.to_frame()])["plays"].sum() == len(flood)


def test_a_state_of_a_later_format_is_refused(snapshot):
    with pytest.raises(WhoplaysError, match="format 9"):
        Assigner(snapshot).engine.step(
            Plays.from_frame(plays((0, 1))), Texts.of([b"\x09" + bytes(23)]), Texts.of([b""])
        )
