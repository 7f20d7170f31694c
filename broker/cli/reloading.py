"""Puts edited rules and tools in force while a broker serves, in the steps that several workers can take together."""

from __future__ import annotations

import asyncio
import logging
import signal
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from broker.cli import explains_itself
from broker.config.kept import Readings, kept

if TYPE_CHECKING:
    from broker.app import Broker

log = logging.getLogger("broker")

_POLL_SECONDS = 0.3
_WATCHED = "the watched files"


class StepResult(NamedTuple):
    value: Any = None
    fault: str | None = None


def log_not_reloaded(cause: str) -> None:
    log.error("Not reloaded, and the last good policy stays in force. %s", cause)


def on_hangup(reload: Callable[[], None]) -> None:
    if hasattr(signal, "SIGHUP"):
        asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, reload)


class Reloader:
    """`read` takes the files from the disk once. `check` and `apply` work on those readings, and never on the disk."""

    def __init__(self, broker: Broker) -> None:
        # The supervisor imports this module, and has no use for the policy's models.
        from broker.config.policy import source_of_rules

        self._broker = broker
        self._rules = source_of_rules(broker.policies)
        self._at_start = kept("the files at the start", partial(_contents, broker.policies))
        self._last_tried = kept(_WATCHED, lambda: self._at_start)

    def reload(self) -> None:
        """Takes every step, for a process that serves alone."""
        result = self.take("read")
        if result.fault is None:
            result = self.take("apply", result.value)
        if result.fault is None:
            log.info("%s", result.value)
        else:
            log_not_reloaded(result.fault)

    def take(self, step: str, readings: Readings | None = None) -> StepResult:
        try:
            if readings is None:
                return StepResult(self._read())
            self._last_tried = readings[_WATCHED]
            policy = self._broker.policy_from(readings[self._rules])
            if step == "check":
                self._broker.check(policy)
                return StepResult()
            self._broker.bind(policy)
            return StepResult(f"Reloaded the policy (rules: {len(policy.rules)}, named tools: {len(policy.tools)}).")
        except Exception as error:
            return StepResult(fault=str(error) if explains_itself(error) else traceback.format_exc())

    async def watch(self, reload: Callable[[], None]) -> None:
        """Polls the files' contents, since swapped symbolic links and shared folders raise no file events."""
        seen = self._last_tried
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            before = seen
            seen = await asyncio.to_thread(_contents, self._broker.policies)
            # The files must read the same twice, since a half-written rule can allow more than the whole one.
            if seen == before and seen != self._last_tried:
                self._last_tried = seen
                reload()

    def _read(self) -> Readings:
        from broker.config.policy import rule_files

        folder = self._broker.policies
        now = _contents(folder)
        for path in (folder / name for name in ("broker.yaml", "broker.yml")):
            if now.get(path) != self._at_start.get(path):
                log.warning("%s has changed, and settings are not reloaded: restart the broker to apply it.", path)
        return {self._rules: rule_files(folder), _WATCHED: now}


def _contents(folder: Path) -> dict[Path, bytes]:
    contents = {}
    for path in (*folder.glob("*.[yY]*[lL]"), *folder.glob("tools/**/*.[yY]*[lL]")):
        # An editor may be replacing the file at this moment.
        with suppress(OSError):
            contents[path] = path.read_bytes()
    return contents
