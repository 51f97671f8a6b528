"""Typed settings. Each field is also a command-line option, so this module imports nothing heavy."""

import math
from dataclasses import dataclass, field, fields
from typing import Any, Literal, get_args, get_origin

from whoplays.errors import WhoplaysError


def setting(default: Any, help: str, least: float = -math.inf, most: float = math.inf) -> Any:
    """A field of a `Settings` class, with its help text and the range that it allows."""
    return field(default=default, metadata={"help": help, "least": least, "most": most})


@dataclass(frozen=True)
class Settings:
    """Checks each `setting` against its range or its choices."""

    def __post_init__(self) -> None:
        for spec in fields(self):
            value, name = getattr(self, spec.name), "--" + spec.name.replace("_", "-")
            if get_origin(spec.type) is Literal and value not in get_args(spec.type):
                raise WhoplaysError(f"{name} is {value!r}; it must be one of {', '.join(get_args(spec.type))}.")
            if isinstance(value, int | float) and not spec.metadata["least"] <= value <= spec.metadata["most"]:
                least, most = spec.metadata["least"], spec.metadata["most"]
                allowed = f"at least {least:g}" if most == math.inf else f"from {least:g} to {most:g}"
                raise WhoplaysError(f"{name} is {value:g}; it must be {allowed}.")


@dataclass(frozen=True)
class EngineSettings(Settings):
    """How plays are answered. The session timeout and the method are the snapshot's."""

    split: Literal["auto", "timeout", "distance", "handover"] = setting(
        "auto", "What ends a session besides the timeout. auto: a handover, or nothing for a paper model."
    )
    cutoff: float | None = setting(None, "With --split distance: the distance between topics that splits.", 0)
    recommendations: int = setting(20, "Items in a list; 0 turns lists off.", 0, 200)
    recommend_every: int = setting(5, "A new list comes with every this-many-th play of a session.", 1)
    only_new: bool = setting(False, "Recommend only items that the person has not played.")
    rho: int = setting(0, "Paper models: fix a session's person after this many plays; 0 never does.", 0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.split == "distance") != (self.cutoff is not None):
            raise WhoplaysError("--split distance and --cutoff go together; `evaluate splitting` suggests a cutoff.")
