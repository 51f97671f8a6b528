"""A worker's own memory, minute by minute, while a million accounts play in turn. Linux only.

Own memory is the anonymous resident memory of the worker and its child: the mapped snapshot is the page cache's.
"""

import time
from pathlib import Path

import polars as pl

from benchmarks.worker.rig import arguments, rig, stretched, wait_until


def own_mib(pid: int) -> float:
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    children = [child for path in Path(f"/proc/{pid}/task").glob("*/children") for child in path.read_text().split()]
    return int(status["RssAnon"].split()[0]) / 1024 + sum(own_mib(int(child)) for child in children)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--accounts", type=int, default=1_000_000)
    parser.add_argument("--rate", type=int, default=20_000)
    parser.add_argument("--minutes", type=int, default=10)
    given = parser.parse_args()
    plays = stretched(given.plays, given.accounts, given.accounts)
    with rig(given.broker) as bench:
        worker, sent, peaks = bench.worker(given.model), 0, []
        began = wait_until(bench.serving)
        for minute in range(given.minutes):
            samples = []
            for second in range(60 * minute, 60 * minute + 60):
                time.sleep(max(0, began + second - time.monotonic()))
                turn, start = divmod(sent, len(plays))
                rows = plays.slice(start, given.rate).with_columns(
                    pl.col("timestamp") + pl.duration(minutes=4 * turn), pl.col("event_id") + f"-{turn}"
                )
                bench.producer.send_plays(rows)
                sent += len(rows)
                samples.append(own_mib(worker.pid))
            peaks.append(max(samples))
            print(f"Minute {minute + 1}: at most {peaks[-1]:.0f} MiB; {bench.answered():,} of {sent:,} answered")
    print(
        f"Peak {max(peaks):.0f} MiB; the last minute's is {peaks[-1] / peaks[len(peaks) // 2]:.2f} times the middle's"
    )


if __name__ == "__main__":
    main()
