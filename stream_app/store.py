"""The RocksDB database of one partition: a copy of its changelog, up to a known offset."""

import functools
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from rocksdict import (
    BlockBasedOptions,
    BottommostLevelCompaction,
    Cache,
    CompactOptions,
    DBCompressionType,
    Options,
    Rdict,
    WriteBatch,
    WriteBufferManager,
)

from stream_app.progress import Progress
from whoplays.errors import WhoplaysError

# An account's state is under its id. No UTF-8 text begins with the bytes that these keys begin with.
OWN_KEYS = b"\xfe"
OFFSET_KEY, PROGRESS_KEY, MEMORY_PREFIX = OWN_KEYS + b"offset", OWN_KEYS + b"progress", b"\xff"
_MIB = 2**20


@functools.cache
def _options() -> Options:
    """Shared by all partitions, so that memory does not grow with their number."""
    options, tables = Options(raw_mode=True), BlockBasedOptions()
    tables.set_block_cache(Cache(128 * _MIB))
    tables.set_bloom_filter(10, False)
    options.set_block_based_table_factory(tables)
    options.set_write_buffer_manager(WriteBufferManager(256 * _MIB, False))
    options.set_write_buffer_size(32 * _MIB)
    options.set_memtable_prefix_bloom_ratio(0.02)
    options.set_memtable_whole_key_filtering(True)
    options.set_compression_type(DBCompressionType.none())
    options.set_keep_log_file_num(2)
    return options


def open_db(folder: Path) -> Rdict:
    try:
        return Rdict(str(folder), _options())
    except Exception as error:  # rocksdict raises nothing narrower
        raise _unusable(folder, error) from error


def last_offset(db: Rdict) -> int:
    """The offset of the last changelog record that the database holds, or -1."""
    return int(db.get(OFFSET_KEY) or -1)


def write(db: Rdict, records: Iterable[tuple[bytes, bytes | None]], offset: int) -> None:
    """Atomically. An empty value deletes its key."""
    batch = WriteBatch(raw_mode=True)
    for key, value in records:
        if value:
            batch.put(key, value)
        else:
            batch.delete(key)
    batch.put(OFFSET_KEY, b"%d" % offset)
    try:
        db.write(batch)
    except Exception as error:
        raise _unusable(db.path(), error) from error


def purge(db: Rdict) -> None:
    """Rewrite the files without what was deleted, which RocksDB would otherwise keep for as long as it likes."""
    thorough = CompactOptions()
    thorough.set_bottommost_level_compaction(BottommostLevelCompaction.force())
    threading.Thread(target=db.compact_range, args=(None, None, thorough), name="purge", daemon=True).start()


def restore(db: Rdict, records: list[Any]) -> int:
    """Apply those of these changelog records that the database lacks. Returns how many that was."""
    last = last_offset(db)
    records = [record for record in records if record.offset > last]
    latest = {record.key: record.value for record in records}
    mine, theirs = db.get(PROGRESS_KEY), latest.get(PROGRESS_KEY)
    if mine and theirs and Progress.from_bytes(mine).lineage != Progress.from_bytes(theirs).lineage:
        raise outdated(db)
    if records:
        write(db, latest.items(), records[-1].offset)
    return len(records)


def outdated(db: Rdict) -> WhoplaysError:
    return WhoplaysError(
        f"The state in {db.path()} is not a copy of the changelog, which was deleted or cut short since. "
        "Delete the --state folder, and the worker will rebuild it."
    )


def _unusable(folder: Path | str, error: Exception) -> WhoplaysError:
    return WhoplaysError(
        f"Cannot keep state in {folder}: {error}. Nothing is lost. Free some space, or start the worker on an empty "
        "--state folder, which it will fill from the changelog."
    )
