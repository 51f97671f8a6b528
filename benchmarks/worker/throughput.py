"""Plays a second through whoplays workers, beside one Quix Streams counter on the same plays.

Each drains a backlog and is timed from 5% of its output to the end, so start-up is left out for both. The counter
always gets keyed JSON, without which it would need another step.
"""

import io

import fastavro
import polars as pl

from benchmarks.worker.rig import PARTITIONS, Rig, arguments, rig, stretched, wait_until
from stream_app.producing import as_json
from stream_app.records import by_partition, record_batches
from tests.stream.registry import PLAY, schema_registry
from whoplays.texts import Texts


def send_unkeyed(bench: Rig, plays: pl.DataFrame) -> None:
    """A hundred to one partition, then to the next, as a producer does that has no key."""
    for number, rows in enumerate(plays.iter_slices(100)):
        bench.producer.send({number % PARTITIONS: record_batches(Texts.of([b""] * len(rows)), as_json(rows))})


def send_avro(bench: Rig, plays: pl.DataFrame) -> None:
    schema = fastavro.parse_schema(PLAY)
    for rows in plays.with_columns(pl.col("timestamp").to_physical()).iter_slices(20_000):
        values = []
        for row in rows.iter_rows(named=True):
            fastavro.schemaless_writer(value := io.BytesIO(), schema, row)
            values.append(b"\0\0\0\0\1" + value.getvalue())
        bench.producer.send(by_partition(Texts.of(rows["account_id"]), Texts.of(values), PARTITIONS))


FORMS = {"keyed": lambda bench, plays: bench.producer.send_plays(plays), "unkeyed": send_unkeyed, "avro": send_avro}


def rate(bench: Rig, total: int) -> float:
    began, before = wait_until(lambda: bench.answered() >= total / 20), bench.answered()
    return (total - before) / (wait_until(lambda: bench.answered() >= total) - began)


def main() -> None:
    parser = arguments(__doc__, rival=True)
    parser.add_argument("--count", type=int, default=1_000_000, help="plays in the backlog")
    parser.add_argument("--accounts", type=int, help="deal the plays in turn to this many accounts, new to the model")
    parser.add_argument("--form", choices=FORMS, default="keyed")
    parser.add_argument("--workers", type=int, nargs="+", default=[1], help="numbers of workers to try")
    given = parser.parse_args()
    plays = stretched(given.plays, given.count, given.accounts)
    print(f"{len(plays):,} {given.form} plays of {plays['account_id'].n_unique():,} accounts")
    with rig(given.broker) as bench:
        bench.producer.send_plays(plays)
        bench.quix(given.quix_python)
        rival = rate(bench, len(plays))
    print(f"Quix Streams, counting: {rival:,.0f} a second")
    for workers in given.workers:
        with rig(given.broker) as bench, schema_registry({1: PLAY}) as registry:
            FORMS[given.form](bench, plays)
            for _ in range(workers):
                bench.worker(given.model, "--schema-registry", registry.url)
            ours = rate(bench, len(plays))
        print(f"whoplays, {workers} worker(s): {ours:,.0f} a second, {ours / rival:.2f} times the counter")


if __name__ == "__main__":
    main()
