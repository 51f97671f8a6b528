"""Figures by protocol, method, metric and seed, and their means and intervals."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy import stats

from whoplays.files.tables import write_table

Scores = dict[str, float]  # NaN where there was nothing to score
Tell = Callable[[str], None]  # a line of progress
KEY = {"protocol": pl.String, "method": pl.String, "metric": pl.String}


def mean(values: Any) -> float:
    return float(np.mean(np.asarray(values))) if len(values) else math.nan


def swept(method: str, **values: float) -> str:
    """The name of a method at one point of a sweep, such as `paper:walks=20`."""
    return ":".join([method, *(f"{name}={value:.4g}" for name, value in values.items())])


class Figure(NamedTuple):
    mean: float
    margin: float  # half of the 95% t-interval over the seeds; NaN for one seed

    @classmethod
    def of(cls, values: list[float]) -> Figure:
        margin = stats.sem(values) * stats.t.ppf(0.975, len(values) - 1) if len(values) > 1 else math.nan
        return cls(mean(values), float(margin))


@dataclass
class Results:
    values: dict[tuple[str, str, str], dict[int, float]] = field(default_factory=dict)

    def add(self, protocol: str, method: str, seed: int, scores: Scores) -> None:
        for metric, value in scores.items():
            if math.isfinite(value):
                self.values.setdefault((protocol, method, metric), {})[seed] = float(value)

    def get(self, protocol: str, method: str, metric: str) -> Figure | None:
        values = self.values.get((protocol, method, metric))
        return Figure.of(list(values.values())) if values else None

    def lead(self, protocol: str, method: str, rival: str, metric: str) -> Figure | None:
        """The method's figure less the rival's, seed by seed."""
        ours, theirs = (self.values.get((protocol, name, metric), {}) for name in (method, rival))
        return Figure.of([ours[seed] - theirs[seed] for seed in both]) if (both := ours.keys() & theirs) else None

    def methods(self, protocol: str, metric: str) -> list[str]:
        """Those that have the figure, but for sweeps."""
        return [name for where, name, what in self.values if (where, what) == (protocol, metric) and ":" not in name]

    def sweep(self, protocol: str, method: str, setting: str, metric: str) -> dict[str, Figure]:
        """The figure at each value of the setting."""
        prefix = f"{method}:{setting}="
        return {
            name.removeprefix(prefix): Figure.of(list(values.values()))
            for (where, name, what), values in self.values.items()
            if (where, what) == (protocol, metric) and name.startswith(prefix) and name.count(":") == 1
        }

    def write(self, folder: Path) -> None:
        """`results.csv` has the means, and `seeds.csv` what they are the means of."""
        rows = [(*key, seed, value) for key, values in self.values.items() for seed, value in values.items()]
        seeds = pl.DataFrame(rows, KEY | {"seed": pl.Int64, "value": pl.Float64}, orient="row")
        means = seeds.group_by(*KEY, maintain_order=True).agg(pl.mean("value"))
        for name, table in (("results.csv", means), ("seeds.csv", seeds)):
            write_table(table.with_columns(pl.col("value").round(4)), folder / name)
