"""Tells who is listening on a shared streaming account. docs/python.md shows how to use these names."""

from typing import TYPE_CHECKING

from whoplays.errors import WhoplaysError
from whoplays.lazy import on_first_use
from whoplays.settings import EngineSettings

__all__ = ["Assigner", "EngineSettings", "ModelFolder", "Snapshot", "WhoplaysError", "accounts_table", "people_table"]

if TYPE_CHECKING:
    from whoplays.assigner import Assigner
    from whoplays.models import ModelFolder
    from whoplays.reports import accounts_table, people_table
    from whoplays.snapshot import Snapshot
else:
    __getattr__ = on_first_use(
        {
            "Assigner": "whoplays.assigner",
            "ModelFolder": "whoplays.models",
            "Snapshot": "whoplays.snapshot",
            "accounts_table": "whoplays.reports",
            "people_table": "whoplays.reports",
        }
    )
