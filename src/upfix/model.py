"""What upfix knows of a vulnerability and its upstream fix, as frozen data."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

Progress = Callable[[str, int, int], None]
"""Told of long work: what is being done, how much is done, and of how much (0 where that is unknown)."""


def no_progress(task: str, done: int, total: int) -> None:
    """The default `Progress`."""


class Role(StrEnum):
    REQUIRED = "required"
    OPTIONAL = "optional"
    ALTERNATIVE = "alternative"
    ANCILLARY = "ancillary"
    UNMERGED = "unmerged"
    REVERTED = "reverted"


class RelationType(StrEnum):
    MERGE = "merge"
    MIRROR = "mirror"
    BETTER_SOLUTION = "better_solution"
    FIXING_OF_FIXING = "fixing_of_fixing"
    COLLABORATION = "collaboration"
    SEPARATION = "separation"


@dataclass(frozen=True, slots=True)
class Link:
    """A reference of an advisory. `upstream` and `ref` are set where it names a repository and something in it."""

    url: str
    kind: str
    upstream: str = ""
    ref: str = ""


@dataclass(frozen=True, slots=True)
class VersionRange:
    """Affected versions, as the advisory spells them. At most one end is set; with none, the range never ends."""

    introduced: str = ""
    """Empty for the first version that there is."""
    fixed: str = ""
    last_affected: str = ""
    limit: str = ""
    """The advisory says nothing of this version and later ones."""


@dataclass(frozen=True, slots=True)
class CommitRange:
    """The commits that hold one of `introduced`, or any where that is empty, and none of `fixed`."""

    introduced: tuple[str, ...] = ()
    fixed: tuple[str, ...] = ()
    last_affected: tuple[str, ...] = ()
    limit: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Affected:
    """A package or product that an advisory names, and its affected versions."""

    ecosystem: str = ""
    """OSV's name for it, such as `PyPI` or `Go`; `CPE` for NVD's products; empty for those of the CVE list."""
    name: str = ""
    vendor: str = ""
    repository: str = ""
    """As the record spells it."""
    ranges: tuple[VersionRange, ...] = ()
    commit_ranges: tuple[CommitRange, ...] = ()
    versions: tuple[str, ...] = ()
    """Those that are listed one by one. A list does not say that other versions are safe."""
    symbols: tuple[str, ...] = ()
    """The vulnerable functions, where the record lists them."""


@dataclass(frozen=True, slots=True)
class Advisory:
    """One vulnerability. Its id is the CVE where there is one; times are ISO 8601 in UTC, or empty."""

    id: str
    aliases: tuple[str, ...] = ()
    description: str = ""
    cvss: float | None = None
    cvss_vector: str = ""
    cwes: tuple[str, ...] = ()
    links: tuple[Link, ...] = ()
    published: str = ""
    modified: str = ""
    withdrawn: bool = False
    fixed_versions: tuple[str, ...] = ()
    affected: tuple[Affected, ...] = ()


@dataclass(frozen=True, slots=True)
class FileChange:
    """One file of a commit, against its first parent. A blob id is None on the side where there is no file."""

    path: str
    old_path: str
    old_blob: str | None
    new_blob: str | None
    executable: bool = False
    ancillary: bool = False
    functions: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Patch:
    """One commit of an upstream, which is named by its normalised URL or, lacking one, its absolute path."""

    commit: str
    upstream: str
    parents: tuple[str, ...]
    author: str
    """`Name <address>`."""
    authored: str
    """ISO 8601, with the author's own offset."""
    committed: int
    """Seconds since 1970."""
    message: str
    files: tuple[FileChange, ...]
    source: Literal["advisory", "discovered"] = "advisory"
    role: Role = Role.REQUIRED
    reason: str = ""
    """Why it belongs to the fix, in this role."""
    branches: tuple[str, ...] = ()
    release: str = ""
    """The first release that holds it."""
    certainty: Literal["stated", "inferred"] = "stated"
    """`stated` where an advisory, a distribution, upstream or the user ties it to the fix; else upfix's best match."""
    incidental: bool = False
    """It is ported with the fix, also where it is optional, and has no say in whether a copy is fixed."""

    @property
    def subject(self) -> str:
        return self.message.strip().partition("\n")[0].strip()

    @property
    def is_planned(self) -> bool:
        return self.role is Role.REQUIRED or (self.role is Role.OPTIONAL and self.incidental)

    @property
    def functions(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for file in self.files for name in file.functions))


@dataclass(frozen=True, slots=True)
class Relation:
    """`subject` is the merge commit, the earlier patch of a dependent pair, or None for a separation."""

    type: RelationType
    subject: str | None
    objects: tuple[str, ...]
    evidence: str = ""
    method: Literal["git", "llm", "user"] = "git"


@dataclass(frozen=True, slots=True)
class Suggestion:
    """A commit that may belong to a fix. It is in no plan until a user adds it."""

    commit: str
    reason: str
    upstream: str = ""
    subject: str = ""


@dataclass(frozen=True, slots=True)
class Gap:
    """A part of a fix that could not be collected."""

    upstream: str
    reason: str
    releases: tuple[str, ...] = ()
    """Set where upstream's changelog names the fix but no commit: the releases whose changelog does."""


@dataclass(frozen=True, slots=True)
class Introduction:
    """A commit that an advisory blames for the bug, and that precedes the fix."""

    upstream: str
    commit: str


@dataclass(frozen=True, slots=True)
class Step:
    """A patch to apply, and the mirrors of it, any of which will do in its place."""

    patch: Patch
    mirrors: tuple[Patch, ...] = ()

    @property
    def is_stated(self) -> bool:
        return any(patch.certainty == "stated" for patch in (self.patch, *self.mirrors))


@dataclass(frozen=True, slots=True)
class Fix:
    """An advisory with its patches, in the order to apply them in, and their relations."""

    advisory: Advisory
    patches: tuple[Patch, ...] = ()
    relations: tuple[Relation, ...] = ()
    suggestions: tuple[Suggestion, ...] = ()
    gaps: tuple[Gap, ...] = ()
    introduced: tuple[Introduction, ...] = ()

    @property
    def id(self) -> str:
        return self.advisory.id

    @property
    def upstreams(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*(p.upstream for p in self.patches), *(gap.upstream for gap in self.gaps)]))

    @property
    def mirror_sets(self) -> list[set[str]]:
        """Each patch that has mirrors, together with them."""
        sets: dict[str, set[str]] = {}
        for relation in self.relations:
            if relation.type is RelationType.MIRROR and relation.subject:
                sets.setdefault(relation.subject, {relation.subject}).update(relation.objects)
        return list(sets.values())

    def has_stated_patch(self, upstream: str) -> bool:
        return any(step.is_stated for step in self.steps(upstream))

    def steps(self, upstream: str) -> tuple[Step, ...]:
        """What a copy of `upstream` needs, in order."""
        patches = [patch for patch in self.patches if patch.upstream == upstream]
        groups = self.mirror_sets

        def mirrors(of: Patch) -> tuple[Patch, ...]:
            originals = {r.subject for r in self.relations if r.type is RelationType.MIRROR and of.commit in r.objects}
            if len(originals) > 1:
                return ()  # it is a squash of them, and a part cannot stand in for the whole
            commits = {commit for group in groups if of.commit in group for commit in group}
            return tuple(p for p in patches if p.commit in commits and p.role is Role.ALTERNATIVE)

        if not any(patch.role is Role.REQUIRED for patch in patches):
            return ()
        return tuple(Step(patch, mirrors(patch)) for patch in patches if patch.is_planned)
