from datetime import UTC, datetime

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from whoplays.errors import WhoplaysError
from whoplays.files import formats
from whoplays.files.plays import plays_of_frame, read_plays
from whoplays.files.settings import ReadSettings

MOMENT = datetime(2024, 3, 25, 20, 5, tzinfo=UTC)


def read(times, **settings):
    frame = pl.DataFrame({"timestamp": times}).with_columns(account_id=pl.lit("a"), item_id=pl.lit("i"))
    return plays_of_frame(frame, ReadSettings(**settings))


def times(written, **settings):
    return read(written, **settings).plays["timestamp"].to_list()


SPELLINGS = """
2024-03-25T20:05:00Z|2024-03-25 20:05:00|2024-03-25T20:05|2024-03-25T22:05:00.000000+02:00|2024-03-25 17:05:00-03
2024-03-26T01:35:00+0530|2024-03-25 20:05:00 UTC|2024/03/25 20:05|20240325T200500Z|20240325200500|25.03.2024 20:05
25/03/2024 20:05:00|3/25/2024 8:05 PM|3/25/24 8:05:00 p.m.|25-Mar-2024 20:05|25 Mar 24, 20:05|2024-03-25 20:05:00,000
March 25th, 2024 at 8:05pm|Mon, 25 Mar 2024 20:05:00 GMT|Mon Mar 25 20:05:00 +0000 2024|25/Mar/2024:21:05:00 +0100
Mon Mar 25 2024 21:05:00 GMT+0100 (Central European Time)|1711397100|1711397100000|1711397100.0
1,711,397,100|1711397100,0| 1711397100
""".strip().replace("\n", "|")


@pytest.mark.parametrize("written", [*SPELLINGS.split("|"), 1711397100, 1711397100000.0, 20240325200500, MOMENT])
def test_spellings(written):
    assert times([written]) == [MOMENT]


def test_spellings_may_be_mixed():
    spellings = [written for written in SPELLINGS.split("|") if not written.startswith("3/")]
    assert times(spellings) == [MOMENT] * len(spellings)


@given(st.lists(st.datetimes(datetime(1974, 1, 1), datetime(2068, 1, 1)), min_size=1, max_size=5), st.data())
def test_any_time_comes_back(moments, data):
    pattern = data.draw(st.sampled_from(["%m/%d/%y %I:%M:%S %p", "%d %B %Y %H:%M:%S", "%Y-%m-%dT%H:%M:%S"]))
    expected = [moment.replace(microsecond=0, tzinfo=UTC) for moment in moments]
    assert times([moment.strftime(pattern) for moment in moments], date_order="mdy") == expected


@pytest.mark.parametrize(
    "written", ["2024-02-30 10:00", "2024-03-25 25:00", "2024-03-25 10:00 EST", "10:00", "nan", "inf"]
)
def test_what_is_no_time_is_rejected(written):
    assert read(["1711397100", written]).rejects["line"].to_list() == [2]


def test_an_ambiguous_date_names_the_line_the_value_and_the_option():
    written = ["01/01/2024 10:00", "01/02/2024 10:00"]
    with pytest.raises(WhoplaysError, match=r"line 2: .*'01/02/2024 10:00'.*--date-order dmy or --date-order mdy"):
        read(written)
    assert [times(written, date_order=order)[1].month for order in ("dmy", "mdy")] == [2, 1]
    with pytest.raises(WhoplaysError, match="--date-order ymd"):
        read(["24-03-25 10:00:00"])
    with pytest.raises(WhoplaysError, match=r"line 3: .*another order"):
        read(["13/02/2024", "14/02/2024", "02/15/2024"])


def test_a_date_at_the_end_of_a_file_settles_those_before_it(tmp_path, monkeypatch):
    monkeypatch.setattr(formats, "BLOCK_CHARACTERS", 50)
    (tmp_path / "p.csv").write_text("account_id,item_id,timestamp\n" + "a,i,02/01/2024\n" * 9 + "a,i,02/13/2024\n")
    assert set(read_plays([tmp_path / "p.csv"]).plays["timestamp"].dt.month()) == {2}


@pytest.mark.parametrize(("written", "form"), [("45376.8368055556", "excel"), ("202403252005", "%Y%m%d%H%M")])
def test_a_number_that_may_be_a_date_needs_its_format(written, form):
    with pytest.raises(WhoplaysError, match=f"line 1: .*{written}.*--time-format {form}"):
        read([written])
    assert times([written], time_format=form) == [MOMENT]


def test_units_and_zones():
    assert times([1711397100 * 10**9], time_format="ns") == [MOMENT]
    local = ["2024-03-25 21:05:00", "25 March 2024 21:05", "2024-03-25T20:05:00Z", "1711397100"]
    assert times(local, timezone="Europe/Paris") == [MOMENT] * 4
    assert times([datetime(2024, 3, 25, 21, 5)], timezone="Europe/Paris") == [MOMENT]
