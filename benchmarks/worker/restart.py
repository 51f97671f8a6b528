"""Seconds from starting a worker on its old state folder until it answers a new play."""

import signal
import time

from benchmarks.worker.rig import arguments, rig, stretched, wait_until
from stream_app.reader import reading


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--count", type=int, default=300_000, help="plays answered before each stop")
    parser.add_argument("--accounts", type=int, help="deal the plays in turn to this many accounts")
    given = parser.parse_args()
    halves = stretched(given.plays, 2 * given.count, given.accounts).iter_slices(given.count)
    with rig(given.broker) as bench:
        worker = bench.worker(given.model)
        for plays, stop in zip(halves, (signal.SIGTERM, signal.SIGKILL)):
            goal = bench.answered() + len(plays) - 1
            bench.producer.send_plays(plays[:-1])
            wait_until(lambda goal=goal: bench.answered() >= goal)
            worker.send_signal(stop)
            worker.wait()
            with reading(bench.kafka, bench.kafka.assignments_topic, "latest") as reader:
                bench.producer.send_plays(plays[-1:])
                began, worker = time.monotonic(), bench.worker(given.model)
                event = f'"{plays["event_id"][-1]}"'.encode()
                if any(event in value for messages in reader.follow(60) for value in messages.values):
                    print(f"After {stop.name}: answered in {time.monotonic() - began:.1f} s")


if __name__ == "__main__":
    main()
