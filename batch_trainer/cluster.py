"""A `Spread` that runs the work on accounts on a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any

from batch_trainer.spread import Spread, run_task
from whoplays.errors import WhoplaysError

CONNECT_SECONDS, WORKER_SECONDS = 10, 120


def require_dask() -> None:
    if find_spec("distributed") is None:
        raise WhoplaysError("--scheduler needs Dask. Run: pip install 'whoplays[dask]'")


@contextmanager
def on_cluster(address: str) -> Iterator[Spread]:
    require_dask()
    from distributed import Client

    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise WhoplaysError(f"Cannot reach a Dask scheduler at {address}: {error}. Check --scheduler.") from error
    with client:
        _check_workers(client, address)
        yield partial(_spread, client)


def _check_workers(client: Any, address: str) -> None:
    try:
        client.wait_for_workers(1, WORKER_SECONDS)
    except TimeoutError as error:
        raise WhoplaysError(f"The Dask cluster has no workers. Start some: dask worker {address}") from error
    ours = version("whoplays")
    for worker, theirs in client.run(version, "whoplays", on_error="return").items():
        if theirs != ours:
            raise WhoplaysError(f"Dask worker {worker} lacks whoplays {ours}. Install 'whoplays[dask]=={ours}' there.")


def _spread(
    client: Any, function: Callable[..., Any], tasks: Sequence[tuple[Any, ...]], shared: tuple[Any, ...]
) -> Iterator[Any]:
    from distributed import KilledWorker

    # As a task's result, what is shared reaches each worker once, and unlike scattered data outlives a lost worker.
    common = client.submit(_Sealed(shared).open, pure=False)
    futures = [client.submit(partial(run_task, function, task), common, pure=False) for task in tasks]
    try:
        for future in futures:
            yield future.result()
    except KilledWorker as error:
        raise WhoplaysError(f"A task killed several Dask workers. Give them more memory. {error}") from error


class _Sealed:
    """Dask looks inside the tuples that it is given, and would rebuild them."""

    def __init__(self, content: tuple[Any, ...]) -> None:
        self._content = content

    def open(self) -> tuple[Any, ...]:
        return self._content
