import pytest

from whoplays_tools.dashboard.health import Health, Offsets


def summary(seconds, sent, done, backlog=0):
    """After `seconds` in which plays were sent and answered at these rates, and one was rejected each second."""
    health = Health()
    for second in range(seconds + 1):
        plays, committed = backlog + sent * second, done * second
        health.add(Offsets(second, plays, committed, second, second, committed, plays - committed))
    return health.summary()


@pytest.mark.parametrize(
    ("state", "history"),
    [
        ("measuring", (0, 0, 0)),
        ("measuring", (2, 100, 100, 150)),
        ("idle", (40, 0, 0)),
        ("healthy", (40, 100, 100, 150)),
        ("behind", (40, 100, 50)),
        ("catching-up", (40, 100, 200, 9000)),
        ("waiting", (10, 0, 0, 3)),
        ("stalled", (40, 0, 0, 3)),
    ],
)
def test_states(state, history):
    assert summary(*history)["state"] == state


def test_figures():
    found = summary(100, 100, 80)
    names = ["rate", "answer_rate", "lag", "rejects", "rejects_last_minute"]
    assert [found[name] for name in names] == [100, 80, 2000, 100, 60]
