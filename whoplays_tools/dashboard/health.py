"""The stream's rate, lag and rejects, from the broker's offsets alone."""

from collections import deque
from itertools import pairwise
from typing import Any, NamedTuple

RATE_SECONDS = 5
STALLED_SECONDS = 30
KEPT_SAMPLES = 120


class Offsets(NamedTuple):
    """Sums over partitions at one moment."""

    seconds: float
    plays: int  # ever sent
    answers: int
    rejects: int
    rejects_kept: int
    committed: int  # by the workers' group
    lag: int


class Health:
    """One thread adds samples, about one a second; any may read."""

    def __init__(self) -> None:
        self._samples: deque[Offsets] = deque(maxlen=KEPT_SAMPLES)

    def add(self, sample: Offsets) -> None:
        if self._samples and any(now < before for now, before in zip(sample[1:4], self._samples[-1][1:4])):
            self._samples.clear()  # a Kafka topic was made anew
        self._samples.append(sample)

    def summary(self) -> dict[str, Any]:
        samples = list(self._samples)
        if len(samples) < 2:
            return {"state": "measuring"}
        now, recent = samples[-1], _ago(samples, RATE_SECONDS)
        return {
            "state": _state(samples),
            "rate": (now.plays - recent.plays) / (now.seconds - recent.seconds),
            "answer_rate": (now.answers - recent.answers) / (now.seconds - recent.seconds),
            "lag": now.lag,
            "rejects": now.rejects_kept,
            "rejects_last_minute": now.rejects - _ago(samples, 60).rejects,
            "rates": [(new.plays - old.plays) / (new.seconds - old.seconds) for old, new in pairwise(samples)],
            "reject_rates": [
                (new.rejects - old.rejects) / (new.seconds - old.seconds) for old, new in pairwise(samples)
            ],
            "lags": [sample.lag for sample in samples[1:]],
        }


def _ago(samples: list[Offsets], seconds: float) -> Offsets:
    """The latest sample that is this old, or else the oldest."""
    return next((sample for sample in reversed(samples) if samples[-1].seconds - sample.seconds >= seconds), samples[0])


def _state(samples: list[Offsets]) -> str:
    now, recent, before = samples[-1], _ago(samples, RATE_SECONDS), _ago(samples, STALLED_SECONDS)
    if now.lag and now.seconds - recent.seconds < RATE_SECONDS:
        return "measuring"
    if recent.lag and now.committed == recent.committed:
        long_ago = now.seconds - before.seconds >= STALLED_SECONDS
        return "stalled" if long_ago and before.lag and now.committed == before.committed else "waiting"
    # Workers commit about once a second, so a few seconds' worth of lag is no lag.
    if now.lag > max(now.committed - recent.committed, now.plays - recent.plays):
        return "behind" if now.lag >= recent.lag else "catching-up"
    return "healthy" if now.plays > before.plays or now.committed > before.committed else "idle"
