"""Runs the trainer's work on accounts, a range of accounts at a time."""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import Any

import joblib
import numpy as np
from threadpoolctl import threadpool_limits

from whoplays.compiled import Array

TASK_PLAYS = 50_000
FEWEST_TASKS = 24  # for less, starting processes costs more than it saves

# Calls `function(*task, *shared)` for each task, and gives the results in order.
Spread = Callable[[Callable[..., Any], Sequence[tuple[Any, ...]], tuple[Any, ...]], Iterable[Any]]


def ranges(starts: Array) -> list[tuple[int, int]]:
    """Ranges of rows with about TASK_PLAYS plays each. They depend on the data alone, never on the machine."""
    edges = np.searchsorted(starts, np.arange(TASK_PLAYS, starts[-1], TASK_PLAYS))
    return list(pairwise(np.unique([0, *edges, len(starts) - 1]).tolist()))


def run_task(function: Callable[..., Any], task: tuple[Any, ...], shared: tuple[Any, ...]) -> Any:
    """On one thread, so that sums are taken in the same order wherever the task runs."""
    with threadpool_limits(1):
        return function(*task, *shared)


def in_this_process(
    function: Callable[..., Any], tasks: Sequence[tuple[Any, ...]], shared: tuple[Any, ...]
) -> Iterable[Any]:
    return (run_task(function, task, shared) for task in tasks)


def on_processes(
    function: Callable[..., Any], tasks: Sequence[tuple[Any, ...]], shared: tuple[Any, ...]
) -> Iterable[Any]:
    if len(tasks) < FEWEST_TASKS:
        return in_this_process(function, tasks, shared)
    # Idle processes leave at once, since the stages that follow need the most memory.
    with joblib.parallel_config("loky", idle_worker_timeout=2):
        parallel = joblib.Parallel(n_jobs=-1, return_as="generator", batch_size=1, mmap_mode="c")
    return parallel(joblib.delayed(run_task)(function, task, shared) for task in tasks)
