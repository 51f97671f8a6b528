"""`--every`: a round at each interval, or sooner when a worker asks.

Each round has a process of its own, so that all its memory is returned and not even a crash ends the schedule.
"""

import multiprocessing
import os
import signal
import sys
import time
from contextlib import suppress
from datetime import UTC, datetime

from whoplays.errors import WhoplaysError
from whoplays.models import ModelFolder
from whoplays_tools.training.job import Job, tell

POLL_SECONDS, FIRST_PLAYS_SECONDS = 1.0, 15.0
_FAILED, _NO_PLAYS = 1, 3


def repeat(job: Job, every: float) -> None:
    """Until SIGTERM or Ctrl-C. A round may be cut short anywhere, since each of its writes is atomic."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    models = ModelFolder(job.model)
    try:
        while True:
            began = time.monotonic()
            tell(f"Starting a round at {datetime.now(UTC):%Y-%m-%d %H:%M:%S} UTC.")
            status = _in_own_process(job)
            if status < 0:
                tell(f"The round was killed by {signal.Signals(-status).name}. It may have run out of memory.")
            rested = time.monotonic() + {_NO_PLAYS: FIRST_PLAYS_SECONDS}.get(status, job.min_gap)
            _wait(models, min(began + every, rested) if status else began + every, rested)
    except KeyboardInterrupt:
        tell("Stopped.")


def _wait(models: ModelFolder, due: float, rested: float) -> None:
    while True:
        time.sleep(POLL_SECONDS)
        if time.monotonic() >= due:
            return
        with suppress(WhoplaysError, OSError):  # the next round reports a folder that cannot be reached
            if time.monotonic() >= rested and (reason := models.retrain_requested()):
                return tell(f"A worker asks for a retrain: {reason}")


def _in_own_process(job: Job) -> int:
    process = multiprocessing.get_context("spawn").Process(target=_round, args=(job,))
    process.start()
    assert process.pid
    try:
        process.join()
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGTERM)  # the round's own helper processes
        process.terminate()
        process.join()
    return process.exitcode or 0


def _round(job: Job) -> None:
    os.setpgid(0, 0)
    from whoplays_tools.training.round import NoPlays, run_round

    try:
        try:
            run_round(job)
        finally:  # a request made during the round was about the snapshot before it
            ModelFolder(job.model).request_retrain(None)
    except NoPlays:
        tell("There are no plays yet. Waiting for some.")
        sys.exit(_NO_PLAYS)
    except (WhoplaysError, OSError) as error:
        tell(f"The round failed, and the current snapshot stays. {error}")
        sys.exit(_FAILED)
