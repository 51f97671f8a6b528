import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from whoplays.texts import BYTES, Texts

VALUES = st.lists(st.binary(max_size=40), min_size=1, max_size=12)


@given(VALUES, st.data())
def test_a_slice_can_be_taken_from_and_joined(values, data):
    skipped = data.draw(st.integers(0, len(values)))
    whole, rest = Texts.of_bytes(values), values[skipped:]
    part = Texts(whole.data, whole.offsets[skipped:])
    rows = data.draw(st.lists(st.sampled_from(range(len(rest))))) if rest else []
    assert part.take(np.array(rows, np.int32)).to_bytes() == [rest[row] for row in rows]
    assert Texts.joined([part, whole, part]).to_arrow().to_pylist() == rest + values + rest


@given(st.lists(st.none() | st.text(max_size=5), min_size=1))
def test_an_absent_value_is_an_empty_row(values):
    expected = [(value or "").encode() for value in values]
    assert Texts.of(values).to_bytes() == expected
    assert Texts.of(pa.array(values, BYTES)[1:]).to_bytes() == expected[1:]


def test_a_row_past_the_end_is_refused():
    with pytest.raises(IndexError):
        Texts.of(["a"]).take(np.array([1]))
