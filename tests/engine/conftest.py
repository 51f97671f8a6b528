import polars as pl
import pytest

from whoplays.plays import PLAY_SCHEMA

NOW, MINUTE, DAY = 1_800_000_000_000, 60_000, 86_400_000


def plays(*rows, account="home-3"):
    """From (minutes after NOW, item number, and perhaps a device). Equal rows have equal event ids."""
    records = [
        (
            f"{minutes}/{item}/{device}",
            account,
            f"track-{item}",
            NOW + round(minutes * MINUTE),
            device[0] if device else None,
        )
        for minutes, item, *device in rows
    ]
    return pl.DataFrame(records, schema=dict(PLAY_SCHEMA, timestamp=pl.Int64), orient="row").cast(PLAY_SCHEMA)


@pytest.fixture(params=["default", "paper"])
def snapshot(request):
    """What holds for every method is tested on every method."""
    return request.getfixturevalue(f"{request.param}_training").snapshot
