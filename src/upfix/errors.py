"""Failures that a user can act on. The command prints one as a single line and exits with status 2."""

import re
from pathlib import Path

_FOLDERS = re.compile(r"(?<![^\s'\"(])/(?:[^/:'\"\n]+/)+")


class UpfixError(Exception):
    """Work that could not be done. The message names the cause."""


class InputError(UpfixError):
    """An argument, file or record is wrong."""


class GitError(UpfixError):
    """A repository cannot be read or fetched, or lacks an object.

    The message is for the user, and starts with the path of the `clone`. `reason` is for reports and packs, which
    others read. It has no path, nor the folders of any file that git names in what `git_says`.
    """

    def __init__(self, reason: str, clone: Path | None = None, *, git_says: str = "") -> None:
        super().__init__(": ".join(str(part) for part in (clone, reason, git_says) if part))
        self.clone = clone
        self.reason = f"{reason}: {_FOLDERS.sub('', git_says)}" if git_says else reason


class MissingContentError(GitError):
    """A clone lacks the content of a file, and cannot fetch it."""


class StoreError(UpfixError):
    """The store cannot be opened or written."""


class MissingExtraError(UpfixError):
    """A feature needs an optional set of packages."""

    def __init__(self, extra: str) -> None:
        super().__init__(f"this needs the '{extra}' extra: in upfix's source folder, run pip install '.[{extra}]'")
