"""What a file cannot say about itself."""

import io
import zoneinfo
from dataclasses import dataclass
from typing import Literal

from whoplays.errors import WhoplaysError
from whoplays.fields import FIELDS_HELP, parse_fields
from whoplays.settings import Settings, setting

CATALOG_FIELDS = ("item_id", "title", "vector")
MS_PER_UNIT = {"s": 1000, "ms": 1, "us": 1e-3, "ns": 1e-6, "excel": 86_400_000}


@dataclass(frozen=True)
class ReadSettings(Settings):
    """How files are read. Each of these is needed only where an error asks for it, but for `timezone`."""

    fields: str | None = setting(None, FIELDS_HELP)
    catalog_fields: str | None = setting(None, "The catalog's names for item_id, title and vector, as in --fields.")
    date_order: Literal["auto", "dmy", "mdy", "ymd"] = setting(
        "auto", "How to read a date such as 01/02/03. auto: the only way that fits the whole file."
    )
    time_format: str | None = setting(
        None, "The unit of times that are numbers (s, ms, us, ns, excel), or a pattern such as %Y%m%d%H%M."
    )
    timezone: str = setting("UTC", "The zone of times that name none, such as Europe/Paris.")
    encoding: str = setting("utf-8", "The encoding of text files, such as cp1252 or utf-16.")

    def __post_init__(self) -> None:
        super().__post_init__()
        parse_fields(self.fields)
        parse_fields(self.catalog_fields, CATALOG_FIELDS)
        if self.time_format and self.time_format not in MS_PER_UNIT and "%" not in self.time_format:
            raise WhoplaysError(
                f"--time-format is {self.time_format!r}; give one of {', '.join(MS_PER_UNIT)}, "
                "or a pattern such as %Y%m%d%H%M."
            )
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding)
        except LookupError:
            raise WhoplaysError(f"--encoding is {self.encoding!r}; give one such as utf-8 or cp1252.") from None
        if self.timezone != "UTC" and self.timezone not in zoneinfo.available_timezones():
            raise WhoplaysError(f"--timezone is {self.timezone!r}; give a name such as Europe/Paris.")
