"""Files that take their names only when all of them are whole."""

import glob
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from upfix.errors import InputError


@contextmanager
def replacing(paths: Sequence[Path]) -> Iterator[list[BinaryIO]]:
    """A stream for each path. They replace the files if nothing fails. A pipe or a device is written as it is."""
    for path in paths:
        if path.is_dir():
            raise InputError(f"{path} is a folder: name a file to write")
        if path.parent.is_file():
            raise InputError(f"{path.parent} is a file: name a folder to write in")
    drafts = {path: _draft_of(path.resolve()) for path in paths if path.is_file() or not path.exists()}
    try:
        with ExitStack() as stack:
            yield [stack.enter_context(drafts.get(path, path).open("wb")) for path in paths]
        for path in filter(Path.exists, drafts):
            shutil.copymode(path, drafts[path])
        # A kill must not leave a new training set beside an old test set, which would share fixes.
        for path in list(drafts)[1:]:
            path.resolve().unlink(missing_ok=True)
        for path, draft in drafts.items():
            draft.replace(path.resolve())
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)


def not_ours(path: Path) -> InputError:
    """For a file in an output folder that stands where upfix would write."""
    return InputError(f"{path} exists, and upfix did not write it as it is: move it away, or name another folder")


def _draft_of(path: Path) -> Path:
    """This process's draft. Those that killed runs have left are removed."""
    from psutil import pid_exists

    path.parent.mkdir(parents=True, exist_ok=True)
    prefix = f".{path.name}.upfix-"
    for draft in path.parent.glob(f"{glob.escape(prefix)}*"):
        with suppress(OSError, ValueError):
            if not pid_exists(int(draft.name.removeprefix(prefix))):
                draft.unlink()
    return path.with_name(f"{prefix}{os.getpid()}")
