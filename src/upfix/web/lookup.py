"""The fix that an address names, for the pages and the JSON API alike."""

from fastapi import HTTPException

from upfix.advisories.record import spelled
from upfix.api.search import command_to_collect
from upfix.model import Fix
from upfix.store.database import Store, open_store
from upfix.store.fixes import fixes_named, search_fixes
from upfix.web.edits import Edit
from upfix.web.state import Site

_MOST_NEAR = 10


class UnknownFixError(HTTPException):
    """`near` are the fixes that the name may have meant."""

    def __init__(self, store: Store, name: str, covered: list[Fix]) -> None:
        several = f"{name} covers several fixes: {', '.join(fix.id for fix in covered)}"
        super().__init__(404, several if covered else f"{name} is not in the store")
        self.near = covered or search_fixes(store, name, limit=_MOST_NEAR).fixes
        self.command = command_to_collect(store, name)


def stored_fix(store: Store, name: str) -> Fix:
    """Unlike `upfix show`, this never turns to a clone for a name that the store lacks."""
    if len(fixes := fixes_named(store, name := spelled(name))) != 1:
        raise UnknownFixError(store, name, fixes)
    return fixes[0]


def edit_fix(site: Site, name: str, edit: Edit) -> str:
    """Returns the fix's id."""
    with open_store(site.home) as store:
        name = stored_fix(store, name).id
    edit.make(name, site.home)
    return name
