"""One line for each event, as text or JSON, with secrets taken out."""

import json
import logging
import os
import re
import sys
import threading
from collections.abc import Iterable
from datetime import UTC, datetime

from flowsift.settings.service import ServiceSettings

# A token of ours, and a password in either place that a URL can hold one.
_SHAPES = [r"fs_[\w-]{43}", r"(?<=://)[^\s/:@]*:[^\s/]+(?=@)", r"(?<=password=)[^\s&]+"]
_VARIABLES = (
    "MLFLOW_TRACKING_TOKEN",
    "MLFLOW_TRACKING_PASSWORD",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "PGPASSWORD",
)


class Formatter(logging.Formatter):
    def __init__(self, service: str, as_json: bool, secrets: Iterable[str]) -> None:
        super().__init__()
        self._service, self._as_json = service, as_json
        self._secrets = re.compile("|".join([*map(re.escape, filter(None, secrets)), *_SHAPES]))

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        message = self._secrets.sub("[secret]", record.getMessage())
        trace = self.formatException(record.exc_info) if record.exc_info else ""
        trace = self._secrets.sub("[secret]", trace)
        if self._as_json:
            line = {"time": time, "level": record.levelname.lower(), "service": self._service}
            line |= {"logger": record.name, "message": message}
            return json.dumps(line | ({"exception": trace} if trace else {}))
        # Messages quote what callers sent, which must not forge a line or drive the terminal.
        message = re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], message)
        return f"{time} {self._service} {record.levelname} {message}\n{trace}".rstrip()


def start_logging(service: str, settings: ServiceSettings) -> None:
    secrets = [os.environ.get(name, "") for name in _VARIABLES]
    secrets += [s.get_secret_value() for s in (settings.ops_token, settings.registry_secret) if s]
    handler = logging.StreamHandler()
    handler.setFormatter(Formatter(service, settings.log_format == "json", secrets))
    logging.basicConfig(handlers=[handler], force=True)
    logging.captureWarnings(True)
    log = logging.getLogger("flowsift")
    log.setLevel(settings.log_level.upper())
    sys.excepthook = lambda *error: log.critical("crashed", exc_info=error)
    threading.excepthook = lambda crash: log.error("a thread crashed", exc_info=crash.exc_value)
