"""Writes the JSON Schemas of the messages: `python -m whoplays_tools.schemas schemas`."""

import json
import sys
from pathlib import Path

import msgspec

from whoplays.messages import Assignment, Play, Reject, SessionSummary

MESSAGES = {"play": Play, "assignment": Assignment, "session": SessionSummary, "reject": Reject}


def schemas() -> dict[str, str]:
    """The text of each file."""
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {
        f"{name}.json": json.dumps(dialect | msgspec.json.schema(kind)["$defs"][kind.__name__], indent=2) + "\n"
        for name, kind in MESSAGES.items()
    }


if __name__ == "__main__":
    for file, text in schemas().items():
        Path(sys.argv[1], file).write_text(text)
