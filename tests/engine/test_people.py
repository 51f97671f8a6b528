"""The quick accuracy check. Its homes are invented; docs/accuracy.md has the figures on real listeners."""

import polars as pl
import pytest

from batch_trainer import train
from tests.engine.conftest import plays
from tests.truth import judged, sizes
from whoplays import Assigner, EngineSettings, WhoplaysError, accounts_table
from whoplays_tools.invented import invent


@pytest.fixture(scope="module")
def answers(invented_homes, default_training):
    return judged(invented_homes, default_training, Assigner(default_training.snapshot).assign(invented_homes.live))


def test_the_people_are_counted_and_told_apart(invented_homes, default_training, answers):
    found = dict(accounts_table(default_training.snapshot).select("account_id", "people").iter_rows())
    true = sizes(invented_homes)
    assert all(found[account] == 1 for account in true if true[account] == 1)
    assert sum(abs(found[account] - true[account]) for account in true) <= 2
    assert answers.filter(pl.col("people") > 1, nth=5)["right"].mean() > 0.9


def test_confidence_is_about_the_chance_of_being_right(answers):
    bins = answers.group_by((pl.col("confidence") * 10).floor()).agg(
        (pl.col("right").sum() - pl.col("confidence").sum()).abs()
    )
    assert bins["right"].sum() / len(answers) < 0.08
    assert answers.filter(pl.col("confidence") >= 0.9)["right"].mean() >= 0.9


def test_handovers_split_sessions_unless_that_is_turned_off(invented_homes, default_training, answers):
    soon = pl.col("handover").cast(int).rolling_max(10, min_samples=1).over("account_id") == 1
    cuts = answers.with_columns(soon=soon).filter(split="handover")
    assert cuts["soon"].mean() > 0.8 and cuts["soon"].sum() > 0.5 * answers["handover"].sum()
    plain = Assigner(default_training.snapshot, EngineSettings(split="timeout")).assign(invented_homes.live)
    assert set(plain["split"].drop_nulls()) == {"first", "timeout"}


def test_a_paper_model_refuses_to_look_for_handovers(paper_training):
    with pytest.raises(WhoplaysError, match="handover"):
        Assigner(paper_training.snapshot, EngineSettings(split="handover"))


def test_rho_fixes_the_papers_person(invented_homes, paper_training):
    def people_after_third(rho):
        answers = Assigner(paper_training.snapshot, EngineSettings(rho=rho)).assign(invented_homes.live)
        return answers.group_by("session_id").agg(pl.col("person_id").slice(2).n_unique())["person_id"].max()

    assert people_after_third(3) == 1 < people_after_third(0)


def test_an_unknown_account_or_item_gets_an_answer(snapshot):
    stranger = Assigner(snapshot).assign(plays((0, 41), account="stranger")).row(0, named=True)
    assert (stranger["person_id"], stranger["confidence"], stranger["people"]) == (None, 0, 1)
    assert {"track-42", "track-43"} <= set(stranger["recommendations"])
    unknown = Assigner(snapshot).assign(pl.concat([plays((0, -1)), plays((0, -1), account="stranger")]))
    assert unknown["topic"].is_null().all() and unknown["person_id"][0] is not None
    assert unknown["recommendations"].list.n_unique().to_list() == [20, 20]


def test_a_guest_is_nobody_until_they_keep_coming(invented_homes, default_training):
    visitor = invent(accounts=1, seed=5, sessions=80, devices=False).history
    visits = visitor.with_columns(
        pl.col("timestamp") + pl.duration(days=90, hours=11),
        account_id=pl.lit("home-1"),
        event_id="guest-" + pl.col("event_id"),
    )
    later = visits.with_columns(pl.col("timestamp") + pl.duration(days=400))
    answers = Assigner(default_training.snapshot).assign(later).filter(pl.row_index().over("session_id") >= 8)
    assert answers["person_id"].is_null().mean() > 0.7

    history = pl.concat([invented_homes.history, invented_homes.live, visits])
    retrained = train(history, invented_homes.catalog, previous=default_training.snapshot)
    assert Assigner(retrained.snapshot).assign(later)["person_id"].eq_missing("p2").mean() > 0.8


def test_what_a_person_takes_up_between_retrains_is_learned(invented_homes, default_training, answers):
    heard = set(invented_homes.history.filter(account_id="home-2")["item_id"].str.slice(6).cast(int) // 20)
    new = [20 * artist for artist in range(300) if artist not in heard][:2]
    for member in ("member-1", "member-2"):
        theirs = invented_homes.history.filter(account_id="home-2", person=member)["item_id"].mode().sort()[0]
        known, assigner = int(theirs[6:]), Assigner(default_training.snapshot)
        evenings = [
            (1000 * day + 3 * n, item) for day in range(4) for n, item in enumerate([known, known, *new, new[0] + 1])
        ]
        person = assigner.assign(plays(*evenings, account="home-2"))["person_id"][-1]
        answer = assigner.assign(plays((9000, new[0]), (9003, new[1]), account="home-2")).row(-1, named=True)
        assert answer["person_id"] == person and answer["confidence"] > 0.8


def test_a_personal_phone_is_evidence_and_a_shared_speaker_is_not():
    """The homes are simulated, with tastes so alike that the first play says little."""
    homes = invent(accounts=12, sessions=120, genres=2, items=2400)
    accuracy = {}
    for name, device in (("with", pl.col("device_id")), ("without", pl.lit(None, pl.String))):
        training = train(homes.history.with_columns(device_id=device), homes.catalog, people=sizes(homes))
        rows = judged(homes, training, Assigner(training.snapshot).assign(homes.live.with_columns(device_id=device)))
        firsts = rows.with_columns(phone=homes.live["device_id"] != "speaker").filter(pl.col("people") > 1, nth=1)
        accuracy[name] = dict(firsts.group_by("phone").agg(pl.col("right").mean()).iter_rows())
    assert accuracy["with"][True] > accuracy["without"][True] + 0.05
    assert accuracy["with"][False] > accuracy["without"][False] - 0.05


def test_a_session_goes_on_under_a_new_snapshot(invented_homes, default_training, paper_training):
    live = invented_homes.live.filter(account_id="home-6")
    cut = live.with_row_index().filter(pl.col("timestamp").diff() < pl.duration(minutes=5))["index"][400]
    old = Assigner(default_training.snapshot)
    last = old.assign(live[:cut]).row(-1, named=True)
    retrained = train(
        pl.concat([invented_homes.history, live[: cut - 100]]),
        invented_homes.catalog,
        previous=default_training.snapshot,
    )
    memory = old._memories[b"home-6"]
    old.engine = Assigner(retrained.snapshot).engine
    first = old.assign(live[cut : cut + 1]).row(0, named=True)
    assert (first["session_id"], first["person_id"]) == (last["session_id"], last["person_id"])
    assert first["snapshot"] == retrained.snapshot.version
    assert 0 < len(old._memories[b"home-6"]) < len(memory) / 2  # it keeps only what the new snapshot lacks

    for other in (paper_training, default_training):
        old.engine = Assigner(other.snapshot).engine
        cut += 50
        assert old.assign(live[cut - 49 : cut])["confidence"].is_between(0, 1).all()
