"""What only POSIX systems have. Commands that just read must start without it, so it is imported when it is used."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from upfix.errors import UpfixError


def require_posix(action: str) -> None:
    try:
        import fcntl  # noqa: F401
    except ImportError:
        raise UpfixError(f"{action} needs Linux, macOS or another POSIX system: on Windows, use WSL") from None


@contextmanager
def locked_folder(folder: Path, *, wait: bool = True, follow_link: bool = True) -> Iterator[int]:
    """Yields the descriptor that holds the lock. Without `wait`, raises `OSError` where another process has it."""
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | (0 if follow_link else os.O_NOFOLLOW))
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield descriptor
    finally:
        os.close(descriptor)
