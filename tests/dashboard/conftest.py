import json
import urllib.error
import urllib.parse
import urllib.request

import polars as pl
import pytest

from batch_trainer.pipeline import train
from batch_trainer.settings import TrainSettings
from tests.brokers import broker, kafka  # noqa: F401
from whoplays.models import ModelFolder
from whoplays.plays import PLAY_SCHEMA
from whoplays_tools.dashboard.server import dashboard
from whoplays_tools.dashboard.settings import DashboardSettings
from whoplays_tools.invented import invent

MARKUP = '<img src=x onerror="document.title=1">'
AWKWARD = f"=1+1 {MARKUP} ../?a=b&c#d%20é " + "long" * 40
TOKEN = "a token for the tests"


@pytest.fixture(scope="session")
def homes():
    """Invented homes, of which one has an awkward id and one a single play. Every title and artist holds markup."""
    invented = invent(18, sessions=40, items=2400)
    renamed = pl.col("account_id").replace("home-2", AWKWARD)
    history, live = (plays.with_columns(renamed).select(*PLAY_SCHEMA) for plays in (invented.history, invented.live))
    newcomer = history.head(1).with_columns(account_id=pl.lit("007"), event_id=pl.lit("first"))
    return pl.concat([history, newcomer]), live, invented.catalog.with_columns(pl.col("title", "artist") + MARKUP)


@pytest.fixture(scope="session")
def trained(homes):
    return train(homes[0], homes[2], TrainSettings(), None).snapshot


@pytest.fixture
def folder(tmp_path, trained):
    ModelFolder(str(tmp_path / "model")).publish(trained)
    return str(tmp_path / "model")


@pytest.fixture
def url(folder):
    with dashboard(folder, settings=DashboardSettings(port=0)) as url:
        yield url


def fetch(url, headers=None, **query):
    """The status, the body and the headers."""
    request = urllib.request.Request(f"{url}?{urllib.parse.urlencode(query)}", headers=headers or {})
    try:
        response = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)
    except urllib.error.HTTPError as error:
        response = error
    with response:
        return response.status, response.read().decode(), response.headers


def api(url, path, **query):
    status, body, _ = fetch(f"{url}api/{path}", **query)
    assert status in (200, 404), body
    return json.loads(body) if status == 200 else None
