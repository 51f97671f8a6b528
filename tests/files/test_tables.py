import csv
from datetime import UTC, datetime

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from whoplays.errors import WhoplaysError
from whoplays.files.catalog import read_catalog
from whoplays.files.settings import ReadSettings
from whoplays.files.tables import check_output, read_table, write_table

SUFFIXES = ["parquet", "csv", "tsv", "jsonl", "csv.gz", "parquet.gz"]
CATALOG = pl.DataFrame(
    {
        "item_id": ["007", "b", "c"],
        "title": ['=1+1, "live"', "[1]", None],
        "album": ["[untitled]", "Eaves", None],
        "genre": [['say "a"', "b\\t, é\n"], [], None],
        "vector": pl.Series([[0.5, -1e-7], [2, 3], None], dtype=pl.Array(pl.Float32, 2)),
    }
)


@pytest.fixture
def catalog(tmp_path):
    def catalog(text, name="catalog.csv", **settings):
        (tmp_path / name).write_text(text)
        return read_catalog(tmp_path / name, ReadSettings(**settings))

    return catalog


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_catalog_survives_every_format(tmp_path, suffix):
    write_table(CATALOG, tmp_path / "new" / f"catalog.{suffix}")
    assert_frame_equal(read_catalog(tmp_path / "new"), CATALOG)


@pytest.mark.parametrize("genres", ["a|b", "\"['a', 'b']\"", '"[""a"", ""b""]"'])
@pytest.mark.parametrize("vector", ["1 2.5", "1;2.5", '"[1, 2.5]"', "[1.  2.5]", '"{1,2.5}"'])
def test_lists_and_vectors_as_people_write_them(catalog, genres, vector):
    result = catalog(f"Item ID,Genre,Embedding\nx,{genres},{vector}\ny,c,\n")
    assert result.rows() == [("x", ["a", "b"], [1, 2.5]), ("y", ["c"], None)]


def test_a_vector_over_several_columns(catalog):
    assert catalog("item_id;v1;v0\nx;2,5;1\ny;;\n").rows() == [("x", [1, 2.5]), ("y", None)]


def test_json_metadata_may_be_single_or_list_and_come_late(catalog):
    text = '{"id": 1, "genre": "a"}\n' * 1500 + '{"id": 2, "genre": ["b", "c"], "year": 1999}'
    result = catalog(text, "catalog.jsonl", catalog_fields="item_id=id")
    assert result.rows() == [("1", ["a"], None), ("2", ["b", "c"], "1999")]


def test_an_item_on_several_rows_gets_all_their_metadata(catalog):
    result = catalog("item_id,title,genre,vector\nx,One,a,1 2\nx,Uno,b,1 2\ny,Two,a,\n")
    assert result.rows() == [("x", "One", ["a", "b"], [1, 2]), ("y", "Two", ["a"], None)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,title\nx,One\n", "--catalog-fields item_id=NAME"),
        ("item_id,title\nx,One\n,Two\n", "line 3: item_id is missing"),
        ("item_id,title\nx,One\ny,Two,Three\n", "line 3 has 3 cells"),
        ("item_id,vector\nx,1 2\ny,1\nz,1 2\n", "line 3: the vector has 1 numbers and most have 2"),
        ("item_id,vector\nx,1 2\ny,1 nan\n", "line 3: .* finite"),
        ("item_id,vector\nx,1 2\nx,1 3\n", "'x' has two different vectors"),
        ("item_id,artist,*\nx,a,b\n", r"name '\*' .* Rename it"),
        ("item_id,artist,^a.*$\nx,a,b\n", "taken for a pattern"),
    ],
)
def test_a_faulty_catalog_says_where(catalog, text, message):
    with pytest.raises(WhoplaysError, match=message):
        catalog(text)


@pytest.mark.parametrize("columns", [(), ("account_id", "people")])
def test_a_side_table_is_read_as_text(tmp_path, columns):
    (tmp_path / "known.csv").write_text("Survey, March\n\naccount_id;people\n007;2\n8;\n")
    table = read_table(tmp_path / "known.csv", columns=columns)
    assert (table.columns, table.rows()) == (["account_id", "people"], [("007", "2"), ("8", None)])


def test_text_in_a_csv_is_never_a_formula(tmp_path):
    texts = ["=1+1", "+1", "-1+A1", "@SUM(A1)", "\t=1", " =1", "-12", "plain", "a;=1"]
    write_table(pl.DataFrame({"=name": texts, "score": -0.5}), tmp_path / "out.csv")
    text = (tmp_path / "out.csv").read_text()
    rows = list(csv.reader(text.splitlines()))
    assert [row[0] for row in rows] == ["'=name", *("'" + text for text in texts[:6]), *texts[6:]]
    assert rows[1][1] == "-0.5"
    assert '"a;=1"' in text


@given(
    st.lists(st.text("ab'=+-@\",;\t\n 0é", min_size=1).map(str.strip).filter(bool), min_size=1),
    st.sampled_from(SUFFIXES),
)
def test_any_text_comes_back_as_written(tmp_path_factory, texts, suffix):
    path = tmp_path_factory.mktemp("any") / f"table.{suffix}"
    frame = pl.DataFrame({"name": texts, "other": "x"})
    write_table(frame, path)
    assert_frame_equal(read_table(path, columns=frame.columns), frame)


def test_times_are_written_in_iso_8601(tmp_path):
    write_table(pl.DataFrame({"at": [datetime(2024, 3, 1, 8, tzinfo=UTC)]}), tmp_path / "out.jsonl")
    assert (tmp_path / "out.jsonl").read_text() == '{"at":"2024-03-01T08:00:00.000Z"}\n'


def test_an_output_that_cannot_be_written_is_refused_beforehand(tmp_path):
    (tmp_path / "folder.csv").mkdir()
    (tmp_path / "file").touch()
    for name, message in {
        "out.xlsx": r"\.parquet",
        "folder.csv": "is a folder",
        "file/out.csv": "not a folder",
    }.items():
        with pytest.raises(WhoplaysError, match=message):
            check_output(tmp_path / name)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "out.csv").write_text("old")
    with pytest.raises(pl.exceptions.PolarsError):
        write_table(pl.DataFrame({"bytes": [b"\xff"]}), tmp_path / "out.csv")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("out.csv", "old")]
