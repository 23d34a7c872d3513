"""Explanations that a model or a person wrote, or that a person has judged."""

import json
from dataclasses import dataclass, replace
from typing import Literal

import msgspec

from upfix.model import Fix, Role
from upfix.store.database import Store
from upfix.store.rows import decoded

ReviewState = Literal["unreviewed", "accepted", "rejected"]


@dataclass(frozen=True, slots=True)
class Explanation:
    text: str
    author: str
    """`rules`, `person`, `model NAME (PROMPT)`, or `imported`."""
    state: ReviewState = "unreviewed"
    outdated: bool = False
    """The fix's patches have changed since it was written or reviewed."""


def put_explanation(store: Store, fix: Fix, explanation: Explanation) -> None:
    row = (fix.id, _commits(fix), json.dumps(msgspec.to_builtins(explanation)))
    store.sql.execute("INSERT OR REPLACE INTO explanations VALUES (?, ?, ?)", row)


def get_explanation(store: Store, fix: Fix) -> Explanation | None:
    """It is found under an alias too, since a fix takes a new id when it gets a CVE."""
    for name in (fix.id, *fix.advisory.aliases):
        if row := store.sql.execute("SELECT commits, data FROM explanations WHERE fix = ?", (name,)).fetchone():
            explanation = decoded(row[1], Explanation)
            if row[0] == _commits(fix):
                return explanation
            return replace(
                explanation, outdated=True, state="rejected" if explanation.state == "rejected" else "unreviewed"
            )
    return None


def explanation_lengths(store: Store) -> dict[str, int]:
    return {
        name: len(decoded(data, Explanation).text)
        for name, data in store.sql.execute("SELECT fix, data FROM explanations")
    }


def _commits(fix: Fix) -> str:
    return " ".join(sorted(patch.commit for patch in fix.patches if patch.role in (Role.REQUIRED, Role.OPTIONAL)))
