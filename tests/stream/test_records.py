from hypothesis import given
from hypothesis import strategies as st
from kafka.partitioner import murmur2
from kafka.record import MemoryRecords

from stream_app.records import BATCH_BYTES, partitions_of, record_batches
from whoplays.texts import Texts


def read_back(batch):
    found = MemoryRecords(batch.data).next_batch()
    assert found.validate_crc()
    records = list(found)
    assert [record.offset for record in records] == list(range(batch.records))
    return [(record.key, record.value) for record in records]


@given(st.lists(st.binary(max_size=40)), st.integers(1, 100))
def test_keys_go_where_kafka_python_sends_them(keys, partitions):
    expected = [(murmur2(key) & 0x7FFFFFFF) % partitions for key in keys]
    assert partitions_of(Texts.of(keys), partitions).tolist() == expected


@given(st.lists(st.tuples(st.binary(max_size=70), st.sampled_from([0, 1, 63, 64, 8191, 8192, 70_000])), max_size=80))
def test_kafka_python_reads_the_batches(rows):
    keys, values = [key for key, _ in rows], [b"v" * size for _, size in rows]
    batches = record_batches(Texts.of(keys), Texts.of(values))
    assert [pair for batch in batches for pair in read_back(batch)] == [
        (key or None, value or None) for key, value in zip(keys, values)
    ]
    assert all(len(batch.data) < BATCH_BYTES + 100 for batch in batches)


def test_records_that_belong_together_share_a_batch():
    batches = record_batches(Texts.of([b"k"] * 20), Texts.of([b"v" * 100_000] * 20), together=2)
    assert [batch.records for batch in batches] == [4] * 5
