"""The snapshot: everything that the trainer hands to the engine. It never changes once it is made."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from whoplays.compiled import Array
from whoplays.snapshot import folder as files
from whoplays.snapshot.folder import BadSnapshot
from whoplays.snapshot.parts import Accounts, Former, Items, Links, Names, Past, People, Tallies, Weights
from whoplays.texts import frozen

__all__ = ["BadSnapshot", "Snapshot"]

INDEX = "items.hnsw"


@dataclass(frozen=True, repr=False, eq=False)
class Snapshot:
    """`manifest` has the version, the time of training (`created`), its `settings` and its `summary`."""

    manifest: dict[str, Any]
    index: Array  # the bytes of an hnswlib index of item vectors, labelled by item row
    names: Names
    items: Items
    links: Links
    accounts: Accounts
    former: Former
    people: People
    tallies: Tallies
    past: Past
    weights: Weights

    def __post_init__(self) -> None:
        arrays = self.arrays()
        for part in fields(self)[2:]:
            object.__setattr__(self, part.name, _assemble(part.type, part.name, arrays))

    def __repr__(self) -> str:
        return f"<Snapshot {self.version}: {self.names.accounts.size:,} accounts, {self.names.items.size:,} items>"

    @property
    def version(self) -> str:
        return self.manifest["version"]

    @property
    def timeout(self) -> float:
        return self.manifest["settings"]["timeout"]

    @property
    def method(self) -> str:
        return self.manifest["settings"]["method"]

    def arrays(self) -> dict[str, Array]:
        return dict(pair for part in fields(self)[2:] for pair in _flatten(getattr(self, part.name), part.name))

    def save(self, folder: Path | str) -> None:
        files.write(Path(folder), self.manifest, self.arrays(), {INDEX: self.index})

    @classmethod
    def open(cls, folder: Path | str) -> Snapshot:
        """Check every file and map it into memory. Raises BadSnapshot."""
        manifest, arrays = files.read(Path(folder))
        return cls(manifest, arrays[INDEX], *(_assemble(part.type, part.name, arrays) for part in fields(cls)[2:]))


def _flatten(part: Any, name: str) -> Iterator[tuple[str, Array]]:
    if isinstance(part, tuple):
        for field, value in zip(type(part).__annotations__, part):
            yield from _flatten(value, f"{name}.{field}")
    else:
        yield name, part


def _assemble(kind: Any, name: str, arrays: Mapping[str, Array]) -> Any:
    if name in arrays:
        return frozen(arrays[name])
    return kind(*(_assemble(inner, f"{name}.{field}", arrays) for field, inner in kind.__annotations__.items()))
