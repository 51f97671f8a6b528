import polars as pl
import pytest
from click.testing import CliRunner

from whoplays.plays import PLAY_SCHEMA
from whoplays_tools.cli import main
from whoplays_tools.invented import invent


@pytest.fixture(scope="session")
def world():
    return invent(accounts=20, sessions=44, items=1200)


@pytest.fixture(scope="session")
def singles(world):
    return one_to_an_id(world)


def one_to_an_id(world):
    """A log in which each id is one person."""
    plays = pl.concat([world.history, world.live])
    return plays.with_columns(account_id=pl.format("{}/{}", "account_id", "person")).select(*PLAY_SCHEMA)


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a command in a folder of its own, after saving each frame there as NAME.parquet."""
    monkeypatch.chdir(tmp_path)

    def run(line, code=0, **frames):
        for name, frame in frames.items():
            frame.write_parquet(f"{name}.parquet")
        result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result.output

    return run


def figures(folder="out"):
    table = pl.read_csv(f"{folder}/results.csv")
    assert table.columns == ["protocol", "method", "metric", "value"]
    return {tuple(key): value for *key, value in table.iter_rows()}
