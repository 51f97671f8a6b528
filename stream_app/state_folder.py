"""A worker's own place inside the --state folder."""

import itertools
import shutil
import time
from pathlib import Path

from filelock import FileLock, Timeout

_KEEP_SECONDS = 600


class StateFolder:
    """STATE/N/NAME, where N is the first number that no running worker has, so that workers may share STATE."""

    def __init__(self, state: str, name: str) -> None:
        for number in itertools.count():
            self.path = Path(state, str(number), name).resolve()
            self.path.mkdir(parents=True, exist_ok=True)
            self._lock = FileLock(self.path / "lock", blocking=False)
            try:
                self._lock.acquire()
                break
            except Timeout:
                continue
        self.member_file = self.path / "member"
        self._unused_since: dict[Path, float] = {}

    def discard(self, unused: list[Path]) -> None:
        """Delete the databases of partitions that have long been another worker's: erasure does not reach them."""
        now = time.monotonic()
        self._unused_since = {folder: self._unused_since.get(folder, now) for folder in unused}
        for folder, since in self._unused_since.items():
            if now - since > _KEEP_SECONDS:
                shutil.rmtree(folder)
