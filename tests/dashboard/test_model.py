import csv
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from batch_trainer.pipeline import train
from batch_trainer.settings import TrainSettings
from tests.brokers import wait_until
from tests.dashboard.conftest import AWKWARD, api, fetch
from whoplays.models import ModelFolder
from whoplays.models.erased import Erased, Ledger
from whoplays.reports import accounts_table
from whoplays_tools.dashboard.model import Model


def ids(url, **query):
    return [row["account_id"] for row in api(url, "accounts", **query)["rows"]]


def exported(url, **query):
    return list(csv.DictReader(fetch(url + "api/accounts.csv", **query)[1].splitlines()))


def test_the_overview_agrees_with_the_accounts_table(url, trained):
    table, summary = accounts_table(trained), api(url, "status")["model"]
    sizes = {size["people"]: size["accounts"] for size in summary["sizes"] if size["accounts"]}
    assert sizes == {str(people or "unknown"): count for people, count in table["people"].value_counts().rows()}
    assert summary["shared"] == (table["people"] > 1).sum() > 0
    listed = [row for start in (0, 15) for row in api(url, "accounts", start=start)["rows"]]
    assert sorted(row["account_id"] for row in listed) == sorted(table["account_id"])
    assert [row["shared_probability"] for row in listed] == table["shared_probability"].sort(
        descending=True, nulls_last=True
    ).to_list()


def test_search_is_literal_and_puts_the_exact_id_first(url):
    assert ids(url, q="home-1")[0] == "home-1"
    assert len(ids(url, q=" HOME-1 ")) == 10
    assert ids(url, q="=1+1") == [AWKWARD]
    assert ids(url, q="h.me") == ids(url, people="x") == ids(url, q="home", people="unknown") == []
    assert ids(url, start="-1") == ids(url, start="x") == ids(url)
    assert ids(url, start="9" * 5000)[-1] == "007"


def test_the_export_holds_every_match_as_text(url):
    assert len(exported(url)) == 19
    assert [row["account_id"] for row in exported(url, people="unknown")] == ["007"]
    assert [row["account_id"] for row in exported(url, q="img")] == ["'" + AWKWARD]


def test_an_account_adds_up(url, homes):
    shared = ids(url)[0]
    account, plays = api(url, "account", id=shared), homes[0].filter(account_id=shared)
    assert sum(session["plays"] for session in account["sessions"]) == len(plays) == account["plays"]
    assert account["last_play"] == plays["timestamp"].dt.epoch("ms").max()
    assert len(account["persons"]) == account["people"] > 1
    assert account["handovers"] > 0
    assert account["overlap"] < 0.3
    artists = set(plays.join(homes[2], "item_id")["artist"])
    for person in account["persons"]:
        assert {group["name"] for group in person["groups"]} <= artists
        assert sum(person["hours"]) == pytest.approx(person["share"] * len(plays), abs=2)
        assert all(item["title"] and item["reason"] for item in person["recommendations"])
        assert person["recommendations"]
    assert api(url, "account", id="nobody") is api(url, "map", id="") is None


def test_the_map_puts_a_persons_sessions_together(url):
    found = api(url, "map", id=ids(url)[0])
    sessions = pl.DataFrame(found["sessions"])
    points, people = sessions.select("x", "y").to_numpy(), sessions["person_id"].to_numpy()
    nearest = np.linalg.norm(points[:, None] - points, axis=2).argsort(axis=1)[:, 1]
    assert (people[nearest] == people).mean() > 0.75
    assert {exemplar["person_id"] for exemplar in found["exemplars"]} == set(people) - {None}


def test_an_account_with_one_play_has_a_page(url):
    assert api(url, "account", id="007")["shared_probability"] is None
    assert [0 <= session["x"] <= 1 for session in api(url, "map", id="007")["sessions"]] == [True]


def test_a_paper_model_with_no_catalog_has_pages(homes):
    plays = homes[0].filter(pl.col("account_id").is_in(["home-3", "007"]))
    model = Model(
        train(plays, None, TrainSettings(method="paper", epochs=1, bpr_epochs=1), None).snapshot, Erased(Ledger()), []
    )
    assert model.account("home-3")["persons"][0]["groups"][0]["name"].startswith("track-")
    assert model.map("home-3")["exemplars"]
    assert model.account("007")["plays"] == len(model.map("007")["sessions"]) == 1


def test_an_erased_account_is_gone_everywhere(url, folder):
    assert api(url, "map", id="home-3")
    ModelFolder(folder).erase(["home-3"])
    wait_until(lambda: api(url, "status")["model"]["accounts"] == 18)
    assert ids(url, q="home-3") == exported(url, q="home-3") == []
    assert api(url, "account", id="home-3") is api(url, "map", id="home-3") is None


def test_it_follows_new_snapshots_and_outlasts_a_damaged_one(url, folder, homes):
    models = ModelFolder(folder)
    newer = train(homes[0].filter(account_id="home-1"), homes[2], TrainSettings(), None).snapshot
    models.publish(newer)
    wait_until(lambda: api(url, "status")["model"]["version"] == newer.version)
    assert ids(url) == ["home-1"]

    older = next(Path(folder).glob(f"*/{models.versions()[0]}"))
    next(older.glob("*.npy")).unlink()
    models.index.change(lambda index: index.rolling_back(older.name, 0))
    assert "damaged" in wait_until(lambda: api(url, "status")["problem"])
    assert ids(url) == ["home-1"]
    models.erase(["home-1"])
    wait_until(lambda: ids(url) == [])
    assert api(url, "status")["model"]["accounts"] == 0


def test_an_account_that_came_back_after_its_erasure_is_shown(trained, homes):
    key, first = (
        Ledger().adding(["home-3"]).keys,
        homes[0].filter(account_id="home-3")["timestamp"].dt.epoch("ms").min(),
    )
    assert Model(trained, Erased(Ledger(key, (first - 1,))), []).account("home-3")
    assert not Model(trained, Erased(Ledger(key, (first,))), []).account("home-3")
