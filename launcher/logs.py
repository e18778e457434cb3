"""Logs: plain on a terminal, and a JSON object a line anywhere else."""

import json
import logging
import sys
from datetime import UTC, datetime

log = logging.getLogger("launcher")


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        if record.exc_info:
            entry["traceback"] = self.formatException(record.exc_info)
        return json.dumps(entry, ensure_ascii=False)


def start_logging() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", datefmt="%H:%M:%S")
    logging.captureWarnings(True)
    if not sys.stderr.isatty():
        logging.root.handlers[0].setFormatter(JsonLines())
        sys.excepthook = lambda *error: log.critical("stopped by a bug", exc_info=error)
    for package in ("copytaster", "consumers", "launcher", "producers", "trainer"):
        logging.getLogger(package).setLevel(logging.INFO)
    logging.getLogger("kafka").setLevel(logging.CRITICAL + 1)  # it logs every retry; we report the outcome
