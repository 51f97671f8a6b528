"""What users have stored must open in every later release. These values are part of the formats."""

import json
import shutil
from pathlib import Path

import numba
import numpy as np
import polars as pl
import pytest

from tests.engine.conftest import plays
from whoplays import Assigner, Snapshot
from whoplays.engine import memory, state
from whoplays.keys import Lookup, keys_of
from whoplays.plays import Plays
from whoplays.snapshot import BadSnapshot, parts
from whoplays.texts import Texts


def test_keys_are_fnv_1a_finished_by_splitmix():
    def expected(text):
        x = 0xCBF29CE484222325
        for byte in text:
            x = (x ^ byte) * 0x100000001B3 % 2**64
        x = (x * 0x9E3779B97F4A7C15 + len(text)) % 2**64
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
            x = (x ^ x >> shift) * factor % 2**64
        return x ^ x >> 31

    texts = [b"a", b"007", "żółw".encode(), bytes(range(256))]
    assert keys_of(Texts.of(texts)).view(np.uint64).tolist() == [expected(text) for text in texts]
    assert Lookup.of(Texts.of(texts)).rows(Texts.of([b"007", b"7", None])).tolist() == [1, -1, -1]


def test_the_layouts_of_format_1():
    sizes = [kind.itemsize for kind in (state.HEAD, state.SESSION, state.RECENT, parts.PERSON, parts.TALLY)]
    assert (state.FORMAT, sizes, state.MAX_RECENT, parts.MAX_PEOPLE, memory.COLUMNS) == (
        1,
        [24, 56, 32, 20, 24],
        32,
        8,
        6,
    )


def test_a_snapshot_and_a_state_stored_in_format_1_carry_on(tmp_path):
    """The archive was made from invented plays. Never make it anew: if this fails, write a migration."""
    shutil.unpack_archive(Path(__file__).with_name("format-1.zip"), tmp_path)
    expected, stored = (
        pl.read_parquet(tmp_path / "next.parquet"),
        [(tmp_path / name).read_bytes() for name in ("state", "memory")],
    )
    engine = Assigner(Snapshot.open(tmp_path / "snapshot")).engine
    answers = engine.step(Plays.from_frame(expected), *(Texts.of([value]) for value in stored)).assignments.to_frame()
    assert answers.select("session_id", "split", "person_id").equals(
        expected.select("session_id", "split", "person_id")
    )
    assert answers["split"][0] is None


def test_an_absent_event_id_is_derived_from_the_play_alone():
    frame = plays((0, 1), (0, 2), (1, 1), (0, 1, "tv"), (0, 1)).with_columns(event_id=pl.lit(None, pl.String))
    ids = Plays.from_frame(pl.concat([plays((5, 5)), frame])).event_id.to_series()
    assert ids[0] == "5/5/[]" and ids[1] == ids[5] and ids.n_unique() == 5
    assert Plays.from_frame(frame[2:3]).event_id.text(0) == ids[3]


def test_a_saved_snapshot_is_mapped_and_answers_alike(snapshot, invented_homes, tmp_path):
    snapshot.save(tmp_path)
    opened = Snapshot.open(tmp_path)
    assert Assigner(opened).assign(invented_homes.live).equals(Assigner(snapshot).assign(invented_homes.live))
    assert not opened.items.vectors.flags.owndata and not opened.items.vectors.flags.writeable


@pytest.mark.parametrize(
    ("file", "damage", "message"),
    [
        ("items.vectors.npy", lambda data: data[:-1], "items.vectors.npy does not match"),
        ("tallies.rows.npy", lambda data: data[:-1] + b"\x55", "tallies.rows.npy does not match"),
        ("manifest.json", lambda data: data[:50], "damaged"),
        ("manifest.json", lambda data: data.replace(b"1800.0", b"1900.0"), "manifest.json does not match"),
        ("manifest.json", lambda data: json.dumps(json.loads(data) | {"format": 2}).encode(), "format 2.*Upgrade"),
    ],
)
def test_a_damaged_snapshot_is_refused(default_training, tmp_path, file, damage, message):
    default_training.snapshot.save(tmp_path)
    (tmp_path / file).write_bytes(damage((tmp_path / file).read_bytes()))
    with pytest.raises(BadSnapshot, match=message):
        Snapshot.open(tmp_path)


def test_a_stored_snapshot_needs_no_kernels_compiled_anew(default_training, tmp_path):
    default_training.snapshot.save(tmp_path)
    trained, opened = default_training.snapshot.arrays(), Snapshot.open(tmp_path).arrays()
    assert {name: numba.from_dtype(array.dtype) for name, array in opened.items()} == {
        name: numba.from_dtype(array.dtype) for name, array in trained.items()
    }
