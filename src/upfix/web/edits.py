"""What a reviewer can change. The forms and the JSON API send the same fields."""

import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, Field

from upfix.api import corrections
from upfix.api.review import review
from upfix.api.search import words_meant
from upfix.model import RelationType, Role
from upfix.store.explanations import ReviewState


def _commit_id(text: str) -> str:
    if not re.fullmatch(r"[0-9a-fA-F]{4,40}", commit := words_meant(text)):
        raise ValueError("give a commit's id, or the address of its page")
    return commit


Commits = Annotated[list[Annotated[str, AfterValidator(_commit_id)]], Field(min_length=1, max_length=200)]


class Review(BaseModel):
    """Accept, reject or reopen the explanation. A `text` replaces it. With a `version`, a stale review is refused."""

    action: Literal["review"]
    state: ReviewState
    text: str | None = None
    version: str | None = None

    def make(self, name: str, home: Path | None) -> None:
        review([name], self.state, text=self.text, version=self.version, home=home)


class Relate(BaseModel):
    """Relate patches. The first is the merge, or the earlier patch."""

    action: Literal["relate"]
    type: RelationType
    commits: Commits

    def make(self, name: str, home: Path | None) -> None:
        corrections.set_relation(name, self.type, self.commits, home=home)


class GiveRole(BaseModel):
    """Give patches a role."""

    action: Literal["role"]
    role: Role
    commits: Commits

    def make(self, name: str, home: Path | None) -> None:
        corrections.set_role(name, self.commits, self.role, home=home)


class Add(BaseModel):
    """Add commits from a clone that the store knows."""

    action: Literal["add"]
    commits: Commits

    def make(self, name: str, home: Path | None) -> None:
        corrections.add_patches(name, self.commits, offline=True, home=home)


class Confirm(BaseModel):
    """Confirm inferred patches."""

    action: Literal["confirm"]
    commits: Commits

    def make(self, name: str, home: Path | None) -> None:
        corrections.confirm_patches(name, self.commits, home=home)


class Drop(BaseModel):
    """Drop patches, or dismiss suggestions."""

    action: Literal["drop"]
    commits: Commits

    def make(self, name: str, home: Path | None) -> None:
        corrections.drop_patches(name, self.commits, home=home)


class Undo(BaseModel):
    """Forget the corrections to these commits, or those of one `kind`."""

    action: Literal["undo"]
    commits: Commits
    kind: Literal["add", "drop", "role", "relation"] | None = None

    def make(self, name: str, home: Path | None) -> None:
        corrections.undo(name, self.commits, kind=self.kind, home=home)


class Reset(BaseModel):
    """Forget the corrections."""

    action: Literal["reset"]

    def make(self, name: str, home: Path | None) -> None:
        corrections.reset(name, home=home)


Edit = Annotated[Review | Relate | GiveRole | Add | Confirm | Drop | Undo | Reset, Field(discriminator="action")]
