import json
import os
import re
import subprocess
import sys
import urllib.request

import polars as pl
import pytest
from click.testing import CliRunner

from tests.conftest import ROOT
from whoplays import Assigner, ModelFolder, WhoplaysError
from whoplays_tools.cli import main
from whoplays_tools.schemas import schemas

WHOPLAYS = [sys.executable, "-m", "whoplays_tools"]


def run(*arguments, **environment):
    return CliRunner().invoke(main, list(map(str, arguments)), env=environment, catch_exceptions=False)


@pytest.fixture
def model(default_training, tmp_path):
    ModelFolder(tmp_path / "model").publish(default_training.snapshot)
    return tmp_path / "model"


def test_replay_answers_an_unsorted_file_in_time_order(model, invented_homes, default_training, tmp_path):
    live = invented_homes.live.unique("timestamp", maintain_order=True)
    live.reverse().write_csv(tmp_path / "live.csv")
    assert (
        run("replay", tmp_path / "live.csv", "--out", tmp_path / "out.parquet", WHOPLAYS_MODEL=str(model)).exit_code
        == 0
    )
    assert pl.read_parquet(tmp_path / "out.parquet").equals(Assigner(default_training.snapshot).assign(live))


def test_replay_and_accounts_obey_erasures_and_withdrawals(model, invented_homes, tmp_path):
    invented_homes.live.with_columns(pl.col("timestamp") - pl.duration(days=3000)).write_parquet(
        tmp_path / "live.parquet"
    )
    ModelFolder(model).erase(["home-2"])
    ModelFolder(model).withdraw(["track-1"])
    assert (
        "erased accounts"
        in run("replay", tmp_path / "live.parquet", "--model", model, "--out", tmp_path / "a.jsonl").output
    )
    run("accounts", "--model", model, "--out", tmp_path / "b.jsonl")
    answers, accounts = ((tmp_path / name).read_text() for name in ("a.jsonl", "b.jsonl"))
    assert '"home-3"' in answers and '"home-3"' in accounts and '"home-2"' not in answers + accounts
    offered = set(pl.read_ndjson(tmp_path / "a.jsonl")["recommendations"].explode())
    assert "track-2" in offered and "track-1" not in offered


def test_accounts_gives_each_persons_share_and_top_artists(model, invented_homes, default_training, tmp_path):
    run("accounts", "--model", model, "--out", tmp_path / "accounts.csv")
    run("accounts", "--model", model, "--out", tmp_path / "people.parquet", "--by-person")
    account = pl.read_csv(tmp_path / "accounts.csv").row(by_predicate=pl.col("account_id") == "home-3", named=True)
    assert (account["verdict"], account["people"]) == ("shared", 3) and account["shared_probability"] > 0.9
    people = (
        pl.read_parquet(tmp_path / "people.parquet").filter(account_id="home-3").select("person_id", "share", "top")
    )
    assert json.loads(account["persons"]) == people.to_dicts()

    labelled = invented_homes.history.with_columns(default_training.labels["person_id"]).filter(account_id="home-3")
    for person_id, share, top in people.rows():
        theirs = labelled.filter(person_id=person_id).join(invented_homes.catalog, "item_id")
        assert share == pytest.approx(len(theirs) / len(labelled), abs=0.001) and top[0] in theirs["artist"].mode()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--out", "answers.xlsx"], "Cannot tell a format"),
        (["--out", "a.csv"], "There is no model"),
        (["--out", "a.csv", "--split", "distance"], "--split distance and --cutoff go together"),
        (["--out", "a.csv", "--recommendations", "-1"], "--recommendations is -1; it must be from 0 to 200"),
    ],
)
def test_a_mistake_gets_a_message_and_no_traceback(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = run("replay", "plays.csv", "--model", "model", *arguments)
    assert result.exit_code == 1 and message in result.output


def test_help_imports_nothing_heavy():
    imported = subprocess.run(
        [sys.executable, "-X", "importtime", *WHOPLAYS[1:], "--help"], capture_output=True, text=True, check=True
    )
    assert "replay" in imported.stdout and not re.search(
        r"\| +(numpy|polars|numba|kafka|faust|rich)\b", imported.stderr
    )


def test_the_packages_import_only_downwards():
    barred = {
        "whoplays": "stream_app|batch_trainer|whoplays_tools|kafka|aiokafka|faust|click",
        "stream_app": "batch_trainer|whoplays_tools",
        "batch_trainer": "stream_app|whoplays_tools|kafka",
    }
    for package, others in barred.items():
        assert not [
            path
            for path in (ROOT / package).rglob("*.py")
            if re.search(rf"^ *(from|import) ({others})\b", path.read_text(), re.M)
        ]


def test_the_schemas_are_those_of_the_types():
    assert {path.name: path.read_text() for path in (ROOT / "schemas").iterdir()} == schemas()


def test_one_play_is_answered_as_in_a_frame(default_training, invented_homes):
    live, assigner = invented_homes.live[:40], Assigner(default_training.snapshot)
    one_by_one = [assigner.assign_one(**row) for row in live.drop("person", "handover").to_dicts()]
    for answer, row in zip(one_by_one, Assigner(default_training.snapshot).assign(live).to_dicts(), strict=True):
        assert {name: getattr(answer, name) for name in row} == row
    with pytest.raises(WhoplaysError, match="timestamp"):
        assigner.assign_one("home-1", "track-1", "yesterday")


@pytest.mark.parametrize("own_history", [False, True])
def test_the_demo_streams_through_a_worker_and_serves_the_dashboard(own_history, invented_homes, tmp_path):
    arguments, account = [], "home-1"
    if own_history:
        plays = invented_homes.history.filter(account_id="home-3").join(invented_homes.catalog, "item_id")
        plays.with_columns(account_id=pl.lit("[red]us\x1b[2J")).write_csv(tmp_path / "ours.csv")
        arguments, account = ["--history", str(tmp_path / "ours.csv")], "[red]us [2J"
    environment = os.environ | {"WHOPLAYS_PLAYS_TOPIC": "not-for-the-demo"}
    with subprocess.Popen(
        [*WHOPLAYS, "demo", "--for", "3", *arguments], stdout=subprocess.PIPE, text=True, env=environment
    ) as demo:
        url = next(line for line in demo.stdout if line.startswith("Dashboard")).split()[-1]
        assert b"whoplays" in urllib.request.urlopen(url).read()
        output = demo.stdout.read()
    assert demo.returncode == 0
    assert re.search(
        rf"^{re.escape(account)}: p\d of \d \(\d+% sure\) plays .+ \(The .+\); recommended: \w", output, re.M
    )
