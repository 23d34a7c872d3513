"""A store that cannot be written: a shared one, or one on a read-only mount.

A scan keeps what it indexes in the store and reads it back from there. So that it needs no second way of working, its
first write makes a private copy of the store, which serves the process until it ends.
"""

import atexit
import shutil
import sqlite3
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import Any

from upfix.errors import StoreError
from upfix.scratch import scratch_folder

_ONE_AT_A_TIME = Lock()
_COPIES: dict[Path, tuple[object, TemporaryDirectory[str]]] = {}
"""For each store, the state in which it was last copied, and the copy's folder."""


@cache
def private_home(home: Path) -> Path:
    """A folder that takes what a run would add to `home`. It is removed when the process ends."""
    stack = ExitStack()
    atexit.register(stack.close)
    return stack.enter_context(scratch_folder())


def private_clone(clone: Path, home: Path) -> Path:
    """A clone in `home` that can fetch, and borrows the objects of this read-only one."""
    private = home / "clones" / clone.name
    with _ONE_AT_A_TIME:
        if not private.exists():
            for file in (*clone.glob("*"), *clone.glob("refs/**/*")):
                if file.is_file():
                    (target := private / file.relative_to(clone)).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(file, target)
            for folder in ("refs", "objects/info", "objects/pack"):
                (private / folder).mkdir(parents=True, exist_ok=True)
            (private / "objects/info/alternates").write_bytes(bytes(clone / "objects") + b"\n")
    return private


class CopyOnWrite:
    """The part of `sqlite3.Connection` that the store uses. `connect` opens a file's URI."""

    def __init__(self, path: Path, connect: Callable[[str], sqlite3.Connection]) -> None:
        self._path = path.absolute()
        self._connect = connect
        self._connections = ExitStack()
        self._state = _state(self._path)
        self._is_unlocked = False
        log, index = (Path(f"{path}-{suffix}").exists() for suffix in ("wal", "shm"))
        if not path.exists() or (log and not index) or self._copied():
            self._sql = self._open_copy(self._copy_files)
        else:
            # With no log, SQLite could take no lock without making one, and reads only if told that nothing changes.
            self._is_unlocked = not log
            self._sql = self._open(f"{self._path.as_uri()}?{'mode=ro' if log else 'immutable=1'}")

    @property
    def in_transaction(self) -> bool:
        return self._sql.in_transaction

    def execute(self, statement: str, values: Any = (), /) -> sqlite3.Cursor:
        return self._run(lambda sql: sql.execute(statement, values))

    def executemany(self, statement: str, rows: Iterable[Any], /) -> sqlite3.Cursor:
        listed = list(rows)
        return self._run(lambda sql: sql.executemany(statement, listed))

    def executescript(self, script: str, /) -> sqlite3.Cursor:
        self._make_private()
        return self._sql.executescript(script)

    def commit(self) -> None:
        self._sql.commit()

    def rollback(self) -> None:
        self._sql.rollback()

    def close(self) -> None:
        self._connections.close()
        self._require_unchanged()

    def _make_private(self) -> None:
        """Go on in the copy. Queries that are under way end in the original."""
        if not self._is_private:
            was_in_transaction = self.in_transaction
            self._sql.rollback()
            self._sql = self._open_copy(self._back_up)
            if was_in_transaction:
                self._sql.execute("BEGIN IMMEDIATE")

    def _run(self, statement: Callable[[sqlite3.Connection], sqlite3.Cursor]) -> sqlite3.Cursor:
        try:
            return statement(self._sql)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_READONLY:
                raise
        self._make_private()
        return statement(self._sql)

    def _open(self, uri: str, *, private: bool = False) -> sqlite3.Connection:
        self._is_private = private
        return self._connections.enter_context(closing(self._connect(uri)))

    def _copied(self) -> bool:
        return self._path in _COPIES and _COPIES[self._path][0] == self._state

    def _open_copy(self, copy: Callable[[Path], None]) -> sqlite3.Connection:
        with _ONE_AT_A_TIME:
            if not self._copied():
                folder = TemporaryDirectory(dir=private_home(self._path.parent), ignore_cleanup_errors=True)
                copy(Path(folder.name, self._path.name))
                self._require_unchanged()
                if self._path in _COPIES:
                    self._connections.callback(_COPIES[self._path][1].cleanup)
                _COPIES[self._path] = self._state, folder
            self._is_unlocked = False
            return self._open(Path(_COPIES[self._path][1].name, self._path.name).as_uri(), private=True)

    def _back_up(self, target: Path) -> None:
        with closing(sqlite3.connect(target)) as copy:
            self._sql.backup(copy)
            copy.execute("PRAGMA journal_mode = WAL")

    def _copy_files(self, target: Path) -> None:
        """SQLite cannot read a log in place without its index."""
        for suffix in ("", "-wal"):
            if Path(f"{self._path}{suffix}").exists():
                shutil.copyfile(f"{self._path}{suffix}", f"{target}{suffix}")

    def _require_unchanged(self) -> None:
        if self._is_unlocked and _state(self._path)[0] != self._state[0]:
            raise StoreError(f"the read-only store {self._path} was changed while it was read: run the command again")


def _state(path: Path) -> list[tuple[int, int] | None]:
    """The size and time of the database and of its log."""
    found = (file.stat() if file.exists() else None for file in (path, Path(f"{path}-wal")))
    return [(status.st_size, status.st_mtime_ns) if status else None for status in found]
