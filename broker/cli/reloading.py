"""Puts edited rules and tools in force while the broker serves."""

import asyncio
import logging
import signal
from contextlib import suppress
from pathlib import Path

from broker.app import Broker
from broker.config.files import PolicyError

log = logging.getLogger("broker")

_POLL_SECONDS = 0.3


class Reloader:
    def __init__(self, broker: Broker) -> None:
        self._broker = broker
        self._at_start = _contents(broker.policies)

    def on_hangup(self) -> None:
        if hasattr(signal, "SIGHUP"):
            asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, self.reload)

    async def watch(self) -> None:
        """Reads the files themselves, since links that are swapped and folders that are shared give no events."""
        loaded = seen = self._at_start
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            before, seen = seen, await asyncio.to_thread(_contents, self._broker.policies)
            # Only once they have stood still: half of a rule can allow more than the whole.
            if seen == before != loaded:
                loaded = seen
                self.reload()

    def reload(self) -> None:
        broker = self._broker
        try:
            broker.reload()
        except Exception as error:
            plain = isinstance(error, PolicyError)
            log.error("Not reloaded, and the last good policy stays in force. %s", error, exc_info=not plain)
        else:
            log.info(
                "Reloaded the policy (rules: %d, named tools: %d).", len(broker.policy.rules), len(broker.policy.tools)
            )
        now = _contents(broker.policies)
        for path in (broker.policies / name for name in ("broker.yaml", "broker.yml")):
            if now.get(path) != self._at_start.get(path):
                log.warning("%s has changed, and settings are not reloaded: restart the broker to apply it.", path)


def _contents(folder: Path) -> dict[Path, bytes]:
    contents = {}
    for path in (*folder.glob("*.[yY]*[lL]"), *folder.glob("tools/**/*.[yY]*[lL]")):
        # An editor may be replacing it.
        with suppress(OSError):
            contents[path] = path.read_bytes()
    return contents
