"""One line for each event, on standard error: a JSON object, or text for a terminal."""

import json
import logging
import traceback
from datetime import UTC, datetime
from typing import Any

from zenbat_app.http.config import LogFormat

_STANDARD = {*vars(logging.makeLogRecord({})), "message", "asctime", "taskName", "color_message"}


class LineFormatter(logging.Formatter):
    def __init__(self, log_format: LogFormat) -> None:
        super().__init__()
        self._as_json = log_format == "json"

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        fields = {name: value for name, value in vars(record).items() if name not in _STANDARD}
        if record.exc_info and (error := record.exc_info[1]):
            # An exception's own message may quote a prompt, so only its kind and its place are logged.
            frames = traceback.extract_tb(error.__traceback__)
            fields["exception"] = type(error).__name__
            fields["traceback"] = [f"{frame.filename}:{frame.lineno} in {frame.name}" for frame in frames[-20:]]
        level, message = record.levelname.lower(), record.getMessage()
        if self._as_json:
            head = {"time": time, "level": level, "logger": record.name, "pid": record.process, "message": message}
            return json.dumps(head | fields, default=str)
        pairs = [f"{name}={json.dumps(value, default=str)}" for name, value in fields.items()]
        return " ".join([time, level, json.dumps(message)[1:-1], *pairs])


def log_config(log_format: LogFormat) -> dict[str, Any]:
    """For `logging.config.dictConfig`, in the parent and in each worker."""
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"line": {"()": LineFormatter, "log_format": log_format}},
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "line"}},
        "root": {"handlers": ["stderr"], "level": "WARNING"},
        "loggers": {"zenbat": {"level": "INFO"}},
    }
