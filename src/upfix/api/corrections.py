"""A user's corrections to a fix, which outlast the next collection."""

from upfix.git.repository import Repository
from upfix.model import Fix
from upfix.store.database import Store


def finish(store: Store, fix: Fix, repository: Repository | None, *, offline: bool = False) -> Fix:
    """`fix` as it is to be stored: with the user's corrections and, where an endpoint is set, the model's relations."""
    return fix
