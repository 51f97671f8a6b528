"""Plays a second through `whoplays replay`, Parquet to Parquet and from start to exit, beside one running worker."""

from benchmarks.running import whoplays
from benchmarks.worker.rig import arguments, rig, stretched
from benchmarks.worker.throughput import rate

if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--count", type=int, default=3_000_000)
    given = parser.parse_args()
    plays = stretched(given.plays, given.count)
    with rig(given.broker) as bench:
        plays.write_parquet(file := bench.folder / "plays.parquet")
        replay = (
            len(plays) / whoplays("replay", file, "--model", given.model, "--out", bench.folder / "out.parquet").seconds
        )
        bench.producer.send_plays(plays)
        bench.worker(given.model)
        worker = rate(bench, len(plays))
    print(
        f"{len(plays):,} plays, a second: worker {worker:,.0f}, replay {replay:,.0f}, {replay / worker:.2f} times that"
    )
