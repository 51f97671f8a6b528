"""Fixtures that tests of several packages share."""

import hashlib
import os
from pathlib import Path

import pytest
from hypothesis import settings

ROOT = Path(__file__).parent.parent


def _kernel_digest():
    sources = (
        path.read_bytes() for path in sorted([*ROOT.glob("whoplays/**/*.py"), *ROOT.glob("batch_trainer/**/*.py")])
    )
    return hashlib.sha256(b"".join(source for source in sources if b"\n@inner" in source)).hexdigest()[:16]


# numba notices a change to a kernel's own file, but not to the file of a function that the kernel calls.
os.environ.setdefault("NUMBA_CACHE_DIR", str(ROOT / "build" / f"kernels-{_kernel_digest()}"))

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def invented_homes():
    from whoplays_tools.invented import invent

    return invent(accounts=12, sessions=80)


@pytest.fixture(scope="session")
def default_training(invented_homes):
    from batch_trainer import train

    return train(invented_homes.history, invented_homes.catalog)


@pytest.fixture(scope="session")
def paper_training(invented_homes):
    from batch_trainer import TrainSettings, train

    return train(invented_homes.history, invented_homes.catalog, TrainSettings(method="paper"))
