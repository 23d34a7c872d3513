"""What upfix keeps of a port that has stopped."""

import re
import secrets
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from upfix.errors import InputError
from upfix.finish.memory import Resolution, decode, encode, write_private
from upfix.results import FileEdit, net_edits
from upfix.worktree import files, stop_file

_FOLDER = "ports-1"
_OUTDATED = ".outdated"
_MOST_OUTDATED = 8
"""A copy of the tree that was made at a stop still names that stop's state, so the last few are kept."""
_TEXT = "upfix port {}\nA port is under way in this folder. Run upfix fix with --continue, --skip or --abort.\n"


@dataclass(frozen=True, slots=True)
class Pause:
    """What a stop wrote to the tree."""

    commit: str
    root: str
    folder: str
    """The copy's; empty for the tree's top."""
    ids: tuple[str, ...]
    earlier: tuple[FileEdit, ...]
    attempt: tuple[FileEdit, ...]
    """From where `earlier` leaves the files. It lists, unchanged, the others whose edits would belong to the patch."""
    new_folders: tuple[str, ...] = ()
    head: str = ""
    """The commit that was checked out, if the port is to make commits."""

    @property
    def written(self) -> tuple[FileEdit, ...]:
        return net_edits([*self.earlier, *self.attempt])


@dataclass(frozen=True, slots=True)
class State:
    options: dict[str, Any]
    resolutions: tuple[Resolution, ...] = ()
    skipped: tuple[tuple[str, str], ...] = ()
    """Each fix's id and root."""
    pause: Pause | None = None
    """None while the files are as they were before the port."""


class StateFile:
    """Each state is saved under a new name, and counts only once the tree's stop file names it."""

    def __init__(self, tree: Path, home: Path) -> None:
        self._tree, self._folder = tree, home / _FOLDER
        self._names = {self._current()}

    def load(self) -> State:
        if not stop_file.is_under_way(self._tree):
            raise InputError(f"no port is under way in {self._tree}")
        try:
            file = self._folder / self._current()
            return decode((file if file.exists() else file.with_suffix(_OUTDATED)).read_bytes(), State)
        except (OSError, ValueError) as error:
            raise InputError(
                f"{self._tree / stop_file.NAME} is from a port that this store does not know: set UPFIX_HOME as it was,"
                " or delete that file and remove any conflict markers"
            ) from error

    def change_to(self, state: State | None) -> FileEdit:
        """The edit of the stop file that makes `state` the current one. None ends the port."""
        name = secrets.token_hex(16)
        if state:
            self._names.add(name)
            write_private(self._folder / name, encode(state))
        text = _TEXT.format(name).encode() if state else None
        return FileEdit(stop_file.NAME, files.read(self._tree, stop_file.NAME), text)

    def remove_outdated(self) -> None:
        for name in self._names - {self._current(), ""}:
            with suppress(FileNotFoundError):  # another run may have been first
                (self._folder / name).replace(self._folder / f"{name}{_OUTDATED}")
                outdated = sorted(self._folder.glob(f"*{_OUTDATED}"), key=lambda file: file.stat().st_ctime_ns)
                for file in outdated[:-_MOST_OUTDATED]:
                    file.unlink()

    def _current(self) -> str:
        found = re.match(rb"upfix port ([0-9a-f]{32})\s", files.read(self._tree, stop_file.NAME) or b"")
        return found[1].decode() if found else ""
