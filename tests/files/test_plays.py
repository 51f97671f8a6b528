import bz2
import gzip
import json
import lzma
import tarfile
import uuid
import zipfile
from datetime import UTC, datetime

import fsspec
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from whoplays.errors import WhoplaysError
from whoplays.files import formats
from whoplays.files.plays import plays_of_frame, read_plays
from whoplays.files.settings import ReadSettings
from whoplays.plays import PLAY_SCHEMA

HEADER = "account_id,item_id,timestamp\n"
CLEAN = HEADER + "007,Zoë,2024-03-01T08:05:00Z\n12,b,2024-02-25T21:30:00Z\n"
FIRST, SECOND = datetime(2024, 3, 1, 8, 5, tzinfo=UTC), datetime(2024, 2, 25, 21, 30, tzinfo=UTC)
EXPECTED = [(None, "007", "Zoë", FIRST, None), (None, "12", "b", SECOND, None)]
JSON_ROWS = [
    {"account_id": "007", "item_id": "Zoë", "timestamp": "2024-03-01T08:05:00Z"},
    {"account_id": 12, "item_id": "b", "timestamp": 1708896600},
]


@pytest.fixture
def read(tmp_path):
    def read(content, name="plays.csv", keep=(), **settings):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_plays([tmp_path / name], ReadSettings(**settings), keep)

    return read


def causes(result):
    return dict(result.rejects.select("line", "cause").rows())


SAVED = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.strip(),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
    "title": 'Plays, all accounts, "March,\n,,\n' + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "padding": CLEAN.replace(",", " , "),
    "trailing separators": CLEAN.replace("Z\n", "Z,,\n"),
    "quoted": '"' + CLEAN.strip().replace(",", '","').replace("\n", '"\n"') + '"',
    "other case": CLEAN.replace(HEADER, "Account ID,itemId,TIMESTAMP\n"),
    "user_id": CLEAN.replace("account_id", "user_id"),
    "text formula": CLEAN.replace("007", '"=""007"""'),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_csv_as_people_save_it_gives_the_clean_result(read, way):
    result = read(SAVED[way])
    assert result.plays.schema == PLAY_SCHEMA
    assert (result.plays.rows(), causes(result), result.catalog) == (EXPECTED, {}, None)


@pytest.mark.parametrize("name", ["p.jsonl", "p.json", "part-0"])
@pytest.mark.parametrize(
    "text", ["\r\n\r\n".join(map(json.dumps, JSON_ROWS)), "\ufeff" + json.dumps(JSON_ROWS, indent=2)]
)
def test_json_lines_and_arrays(read, name, text):
    assert read(text, name).plays.rows() == EXPECTED


@pytest.mark.parametrize(
    ("suffix", "compress"),
    [
        ("gz", gzip.compress),
        ("bz2", bz2.compress),
        ("xz", lzma.compress),
        ("zst", lambda data: pa.compress(data, "zstd", asbytes=True)),
        ("lz4", lambda data: pa.compress(data, "lz4", asbytes=True)),
    ],
)
def test_compressed_files_are_read_whole_or_refused(read, suffix, compress):
    packed = compress(CLEAN.encode())
    assert read(packed, f"p.csv.{suffix}").plays.rows() == EXPECTED
    with pytest.raises(WhoplaysError, match=rf"Cannot read .*p\.csv\.{suffix}"):
        read(packed[:-9], f"p.csv.{suffix}")


def test_folders_globs_archives_and_urls(tmp_path):
    folder = tmp_path / "day=[1]"
    folder.mkdir()
    read_plays([]).plays.write_parquet(folder / "empty.parquet")
    files = {
        "a.csv": CLEAN,
        "b.csv": "",
        "b2.csv": ",,\n",
        "c.csv": HEADER,
        "d.json": "[]",
        "e.parquet": "",
        "README.txt": "Hello",
    }
    for name, text in (files | {"_SUCCESS": "x", "chart.png": "x"}).items():
        (folder / name).write_text(text, "utf-8")
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as zipped, tarfile.open(tmp_path / "all.tar.gz", "w:gz") as tar:
        tar.add(folder, "plays")
        for file in folder.iterdir():
            zipped.write(file, f"plays/{file.name}")
            fsspec.filesystem("memory").pipe(f"/{tmp_path.name}/{file.name}", file.read_bytes())
    urls = [f"memory://{tmp_path.name}{rest}" for rest in ("", "/*.csv", "/a.csv")]
    for source in [folder, tmp_path / "*" / "*.csv", tmp_path / "all.zip", tmp_path / "all.tar.gz", *urls]:
        assert read_plays([source]).plays.rows() == EXPECTED, source
    twice = read_plays([folder, folder / "a.csv"])
    assert twice.plays.rows() == EXPECTED
    assert "Passed over 1 other file: chart.png." in twice.report()
    with pytest.raises(WhoplaysError, match=r"Found no .* at .*missing"):
        read_plays([folder, tmp_path / "missing.csv"])


def test_numeric_ids_are_read_as_their_text(read):
    frame = pl.DataFrame({"account_id": [2**62 + 1, 7], "item_id": [5.0, 2.5], "timestamp": [FIRST, SECOND]})
    expected = [(str(2**62 + 1), "5"), ("7", "2.5")]
    assert plays_of_frame(frame).plays.select("account_id", "item_id").rows() == expected
    assert read(frame.write_ndjson(), "p.jsonl").plays.select("account_id", "item_id").rows() == expected
    inexact = plays_of_frame(frame.cast({"account_id": pl.Float64}))
    assert causes(inexact) == {1: "account_id is a float too large to be exact; store ids as text"}


def test_parquet_types(tmp_path):
    account = uuid.UUID(int=2**127 + 5)
    columns = {
        "account_id": pa.array([account.bytes], pa.uuid()),
        "item_id": pa.array(["i"]).dictionary_encode(),
        "timestamp": pa.array([1708896600], pa.int32()),
        "device_id": [b"sixteen letters."],
    }
    pq.write_table(pa.table(columns), tmp_path / "p.parquet")
    assert read_plays([tmp_path / "p.parquet"]).plays.rows() == [(None, str(account), "i", SECOND, "sixteen letters.")]
    with pytest.raises(WhoplaysError, match="32-bit"):
        plays_of_frame(pl.DataFrame(JSON_ROWS[1]).cast({"timestamp": pl.Float32}))


@pytest.mark.parametrize("value", ["1e999", r'"\ud800"', "NaN"])
def test_a_json_value_that_means_nothing_costs_only_its_row(read, value):
    rows = [f'{{"account_id": {account}, "item_id": 2.0, "timestamp": 1}}' for account in (value, "9" * 60)]
    result = read("\n".join(rows), "p.jsonl")
    assert (result.plays.row(0)[1:3], list(causes(result))) == (("9" * 60, "2"), [1])


def test_mapping_reaches_other_names_and_nested_fields(read, tmp_path):
    fields = "account_id=who,item_id=track.id,timestamp=at"
    assert read(CLEAN.replace(HEADER, "Who,track.id,AT\n"), fields=fields).plays.rows() == EXPECTED
    nested = pl.DataFrame(
        {"who": ["007", "12"], "track": [{"id": "Zoë", "x": 'a"b'}, {"id": "b", "x": ""}], "at": [FIRST, SECOND]}
    )
    nested.write_parquet(tmp_path / "p.parquet")
    assert read_plays([tmp_path / "p.parquet"], ReadSettings(fields=fields)).plays.rows() == EXPECTED
    assert read(nested.write_ndjson(), "p.jsonl", fields=fields).plays.rows() == EXPECTED
    with pytest.raises(WhoplaysError, match=r"no column 'device'.*--fields device_id=NAME"):
        read(CLEAN, fields="device_id=device")


def test_kept_columns_come_as_text(read):
    assert read("Person," + HEADER + "01,a,b,5\n", keep=["person"]).plays["person"].to_list() == ["01"]
    with pytest.raises(WhoplaysError, match="no column 'person'"):
        read(CLEAN, keep=["person"])


def test_an_optional_json_field_is_found_however_late(read):
    rows = [JSON_ROWS[0]] * 2000 + [JSON_ROWS[0] | {"device_id": "tv"}]
    assert read("\n".join(map(json.dumps, rows)), "p.jsonl").plays["device_id"][-1] == "tv"


@pytest.mark.parametrize("block", [60, 61, 75, 1 << 23])
def test_bad_csv_rows_are_reported_by_line_and_cost_no_others(read, monkeypatch, block):
    monkeypatch.setattr(formats, "BLOCK_CHARACTERS", block)
    rows = ['a,"two\nlines",1', ",i,2", "", "a,i,soon", "a,i,3,4", 'a,"open,5', "a,i,6", "a,i", "a,i,-1", "a,\udce9,7"]
    rows += [f"a,{'i' * 1025},8", "1.23457E+15,i,9", "a,i,1.7E+12", 'a,"Heroes" live,10', 'a,"x,11', 'a,y",12']
    result = read(("Title\n" + HEADER + "\n".join(rows)).encode(errors="surrogateescape"))
    assert result.plays["timestamp"].dt.epoch("s").to_list() == [1, 6, 10, 12]
    words = {5: "account_id is missing", 7: '"soon"', 8: "4 cells", 9: "quote", 11: "timestamp is missing"}
    words |= {12: "1970 to 9999", 13: "--encoding", 14: "1024 bytes", 15: "spreadsheet", 16: "1.7E+12", 18: "quote"}
    assert list(causes(result)) == list(words)
    assert all(word in causes(result)[line] for line, word in words.items())
    assert "Rejected 11 rows" in result.report()
    assert "plays.csv, line 5: account_id is missing" in result.report()


def test_stray_quotes_in_a_tsv_do_not_swallow_rows(read):
    result = read(HEADER.replace(",", "\t") + 'a\t"Open\t1\na\tb\t2\na\tMix 12"\t3\n', "p.tsv")
    assert result.plays["item_id"].to_list() == ['"Open', "b", 'Mix 12"']


def test_bad_json_rows_are_reported_by_line(read):
    good = JSON_ROWS[1]
    rows = [good | {"item_id": "true"}, good | {"item_id": True}, good | {"account_id": {"id": 1}}, [1], {}]
    result = read("\n".join(map(json.dumps, rows)) + '\n\n{"account_id": "cut', "p.jsonl")
    assert result.plays["item_id"].to_list() == ["true"]
    assert {line: cause.partition(" (")[0] for line, cause in causes(result).items()} == {
        2: "item_id is neither text nor a number",
        3: "account_id is neither text nor a number",
        4: "is not a JSON object",
        5: "account_id is missing",
        7: "is not valid JSON",
    }


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("who,what,when\na,b,1\n", "p.csv", r"p\.csv: .*only 'who', 'what', 'when'.*--fields account_id=NAME"),
        ("item_id," + HEADER + "x,a,b,1\n", "p.csv", "Rename one"),
        (HEADER + "a,b,never\n", "p.csv", "(?s)No row is a play.*line 2"),
        (CLEAN.encode("utf-16"), "p.csv", "--encoding"),
        (CLEAN, "p.parquet", r"Cannot read .*p\.parquet"),
        (CLEAN, "p.zip", r"Cannot read .*p\.zip"),
        ("PK", "p.xlsx", "Save it as CSV"),
        ('[{"account_id": 1', "p.json", "truncated"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(read, content, name, message):
    with pytest.raises(WhoplaysError, match=message):
        read(content, name)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_other_encodings(read, encoding):
    assert read(CLEAN.encode(encoding), encoding=encoding).plays.rows() == EXPECTED


def test_a_line_past_the_limit_is_refused(read):
    with pytest.raises(WhoplaysError, match="a line is longer than"):
        read(HEADER + "x" * (formats.BLOCK_CHARACTERS + formats.MAX_LINE_CHARACTERS))


@pytest.mark.parametrize("wrong", [{"fields": "user"}, {"timezone": "Mars"}, {"encoding": "x"}, {"time_format": "x"}])
def test_wrong_settings_are_refused(wrong):
    with pytest.raises(WhoplaysError):
        ReadSettings(**wrong)
