"""The SQLite file. All work on it happens in one thread, away from the event loop."""

import sqlite3
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, Protocol, TypeVar

from tenacity import retry, retry_if_exception, stop_after_delay, wait_random

from ..backends import StorageError
from . import claims
from .entries import DAMAGE, Entry, decode, encode

T = TypeVar("T")

FORMAT = 2  # which holds format 1's entries as they are; see `format1.py`
_APPLICATION = int.from_bytes(b"ROSS")
_PATIENCE = 120  # seconds to wait for another process's write
_TABLE = "CREATE TABLE replies (key TEXT NOT NULL, detail INTEGER NOT NULL, reply BLOB NOT NULL, UNIQUE (key, detail))"
_MARKS = "CREATE TABLE IF NOT EXISTS marks (backend TEXT PRIMARY KEY, first TEXT NOT NULL, last TEXT NOT NULL)"
_NOTE_MARK = "INSERT INTO marks VALUES (:backend, :mark, :mark) ON CONFLICT (backend) DO UPDATE SET last = :mark"
_FIND = (  # the two low bits of `detail` are a level, and the third a flag
    "SELECT rowid, CAST(reply AS BLOB) FROM replies "
    "WHERE key = :key AND detail & 3 >= :detail & 3 AND detail & 4 >= :detail & 4 ORDER BY rowid LIMIT 1"
)


class StoreClient(Protocol):
    """A store, here or on another machine."""

    def get(self, keys: Sequence[str], detail: int) -> Future[Entry | None]:
        """The entry of the first key that has one with enough detail. Of several, the oldest sound one."""

    def put(self, entries: Sequence[Entry]) -> Future[None]:
        """All or none. Nothing is ever replaced."""

    def claim(self, pool: str) -> Future[bool]:
        """Whether this process may draw the pool now. Others may not, until it is released."""

    def release(self, pool: str) -> Future[None]: ...


class Store:
    def __init__(self, path: str) -> None:
        self.path = Path(path).expanduser()
        self._thread = ThreadPoolExecutor(1, "store")
        self._connection: sqlite3.Connection | None = None
        self._claims = claims.Claims(self.path)
        try:
            self._submit(self._open).result()
        except StorageError:
            self.close()
            raise

    def get(self, keys: Sequence[str], detail: int) -> Future[Entry | None]:
        return self._submit(self._get, keys, detail)

    def put(self, entries: Sequence[Entry]) -> Future[None]:
        return self._submit(self._put, entries)

    def claim(self, pool: str) -> Future[bool]:
        return self._submit(self._claims.take, pool)

    def release(self, pool: str) -> Future[None]:
        return self._submit(self._claims.release, pool)

    def marks_seen(self, backend: str) -> Future[tuple[str | None, str | None]]:
        """The first and the last that were noted of it."""
        query = "SELECT first, last FROM marks WHERE backend = ?"
        return self._submit(lambda connection: connection.execute(query, [backend]).fetchone() or (None, None))

    def note_mark(self, backend: str, mark: str) -> Future[int]:
        return self._submit(
            lambda connection: connection.execute(_NOTE_MARK, {"backend": backend, "mark": mark}).rowcount
        )

    def close(self) -> None:
        """Waits for the writes already asked for."""
        self._thread.shutdown()
        if self._connection:
            self._connection.close()
        self._claims.close()

    def _submit(self, work: Callable[..., T], *arguments: Any) -> Future[T]:
        def guarded() -> T:
            try:
                if self._connection is None:
                    self.path.parent.mkdir(parents=True, exist_ok=True)
                    self._connection = sqlite3.connect(self.path, _PATIENCE, check_same_thread=False)
                with self._connection:
                    return work(self._connection, *arguments)
            except (sqlite3.Error, OSError) as error:
                raise StorageError(f"cannot use the store {self.path}: {error}") from error

        try:
            return self._thread.submit(guarded)
        except RuntimeError as error:  # asked by a problem that is still winding down
            raise StorageError(f"the store {self.path} is closed") from error

    @retry(  # SQLite does not wait for its turn to change the journal mode
        retry=retry_if_exception(lambda error: getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY),
        wait=wait_random(0.01, 0.1),
        stop=stop_after_delay(_PATIENCE),
        reraise=True,
    )
    def _open(self, connection: sqlite3.Connection) -> None:
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            if not connection.execute("SELECT 1 FROM sqlite_master").fetchone():
                connection.execute(_TABLE)
                connection.execute(f"PRAGMA application_id = {_APPLICATION}")
            if connection.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION:
                raise StorageError(f"{self.path} is another program's database; choose another store")
            if (found := connection.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
                raise StorageError(f"the store {self.path} has format {found}, and this version reads up to {FORMAT}")
            if found < FORMAT:
                connection.execute(f"PRAGMA user_version = {FORMAT}")
            connection.execute(_MARKS)
            connection.execute(claims.TABLE)
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA synchronous = NORMAL")

    def _get(self, connection: sqlite3.Connection, keys: Sequence[str], detail: int) -> Entry | None:
        for key in keys:
            while row := connection.execute(_FIND, {"key": key, "detail": int(detail)}).fetchone():
                try:
                    return Entry(key, decode(row[1]))
                except DAMAGE:
                    connection.execute("DELETE FROM replies WHERE rowid = ?", [row[0]])
        return None

    def _put(self, connection: sqlite3.Connection, entries: Sequence[Entry]) -> None:
        rows = [(entry.key, int(entry.detail), encode(entry.reply)) for entry in entries]
        connection.executemany("INSERT OR IGNORE INTO replies VALUES (?, ?, ?)", rows)
