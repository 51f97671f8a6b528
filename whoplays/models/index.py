"""The list of a model folder's snapshots. Replacing it is what publishes one, or rolls back."""

import msgspec
from msgspec.structs import replace

from whoplays.errors import WhoplaysError


class Entry(msgspec.Struct, frozen=True):
    version: str
    inputs: str = ""  # a digest of the plays, catalog and settings that it was trained on
    erasures: int = 0  # it holds none of the accounts of the ledger's first so many entries
    rolled_back: bool = False


class Index(msgspec.Struct, frozen=True):
    current: str | None = None
    kept: tuple[Entry, ...] = ()  # in the order of publishing
    held_until: float = 0.0  # epoch seconds before which a scheduled trainer publishes nothing

    @property
    def versions(self) -> list[str]:
        return [entry.version for entry in self.kept]

    @property
    def place(self) -> int:
        """Of the current snapshot in `kept`; -1 if there is none."""
        return self.versions.index(self.current) if self.current else -1

    def publishing(self, entry: Entry, keep: int) -> Index:
        """The snapshot that was current always stays: a worker may be loading it, and it is the one to roll back to."""
        others = [version for version in reversed(self.versions) if version != self.current]
        staying = {self.current, *others[: keep - 2]}
        return Index(entry.version, (*(old for old in self.kept if old.version in staying), entry))

    def before_current(self) -> str:
        """The newest earlier snapshot that nobody has rolled back from."""
        for entry in reversed(self.kept[: self.place]):
            if not entry.rolled_back:
                return entry.version
        raise WhoplaysError("No snapshot from before the current one is kept. `whoplays rollback --list` shows them.")

    def rolling_back(self, version: str, held_until: float) -> Index:
        place = self.versions.index(version)
        kept = (
            replace(entry, rolled_back=at != place and (entry.rolled_back or place < at <= self.place))
            for at, entry in enumerate(self.kept)
        )
        return Index(version, tuple(kept), held_until)
