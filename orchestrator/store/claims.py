"""Lets one process at a time draw a problem's chains, so that two sweeps at once pay for them once.

A process owns its claims through a file lock, which the system frees however the process ends.
"""

import sqlite3
from contextlib import suppress
from itertools import count
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

TABLE = "CREATE TABLE IF NOT EXISTS claims (pool TEXT PRIMARY KEY, owner INTEGER NOT NULL)"


class Claims:
    def __init__(self, store: Path) -> None:
        self._store = store.resolve()
        self._owner: int | None = None
        self._lock: BaseFileLock | None = None

    def take(self, connection: sqlite3.Connection, pool: str) -> bool:
        """False while another living process has the pool."""
        if self._owner is None:
            self._owner, self._lock = next((n, lock) for n in count() if (lock := self._inherit(connection, n)))
        holder = connection.execute("SELECT owner FROM claims WHERE pool = ?", [pool]).fetchone()
        if holder and holder[0] == self._owner:
            return True
        if holder:
            if not (lock := self._inherit(connection, holder[0])):
                return False
            lock.release()
        return bool(connection.execute("INSERT OR IGNORE INTO claims VALUES (?, ?)", [pool, self._owner]).rowcount)

    def release(self, connection: sqlite3.Connection, pool: str) -> None:
        connection.execute("DELETE FROM claims WHERE pool = ? AND owner = ?", [pool, self._owner])

    def close(self) -> None:
        if self._lock:
            self._lock.release()

    def _inherit(self, connection: sqlite3.Connection, owner: int) -> BaseFileLock | None:
        """The lock of an owner that is gone, whose claims are dropped. None if it lives."""
        lock = FileLock(f"{self._store}-lock{owner}", thread_local=False)
        with suppress(Timeout):
            lock.acquire(blocking=False)
            with connection:
                connection.execute("DELETE FROM claims WHERE owner = ?", [owner])
            return lock
        return None
