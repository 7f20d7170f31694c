"""How a serving command writes its log."""

import logging
from datetime import UTC, datetime

import orjson

from broker.store.events import Event


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        at = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        line = {"time": at, "level": record.levelname, "logger": record.name, "message": record.getMessage()}
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return orjson.dumps(line | getattr(record, "fields", {})).decode()


def log_to_stderr(*, as_json: bool = False) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines() if as_json else logging.Formatter("%(levelname)s %(name)s: %(message)s"))
    logging.basicConfig(handlers=[handler], force=as_json)
    logging.getLogger("broker").setLevel(logging.INFO)


def log_decision(event: Event) -> None:
    what = event.route or event.tool or event.way
    times = f" ({event.occurrences} times)" if event.occurrences > 1 else ""
    logging.getLogger("broker.decisions").info("%s: %s%s", what, event.code, times, extra={"fields": event._asdict()})
