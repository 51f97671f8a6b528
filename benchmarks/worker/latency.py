"""Time from producing a play to reading its answer, at a steady rate, beside a Quix Streams counter."""

import numpy as np

from benchmarks.worker.rig import Rig, arguments, rig, stretched, wait_until

WARM_UP = 20_000


def main() -> None:
    parser = arguments(__doc__, rival=True)
    parser.add_argument("--rate", type=int, default=20_000)
    parser.add_argument("--seconds", type=int, default=15)
    given = parser.parse_args()
    plays = stretched(given.plays, WARM_UP + given.rate * given.seconds)

    def measure(bench: Rig, name: str) -> float:
        bench.producer.send_plays(plays[:WARM_UP])
        wait_until(lambda: bench.answered() >= WARM_UP)
        due, read = bench.paced(plays[WARM_UP:], given.rate)
        median, p99, worst = np.percentile(1000 * (read - due), [50, 99, 100])
        print(f"{name}: median {median:.1f} ms, p99 {p99:.1f} ms, worst {worst:.1f} ms")
        return p99

    with rig(given.broker) as bench:
        bench.quix(given.quix_python)
        rival = measure(bench, "Quix Streams, counting")
    with rig(given.broker) as bench:
        bench.worker(given.model)
        print(f"p99 is {measure(bench, 'whoplays') / rival:.2f} times the counter's")


if __name__ == "__main__":
    main()
