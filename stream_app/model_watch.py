"""Follows the model folder from a thread of its own, so that loading a snapshot never holds up a play."""

import logging
import threading
import time
from collections.abc import Callable
from datetime import datetime

import numpy as np

from stream_app import metrics
from stream_app.drift import DriftWatch
from stream_app.progress import Rules
from whoplays.compiled import Array
from whoplays.engine import Engine
from whoplays.errors import WhoplaysError
from whoplays.models import ModelFolder
from whoplays.plays import Plays
from whoplays.settings import EngineSettings
from whoplays.snapshot import Snapshot
from whoplays.texts import Texts

log = logging.getLogger(__name__)
_POLL_SECONDS, _RETRY_SECONDS = 1, 30


class ModelWatch:
    def __init__(self, url: str, settings: EngineSettings) -> None:
        self._models, self._settings, self.drift = ModelFolder(url), settings, DriftWatch()
        self._failed_at: dict[str, float] = {}
        self._erased = self._models.erased()
        self._current = self._prepare(self._first_snapshot(), self._models.withdrawn_version(), settings)
        self._former = self._current
        metrics.SNAPSHOT_AGE.set_function(lambda: snapshot_age(self._current[1].snapshot))
        for work in (self._refresh, self._report_drift):
            threading.Thread(target=self._repeat, args=(work,), name=work.__name__, daemon=True).start()

    @property
    def rules(self) -> Rules:
        """Those by which new plays are answered."""
        return self._current[0]

    def erased_at(self, accounts: Texts) -> Array:
        """When each account was erased, in epoch milliseconds, or -1."""
        return self._erased.at(accounts)

    def engine(self, rules: Rules) -> Engine:
        """The engine for the current rules, or for earlier ones under which answers were promised."""
        for known, engine in (self._current, self._former):
            if known == rules:
                return engine
        try:
            self._former = self._prepare(self._models.load(rules.snapshot), rules.withdrawn, rules.settings)
        except WhoplaysError as error:
            log.warning("Answers that are repeated after the crash may differ from the first: %s", error)
            self._former = (rules, self._current[1])
        return self._former[1]

    def warm_up(self) -> None:
        """Load or compile the kernels before the first play has to wait for them."""
        one, none = Texts.of(["-"]), Texts.of([""])
        step = self._current[1].step(Plays.of(none, one, one, np.zeros(1), none), none, none)
        step.assignments.to_json()

    def _prepare(self, snapshot: Snapshot, withdrawn: int, settings: EngineSettings) -> tuple[Rules, Engine]:
        engine = Engine(snapshot, settings, withdrawn=self._models.withdrawn(withdrawn))
        return Rules(snapshot.version, withdrawn, settings), engine

    def _first_snapshot(self) -> Snapshot:
        """The current one, or if that is damaged, the newest before it that is not."""
        try:
            return self._models.load()
        except WhoplaysError as error:
            index = self._models.index.read().content
            for version in [entry.version for entry in reversed(index.kept[: index.place]) if not entry.rolled_back]:
                if snapshot := self._try_to_load(version):
                    log.error("Using the earlier snapshot %s. %s", version, error)
                    return snapshot
            raise

    def _try_to_load(self, version: str) -> Snapshot | None:
        if time.monotonic() - self._failed_at.get(version, -np.inf) < _RETRY_SECONDS:
            return None
        try:
            return self._models.load(version)
        except (WhoplaysError, OSError) as error:
            self._failed_at[version] = time.monotonic()
            metrics.MODEL_FAILURES.inc()
            log.error("Passing over snapshot %s: %s", version, error)
            return None

    def _refresh(self) -> None:
        self._erased = self._models.erased()
        rules, snapshot = self.rules, self._current[1].snapshot
        if (version := self._models.current()) and version != snapshot.version:
            snapshot = self._try_to_load(version) or snapshot
        withdrawn = self._models.withdrawn_version()
        if (snapshot.version, withdrawn) != (rules.snapshot, rules.withdrawn):
            self._former, self._current = self._current, self._prepare(snapshot, withdrawn, self._settings)
            log.info("Took up the model", extra={"snapshot": snapshot.version, "withdrawn": withdrawn})

    def _report_drift(self) -> None:
        if drift := self.drift.check():
            log.warning("Asking for a retrain: %s", drift)
            metrics.DRIFTS.inc()
            self._models.request_retrain(drift)

    @staticmethod
    def _repeat(work: Callable[[], None]) -> None:
        while True:
            time.sleep(_POLL_SECONDS)
            try:
                work()
            except Exception as error:  # whatever has happened to the folder, the snapshot in hand still serves
                metrics.MODEL_FAILURES.inc()
                log.error("Cannot use the model folder: %r", error)


def snapshot_age(snapshot: Snapshot) -> float:
    """In seconds."""
    return time.time() - datetime.fromisoformat(snapshot.manifest["created"]).timestamp()
