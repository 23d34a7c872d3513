"""The stored fixes and their files, as the jobs on datasets read them."""

from collections.abc import Iterator, Sequence
from functools import partial

from upfix.dataset.records import Contents
from upfix.errors import InputError
from upfix.model import Fix, Progress, no_progress
from upfix.store.contents import get_content
from upfix.store.database import Store
from upfix.store.fixes import fixes_named, ids_having


def chosen_fixes(store: Store, ids: Sequence[str], progress: Progress = no_progress, task: str = "") -> Iterator[Fix]:
    """The fixes with these ids or aliases, or with none, all that have patches. An unknown id fails at once."""
    if unknown := [name for name in ids if not fixes_named(store, name)]:
        raise InputError(f"the store holds no fix named {', '.join(unknown)}")
    named = [fix.id for name in ids for fix in fixes_named(store, name)]
    names = dict.fromkeys(named or ids_having(store, "state", "patched"))
    for done, name in enumerate(names):
        progress(task, done, len(names))
        yield from fixes_named(store, name)


def contents_of(store: Store) -> Contents:
    return Contents(partial(get_content, store))
