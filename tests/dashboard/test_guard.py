import signal
import subprocess
import sys
from urllib.parse import urlsplit

import pytest

from tests.dashboard.conftest import TOKEN, api, fetch
from whoplays.errors import WhoplaysError
from whoplays_tools.dashboard.server import dashboard
from whoplays_tools.dashboard.settings import DashboardSettings

PATHS = ["", "api/status", "api/accounts", "api/accounts.csv", "api/account", "api/map", "api/live", "static/app.js"]


def test_only_its_own_host_names_are_answered(url):
    for host in ["localhost:9000", "LOCALHOST", "127.0.0.1", "[::1]:80"]:
        assert fetch(url, {"Host": host})[0] == 200
    for host in ["other.test", "localhost.other.test", "127.0.0.1.other.test", "192.0.2.1", "localhost@other.test"]:
        assert {fetch(url + path, {"Host": host})[0] for path in PATHS} <= {400, 403}


def test_the_browser_is_told_to_load_nothing_else_and_keep_nothing(url):
    headers = fetch(url)[2]
    assert "default-src 'self'" in headers["Content-Security-Policy"]
    assert headers["Cache-Control"] == "no-store"


@pytest.mark.parametrize(
    "wrong",
    [{"host": "0.0.0.0"}, {"host": ""}, {"host": "::"}, {"allow_hosts": "a.test"}, {"token": ""}, {"token": "abc"}],
)
def test_being_reachable_from_elsewhere_needs_a_real_token(wrong):
    with pytest.raises(WhoplaysError, match="token"):
        DashboardSettings(**wrong)


def test_a_token_guards_every_address(folder):
    settings = DashboardSettings(port=0, token=TOKEN, allow_hosts="Team.test")
    assert TOKEN not in repr(settings)
    with dashboard(folder, settings=settings) as url:
        for headers in [{}, {"Authorization": "Bearer wrong é"}, {"Cookie": "whoplays=wrong"}]:
            assert {fetch(url + path, headers, token="wrong")[0] for path in PATHS} == {401}
        hosts = {"team.test:443": 200, "192.0.2.1:8040": 200, "other.test": 403}
        for host, status in hosts.items():
            assert fetch(url + "api/status", {"Authorization": f"Bearer {TOKEN}", "Host": host})[0] == status


def test_a_port_in_use_and_a_missing_model_are_explained(url, folder, tmp_path):
    with pytest.raises(WhoplaysError, match="--port"):
        dashboard(folder, settings=DashboardSettings(port=urlsplit(url).port)).__enter__()
    with pytest.raises(WhoplaysError, match="train"):
        dashboard(tmp_path / "nothing", settings=DashboardSettings(port=0)).__enter__()


def test_the_command_prints_its_address_and_stops_when_told(folder):
    command = [sys.executable, "-m", "whoplays_tools", "dashboard", "--model", folder, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().split()[-1]
            assert url.startswith("http://127.0.0.1:")
            assert api(url, "status")["model"]["accounts"] == 19
        finally:
            process.send_signal(signal.SIGTERM)
        assert process.wait(30) == 0
