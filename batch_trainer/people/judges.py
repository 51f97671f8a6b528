"""The learned decisions. benchmarks/fit_people.py fits them and writes judges.json."""

import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from whoplays.compiled import Array

FILE = Path(__file__).with_name("judges.json")


class Judge(NamedTuple):
    """Logistic regression on one small layer of rectified units. Each row of weights ends with its bias."""

    hidden: Array  # float32[units, features + 1]
    output: Array  # float32[units + 1]

    def log_odds(self, features: Array) -> Array:
        return np.maximum(features @ self.hidden[:, :-1].T + self.hidden[:, -1], 0) @ self.output[:-1] + self.output[-1]


class Judges(NamedTuple):
    same: Judge  # are two clusters the same person's?
    apart: Judge  # is a cluster a person whom no larger cluster stands for?
    guest: Judge  # was a session played by someone who is none of the people?
    shared: Judge  # has the account several people?
    right: Judge  # is a play that is labelled with a person truly theirs?


@cache
def fitted_judges() -> Judges:
    weights = json.loads(FILE.read_text())
    return Judges(*(Judge(*(np.array(layer, np.float32) for layer in weights[name])) for name in Judges._fields))
