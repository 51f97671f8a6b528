import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from whoplays.decoding import MAX_MESSAGE_BYTES, MAX_NESTING, Decoder

NOON = 1_704_110_400_000  # 2024-01-01T12:00:00Z


def message(**changes):
    return json.dumps({"account_id": "a", "item_id": "i", "timestamp": NOON} | changes).encode()


def decode_both_ways(value, fields=None):
    """Alone, a good message is read as columns; beside a bad one, by itself. The two must agree."""
    alone, beside = Decoder(fields).decode([value]), Decoder(fields).decode([value, b"junk"])
    assert alone.plays.to_frame().equals(beside.plays.to_frame())
    assert alone.rejects.get(0) == beside.rejects.get(0)
    return alone


@pytest.mark.parametrize(
    ("given", "extra"),
    [
        (NOON // 1000, 0),
        (NOON + 5, 5),
        (NOON / 1000 + 0.25, 250),
        (str(NOON), 0),
        ("2024-01-01T12:00:00Z", 0),
        ("2024-01-01T12:00:00", 0),
        ("2024-01-01 13:00:00.123456789+01:00", 123),
        ("2024-01-01T07:00:00.9999-0500", 999),
        ("20240101T120000Z", 0),
        ("2024-01-01", -43_200_000),
    ],
)
def test_timestamps(given, extra):
    assert decode_both_ways(message(timestamp=given)).plays.timestamp.tolist() == [NOON + extra]


@pytest.mark.parametrize(("given", "text"), [(7, "7"), (7.0, "7"), (1.5, "1.5"), ("007", "007"), (10**30, str(10**30))])
def test_a_number_is_read_as_its_text(given, text):
    assert decode_both_ways(message(account_id=given)).plays.account_id.text(0) == text


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (None, "no value"),
        (b"", "not JSON"),
        (b"\xff\xfe", "not JSON"),
        (message().replace(b'"a"', b'"\xff"'), "not JSON"),
        (message(item_id="\ud800"), "not JSON"),
        (b"null", "not an object"),
        (b"[1]", "not an object"),
        (b"{}", "account_id is missing"),
        (message(item_id=""), "item_id is missing"),
        (message(timestamp=None), "timestamp is missing"),
        (message(account_id=True), "account_id is neither"),
        (message(device_id={"a": 1}), "device_id is neither"),
        (message(timestamp="yesterday"), "timestamp is neither"),
        (message(timestamp=True), "timestamp is neither"),
        (message(timestamp=-1), "not between"),
        (message(timestamp=10**25), "not between"),
        (message(timestamp="1969-12-31T00:00:00Z"), "not between"),
        (message(event_id="é" * 513), "event_id is longer than 1,024 bytes"),
        (message(extra="x" * MAX_MESSAGE_BYTES), "the limit is"),
        (message(extra=json.loads("[" * MAX_NESTING + "]" * MAX_NESTING)), "nested"),
        (b"[" * 200_000, "nested"),
    ],
    ids=lambda value: repr(value)[-30:],
)
def test_what_is_not_a_play_gets_a_reason(value, reason):
    decoded = decode_both_ways(value)
    assert len(decoded.plays) == 0
    assert reason in decoded.rejects[0]


def test_many_brackets_are_not_nesting():
    assert not decode_both_ways(message(tags=[[1]] * 500, note='"[' * 500)).rejects


def test_mapped_and_nested_fields():
    value = b'{"user": 5, "track": {"id": "t", "at": 1704110400}, "client": null}'
    plays = decode_both_ways(value, "account_id=user,item_id=track.id,timestamp=track.at,device_id=client.id").plays
    assert (plays.account_id.text(0), plays.item_id.text(0), plays.timestamp[0]) == ("5", "t", NOON)
    assert "track.id is missing" in Decoder("item_id=track.id").decode([message()]).rejects[0]


scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=5)
times = scalars | st.integers(0, 2 * NOON) | st.datetimes().map(lambda moment: moment.isoformat() + "Z")


@given(st.lists(st.builds(message, account_id=scalars, timestamp=times) | st.binary(max_size=9), max_size=4))
def test_a_message_is_read_the_same_whatever_its_neighbours(values):
    whole, singles = Decoder().decode(values), [decode_both_ways(value) for value in values]
    assert whole.rejects == {row: one.rejects[0] for row, one in enumerate(singles) if one.rejects}
    assert whole.plays.timestamp.tolist() == [one.plays.timestamp[0] for one in singles if not one.rejects]
    assert whole.plays.event_id.to_bytes() == [one.plays.event_id.to_bytes()[0] for one in singles if not one.rejects]


def test_rejects_keep_their_places_in_a_large_batch():
    decoded = Decoder().decode([b"junk" if row % 333 == 7 else message(event_id=row) for row in range(1000)])
    assert list(decoded.rejects) == [7, 340, 673]
    assert decoded.plays.event_id.to_series().cast(int).to_list() == decoded.rows.tolist()
    assert len(decoded.plays) == 997
