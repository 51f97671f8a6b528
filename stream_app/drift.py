"""Notices when confidence falls or unknown items rise, with river's ADWIN.

Importing river holds the interpreter for over a second, so the detectors run in a child process.
"""

import json
import os
import subprocess
import sys
from collections import deque
from typing import IO, TYPE_CHECKING, cast

from stream_app import metrics

if TYPE_CHECKING:
    from whoplays.compiled import Array

_PLAYS = 100  # in one observation
_MARGIN = 0.05  # a smaller shift is not worth a retrain, however sure


class DriftWatch:
    def __init__(self) -> None:
        self._observations: deque[tuple[str, float, float]] = deque(maxlen=2000)
        self._plays, self._confidence, self._known = 0, 0.0, 0
        self._detectors: subprocess.Popen[str] | None = None

    def observe(self, snapshot: str, confidence: Array, known_item: Array) -> None:
        """Called on the serving path, so it only adds up."""
        self._plays += len(confidence)
        self._confidence += float(confidence.sum())
        self._known += int(known_item.sum())
        if self._plays >= _PLAYS:
            observation = (snapshot, self._confidence / self._plays, 1 - self._known / self._plays)
            self._observations.extend([observation] * min(self._plays // _PLAYS, 50))
            self._plays, self._confidence, self._known = 0, 0.0, 0

    def check(self) -> str | None:
        """The drift that the observations since the last call reveal, if any."""
        if not (observations := [self._observations.popleft() for _ in range(len(self._observations))]):
            return None
        metrics.CONFIDENCE.set(sum(each[1] for each in observations) / len(observations))
        metrics.UNKNOWN_ITEMS.set(sum(each[2] for each in observations) / len(observations))
        if self._detectors is None or self._detectors.poll() is not None:
            # In a session of its own, Ctrl-C passes it by; it ends when this process closes the pipe.
            self._detectors = subprocess.Popen(
                [sys.executable, "-m", __name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                start_new_session=True,
            )
        print(json.dumps(observations), file=self._detectors.stdin, flush=True)
        return json.loads(cast(IO[str], self._detectors.stdout).readline())


class Detectors:
    """Each snapshot is compared with its own earlier days, and reported once."""

    def __init__(self) -> None:
        self._snapshot: str | None = None

    def update(self, snapshot: str, confidence: float, unknown: float) -> str | None:
        from river.drift import ADWIN

        if snapshot != self._snapshot:
            self._snapshot, self._reported = snapshot, False
            self._windows = {"confidence": ADWIN(clock=4), "the share of unknown items": ADWIN(clock=4)}
            self._best: dict[str, float] = {}
        for (name, window), value, sign in zip(self._windows.items(), (confidence, unknown), (1, -1)):
            before = window.estimation
            window.update(value)
            if window.drift_detected:  # the window now sheds its past a little at a time
                self._best[name] = sign * max(sign * before, sign * self._best.get(name, before))
            if name in self._best and not self._reported and sign * (self._best[name] - window.estimation) > _MARGIN:
                self._reported = True
                return f"{name} went from {self._best[name]:.2f} to {window.estimation:.2f}"
        return None


def _detect() -> None:
    os.nice(5)
    detectors = Detectors()
    for line in sys.stdin:
        drifts = [detectors.update(*observation) for observation in json.loads(line)]
        try:
            os.write(1, json.dumps(next(filter(None, drifts), None)).encode() + b"\n")
        except BrokenPipeError:
            return


if __name__ == "__main__":
    _detect()
