"""Failures that a user can act on. The command prints one as a single line and exits with status 2."""


class UpfixError(Exception):
    """Work that could not be done. The message names the cause."""


class InputError(UpfixError):
    """An argument, file or record is wrong."""


class GitError(UpfixError):
    """A repository cannot be read or lacks an object."""


class StoreError(UpfixError):
    """The store cannot be opened or written."""


class MissingExtraError(UpfixError):
    """A feature needs an optional set of packages."""

    def __init__(self, extra: str) -> None:
        super().__init__(f"this needs the '{extra}' extra: in upfix's source folder, run pip install '.[{extra}]'")
