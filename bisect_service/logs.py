"""The service's log: one JSON object a line, on standard error."""

import json
import logging
import traceback
from datetime import UTC, datetime

_STANDARD = {*vars(logging.makeLogRecord({})), "message", "asctime"}


class JsonFormatter(logging.Formatter):
    """A record's `extra` values become fields."""

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **{name: value for name, value in vars(record).items() if name not in _STANDARD},
        }
        if record.exc_info and (error := record.exc_info[1]):
            # Not its message, which can quote a repro, a query's parameters or a request's headers.
            line |= {"error": type(error).__name__, "traceback": traceback.format_tb(error.__traceback__)}
        return json.dumps(line, default=str)


def log_as_json() -> None:
    """Our own records from INFO up, and libraries' from WARNING."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    for package in ("bisect_service", "workers"):
        logging.getLogger(package).setLevel(logging.INFO)
