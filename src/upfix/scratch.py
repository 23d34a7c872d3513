"""Scratch folders. One that a killed run leaves behind is removed by the next run that needs one."""

import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from upfix.posix import locked_folder, require_posix

_PREFIX = "upfix-scratch-"
_SECONDS_TO_LOCK = 60


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """An empty folder of the user's own, which is removed on leaving the block."""
    require_posix("running commands in a scratch folder")
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError):
            _remove_if_abandoned(folder)
    with _new_folder() as folder:
        yield folder


@contextmanager
def _new_folder() -> Iterator[Path]:
    with (
        tempfile.TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True) as name,
        locked_folder(Path(name), follow_link=False),
    ):
        yield Path(name).resolve()


def _remove_if_abandoned(folder: Path) -> None:
    status = folder.lstat()
    # Its maker locks a folder before putting anything in it.
    just_made = not any(folder.iterdir()) and time.time() - status.st_mtime < _SECONDS_TO_LOCK
    if status.st_uid == os.getuid() and not just_made:
        # Unlike rmtree, a temporary folder also removes what is read-only.
        with locked_folder(folder, wait=False, follow_link=False), _new_folder() as waste:
            folder.rename(waste / folder.name)
