"""Finds out for certain whether a process that was running operations has died.

Each process holds a lock on a file of its own, and the system frees that lock when the process ends. A silent process
on another machine may only be stalled, so it is never taken for dead.
"""

import glob
import secrets
import tempfile
from pathlib import Path

from filelock import FileLock, Timeout

from broker.store.database import Database


class _LifelongLock(FileLock):
    def __del__(self, *_: object) -> None:
        """Unless it is released, this lock is held until the process ends, and its file stays."""


class Workers:
    def __init__(self, database: Database) -> None:
        self._stem = database.file or Path(tempfile.gettempdir()) / "tool-broker"
        self._is_local = database.file is not None
        self._lock: FileLock | None = None
        self.id = ""
        self.has_unended_work = False
        """An operation of this process may still have an effect, as through a thread that could not be stopped."""

    def _file(self, id: str) -> Path:
        return Path(f"{self._stem}-worker-{id}")

    def join(self) -> None:
        self.id = secrets.token_hex(8)
        self._lock = _LifelongLock(self._file(self.id), thread_local=False, mode=0o600)
        self._lock.acquire()
        self.has_unended_work = False

    def leave(self) -> None:
        """With work that has not ended, the lock is kept, so that others can tell when the process has."""
        if self._lock and not self.has_unended_work:
            self._lock.release()
            self.forget(self.id)

    def may_have_company(self) -> bool:
        """Whether another process may be serving from this database. On PostgreSQL it could be on any machine."""
        if not self._is_local:
            return True
        prefix = self._file("").name
        ids = (each.name.removeprefix(prefix) for each in self._stem.parent.glob(f"{glob.escape(prefix)}*"))
        return any(id != self.id and not self.is_dead(id) for id in ids)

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
