"""Finds out for certain whether a process that was running operations has died.

Each process holds a lock on a file of its own, and the system frees that lock when the process ends. A silent process
on another machine may only be stalled, so it is never taken for dead.
"""

import secrets
import tempfile
from pathlib import Path

from filelock import FileLock, Timeout

from broker.store.database import Database


class Workers:
    def __init__(self, database: Database) -> None:
        self._stem = database.file or Path(tempfile.gettempdir()) / "tool-broker"
        self._lock: FileLock | None = None
        self.id = ""

    def _file(self, id: str) -> Path:
        return Path(f"{self._stem}-worker-{id}")

    def join(self) -> None:
        self.id = secrets.token_hex(8)
        self._lock = FileLock(self._file(self.id), thread_local=False, mode=0o600)
        self._lock.acquire()

    def leave(self) -> None:
        if self._lock:
            self._lock.release()
            self.forget(self.id)

    def is_dead(self, id: str) -> bool:
        if id == self.id or not self._file(id).exists():
            return False
        try:
            with FileLock(self._file(id), timeout=0, mode=0o600):
                return True
        except (Timeout, OSError):
            return False

    def forget(self, id: str) -> None:
        self._file(id).unlink(missing_ok=True)
