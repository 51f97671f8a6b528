"""The longest pause in a worker's output while it takes up new snapshots, under a steady load."""

import shutil
import time
from dataclasses import replace

import numpy as np

from benchmarks.worker.rig import arguments, rig, stretched, wait_until
from whoplays.models import ModelFolder

WARM_UP, SECONDS = 20_000, 16


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--rate", type=int, default=20_000)
    given = parser.parse_args()
    plays = stretched(given.plays, WARM_UP + given.rate * SECONDS)
    with rig(given.broker) as bench:
        models = ModelFolder(str(shutil.copytree(given.model, bench.folder / "model")))
        first = models.load()
        second = replace(first, manifest=first.manifest | {"version": first.version + "b"})
        models.publish(second)
        bench.worker(bench.folder / "model")
        bench.producer.send_plays(plays[:WARM_UP])
        wait_until(lambda: bench.answered() >= WARM_UP)
        changed = []

        def change() -> None:
            time.sleep(SECONDS / 2)
            for snapshot in (first, second, first):
                changed.append(time.monotonic())
                models.roll_back(snapshot.version)
                time.sleep(2)

        read = np.unique(bench.paced(plays[WARM_UP:], given.rate, change)[1])
        taken = (bench.folder / "log").read_text().count("Took up")
    gaps, before = 1000 * np.diff(read), read[1:] < changed[0]
    print(f"Longest gap: {gaps[before].max():.0f} ms before, {gaps[~before].max():.0f} ms across {taken} new snapshots")


if __name__ == "__main__":
    main()
