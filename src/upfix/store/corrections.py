"""Users' corrections to fixes, in the order in which they were made, and those fixes as they were collected."""

import json

import msgspec

from upfix.model import Advisory, Fix, Patch, Relation, Role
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


def kind_of(correction: Correction) -> str:
    """`add`, `drop`, `role` or `relation`."""
    return str(correction.__struct_config__.tag)


def commits_of(correction: Correction) -> tuple[str, ...]:
    match correction:
        case AddPatch(patch):
            return (patch.commit,)
        case SetRelation(relation):
            return tuple(filter(None, (relation.subject, *relation.objects)))
    return (correction.commit,)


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


def put_uncorrected(store: Store, fix: Fix) -> None:
    delete_uncorrected(store, fix.advisory)
    store.sql.execute("INSERT INTO uncorrected VALUES (?, ?)", (fix.id, json.dumps(msgspec.to_builtins(fix))))


def get_uncorrected(store: Store, advisory: Advisory) -> Fix | None:
    """None for a fix with no corrections, and for one that was corrected in a store of an older format."""
    row = store.sql.execute(f"SELECT data FROM uncorrected WHERE {_OF_ADVISORY}", _names(advisory)).fetchone()
    return decoded(row[0], Fix) if row else None


def delete_uncorrected(store: Store, advisory: Advisory) -> None:
    store.sql.execute(f"DELETE FROM uncorrected WHERE {_OF_ADVISORY}", _names(advisory))


def _names(advisory: Advisory) -> tuple[str]:
    return (json.dumps([advisory.id, *advisory.aliases]),)
