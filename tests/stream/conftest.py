import shutil

import pytest

from batch_trainer.pipeline import train
from tests.brokers import broker, kafka  # noqa: F401
from tests.stream.workers import Deployment
from whoplays.models import ModelFolder
from whoplays.plays import PLAY_SCHEMA
from whoplays_tools.invented import invent


@pytest.fixture(scope="session")
def homes():
    return invent(accounts=24, seed=5, sessions=30, items=1500)


@pytest.fixture(scope="session")
def plays(homes):
    return homes.live.select(PLAY_SCHEMA.names()).sort("timestamp", maintain_order=True)


@pytest.fixture(scope="session")
def trained(homes):
    return train(homes.history.select(PLAY_SCHEMA.names()), homes.catalog).snapshot


@pytest.fixture(scope="session")
def published(trained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    ModelFolder(str(folder)).publish(trained)
    return folder


@pytest.fixture
def model(published, tmp_path):
    """A model folder that the test may change."""
    return shutil.copytree(published, tmp_path / "model")


@pytest.fixture
def deployment(kafka, model, tmp_path):  # noqa: F811
    with Deployment(kafka, model, tmp_path) as made:
        yield made.prepare()
