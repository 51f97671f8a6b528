import json
from datetime import datetime
from itertools import pairwise

import polars as pl
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from jsonschema import validate

from tests.conftest import ROOT
from tests.engine.conftest import plays
from whoplays import Assigner, EngineSettings
from whoplays.plays import LATEST_MS, PLAY_SCHEMA, Plays

shares_fixtures = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
GAPS = st.sampled_from([0, 1, 3, 3, 3, 3, 29, 31, 900, -2, -45, 3e6, -3e6])
ROWS = st.tuples(
    GAPS, st.integers(5900, 6020) | st.integers(0, 60), st.sampled_from(["speaker", "phone-1", None]), st.integers(0, 2)
)
TEXT = st.text(min_size=1, max_size=20)


def in_batches(assigner, frame, edges):
    steps = [assigner.step(Plays.from_frame(frame[a:b])) for a, b in pairwise([0, *sorted(edges), len(frame)])]
    summaries = pl.concat(step.sessions.to_frame() for step in steps).sort(pl.all())
    return pl.concat(step.assignments.to_frame() for step in steps), summaries


@shares_fixtures
@given(st.lists(ROWS, min_size=1, max_size=120), st.lists(st.integers(0, 120), max_size=6), st.booleans())
def test_answers_and_states_do_not_depend_on_batches_or_on_other_accounts(snapshot, rows, edges, only_new):
    minutes, frames = 0, []
    for gap, item, device, account in rows:
        minutes = min(max(minutes + gap, -2e7), 2e7)
        frames.append(plays((minutes, item, device), account=("home-3", "home-6", "stranger")[account]))
    frame = pl.concat(frames)
    whole, parts, alone = (Assigner(snapshot, EngineSettings(only_new=only_new)) for _ in range(3))
    expected, found = in_batches(whole, frame, []), in_batches(parts, frame, [min(edge, len(frame)) for edge in edges])
    assert found[0].equals(expected[0]) and found[1].equals(expected[1])
    assert (parts._states, parts._memories) == (whole._states, whole._memories)
    assert alone.assign(frame.filter(account_id="home-6")).equals(expected[0].filter(account_id="home-6"))


def test_a_long_stream_is_answered_alike_play_by_play(snapshot, invented_homes):
    live = pl.concat([invented_homes.live.filter(account_id="home-6")] * 3).with_columns(
        pl.col("timestamp") + pl.duration(days=400) * (pl.row_index() * 3 // pl.len()), event_id=pl.lit(None, pl.String)
    )
    assert len(live) > 2500  # enough for the memory to drop its oldest plays
    assert in_batches(Assigner(snapshot), live, range(len(live) // 2, len(live), 3))[0].equals(
        Assigner(snapshot).assign(live)
    )


@given(
    st.lists(
        st.tuples(st.none() | TEXT, TEXT, TEXT, st.integers(0, LATEST_MS), st.none() | TEXT), min_size=1, max_size=5
    )
)
def test_messages_say_what_the_frame_says_and_follow_their_schemas(default_training, rows):
    frame = pl.DataFrame(rows, schema=dict(PLAY_SCHEMA, timestamp=pl.Int64), orient="row").cast(PLAY_SCHEMA)
    assigner, batch = Assigner(default_training.snapshot), Plays.from_frame(pl.concat([frame, plays((0, 1))]))
    step = assigner.step(batch)
    summaries, _ = assigner.engine.close_idle(batch.accounts[0], step.states)
    for name, table in (("assignment", step.assignments), ("session", summaries)):
        messages = [json.loads(message) for message in table.to_json().to_bytes()]
        for message, row in zip(messages, table.to_frame().to_dicts(), strict=True):
            validate(message, json.loads((ROOT / "schemas" / f"{name}.json").read_text()))
            times = {
                key: datetime.fromisoformat(message[key]) for key in ("timestamp", "start", "end") if key in message
            }
            assert message | times == row
