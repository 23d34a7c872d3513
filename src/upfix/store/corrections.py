"""Users' corrections to fixes, in the order in which they were made."""

import json

import msgspec

from upfix.model import Advisory, Patch, Relation, Role
from upfix.store.database import Store
from upfix.store.rows import decoded


class AddPatch(msgspec.Struct, frozen=True, tag="add"):
    patch: Patch
    relations: tuple[Relation, ...]


class DropPatch(msgspec.Struct, frozen=True, tag="drop"):
    commit: str


class SetRole(msgspec.Struct, frozen=True, tag="role"):
    commit: str
    role: Role


class SetRelation(msgspec.Struct, frozen=True, tag="relation"):
    relation: Relation


Correction = AddPatch | DropPatch | SetRole | SetRelation

# A fix takes the id of its CVE once that is known, and its former id becomes an alias.
_OF_ADVISORY = "fix IN (SELECT value FROM json_each(?))"


def put_correction(store: Store, fix_id: str, correction: Correction) -> None:
    store.sql.execute(
        "INSERT INTO corrections VALUES (NULL, ?, ?)", (fix_id, json.dumps(msgspec.to_builtins(correction)))
    )


def get_corrections(store: Store, advisory: Advisory) -> list[Correction]:
    rows = store.sql.execute(f"SELECT data FROM corrections WHERE {_OF_ADVISORY} ORDER BY number", _names(advisory))
    return decoded(f"[{','.join(data for (data,) in rows)}]", list[Correction])


def delete_corrections(store: Store, advisory: Advisory) -> None:
    store.sql.execute(f"DELETE FROM corrections WHERE {_OF_ADVISORY}", _names(advisory))


def _names(advisory: Advisory) -> tuple[str]:
    return (json.dumps([advisory.id, *advisory.aliases]),)
