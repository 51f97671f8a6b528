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


class _Repeats(logging.Filter):
    """Lets each warning through once in ten seconds. A client that retries would log hundreds a second."""

    def __init__(self) -> None:
        super().__init__()
        self._period, self._seen = 0.0, set[str]()

    def filter(self, record: logging.LogRecord) -> bool:
        if record.created // 10 != self._period:
            self._period, self._seen = record.created // 10, set()
        new = record.getMessage() not in self._seen
        self._seen.add(record.getMessage())
        return new or record.levelno < logging.WARNING


def start_logging(form: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(form == "json" or (form == "auto" and not sys.stderr.isatty())))
    handler.addFilter(_Repeats())
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.captureWarnings(True)
    logging.getLogger("stream_app").setLevel(logging.INFO)
    logging.getLogger("stream_app.internals").setLevel(logging.WARNING)  # Faust's services log under their subclasses
    logging.getLogger("aiokafka.consumer.group_coordinator").addFilter(lambda record: "rebalancing" not in record.msg)
    logging.getLogger("kafka").propagate = False  # `connected` words its failures
