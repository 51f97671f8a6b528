"""Folders on a disk and on a real S3 server, and the command line."""

import json
import shutil
import socket
import subprocess
import uuid
from contextlib import ExitStack, suppress
from dataclasses import replace
from datetime import UTC, datetime

import fsspec
import pytest
from click.testing import CliRunner

from tests.brokers import broker, kafka, wait_until  # noqa: F401
from whoplays_tools.cli import main

PORTS = [f"-{server}.port{kind}" for server in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    """A bucket on a SeaweedFS server that listens on loopback only."""
    if not shutil.which("weed"):
        pytest.skip("put SeaweedFS's `weed` on PATH")
    folder = tmp_path_factory.mktemp("s3")
    with ExitStack() as held:
        ports = {flag: held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for flag in PORTS}
    user = {"name": "test", "credentials": [{"accessKey": "dummy", "secretKey": "dummy"}], "actions": ["Admin"]}
    (folder / "users.json").write_text(json.dumps({"identities": [user]}))
    (folder / "empty").touch()
    command = ["weed", f"-logdir={folder}", "server", "-s3", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"]
    command += ["-master.telemetry=false", "-master.volumeSizeLimitMB=256", "-s3.port.iceberg=0"]
    command += [f"-s3.config={folder}/users.json", *(f"{flag}={port}" for flag, port in ports.items())]
    variables = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['-s3.port']}",
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": str(folder / "empty"),
        "AWS_SHARED_CREDENTIALS_FILE": str(folder / "empty"),
        "NO_PROXY": "127.0.0.1",
    }
    with pytest.MonkeyPatch.context() as patch, (folder / "log").open("w") as log:
        for name in ("AWS_PROFILE", "AWS_SESSION_TOKEN", "AWS_ENDPOINT_URL_S3"):
            patch.delenv(name, raising=False)
        for name, value in variables.items():
            patch.setenv(name, value)
        server = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)

        def listening():
            assert server.poll() is None, (folder / "log").read_text()
            with suppress(OSError), socket.create_connection(("127.0.0.1", ports["-s3.port"])):
                return True

        try:
            wait_until(listening)
            fsspec.filesystem("s3", skip_instance_cache=True).mkdir("models")
            yield "s3://models"
        finally:
            server.kill()
            server.wait()


@pytest.fixture(params=["disk", "s3"])
def url(request, tmp_path, monkeypatch):
    """An empty folder of each kind."""
    monkeypatch.setenv("WHOPLAYS_CACHE", str(tmp_path / "cache"))
    return str(tmp_path / "model") if request.param == "disk" else f"{request.getfixturevalue('s3')}/{uuid.uuid4().hex}"


@pytest.fixture
def another(default_training):
    """Gives the same snapshot under a new version each time."""

    def copy():
        snapshot, version = default_training.snapshot, f"{datetime.now(UTC):%Y%m%dT%H%M%S}000-{uuid.uuid4().hex[:8]}"
        return replace(snapshot, manifest={**snapshot.manifest, "version": version})

    return copy


@pytest.fixture
def files(invented_homes, tmp_path, monkeypatch):
    """A working folder with history.parquet and catalog.parquet."""
    invented_homes.history.drop("person", "handover").write_parquet(tmp_path / "history.parquet")
    invented_homes.catalog.write_parquet(tmp_path / "catalog.parquet")
    monkeypatch.setenv("WHOPLAYS_CATALOG", str(tmp_path / "catalog.parquet"))
    return tmp_path


@pytest.fixture
def whoplays():
    """Runs a command in this process, checks its exit status, and gives what it printed."""

    def run(*arguments, status=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return run
