"""A worker's log: one line for each event, as JSON or as text."""

import json
import logging
import sys
from datetime import UTC, datetime

_STANDARD = {*vars(logging.makeLogRecord({})), "message"}


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        fields = {name: value for name, value in vars(record).items() if name not in _STANDARD}
        if record.exc_info:
            fields["traceback"] = self.formatException(record.exc_info)
        if self._as_json:
            event = {"time": time, "level": record.levelname.lower(), "logger": record.name}
            return json.dumps(event | {"message": record.getMessage()} | fields, default=str)
        return " ".join([time, record.levelname, record.getMessage(), *(f"{k}={v}" for k, v in fields.items())])


def start_logging(form: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(form == "json" or (form == "auto" and not sys.stderr.isatty())))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.captureWarnings(True)
    logging.getLogger("stream_app").setLevel(logging.INFO)
    logging.getLogger("stream_app.internals").setLevel(logging.WARNING)  # Faust's services log under their subclasses
    logging.getLogger("aiokafka.consumer.group_coordinator").addFilter(lambda record: "rebalancing" not in record.msg)
    logging.getLogger("kafka").propagate = False  # `connected` words its failures
