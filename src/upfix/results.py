"""What scanning and porting say of a tree, as frozen data. Paths are relative to the tree, with forward slashes."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from upfix.model import Advisory, Patch


class Status(StrEnum):
    MISSING = "missing"
    PARTIAL = "partial"
    UNKNOWN = "unknown"
    FIXED = "fixed"
    ABSENT = "absent"

    @property
    def clean(self) -> bool:
        return self in (Status.FIXED, Status.ABSENT)


class Basis(StrEnum):
    """What a finding's status rests on."""

    CODE = "code"
    HISTORY = "history"
    RELEASE = "release"


class Form(StrEnum):
    """How a tree holds a copy. Only source can be ported to."""

    SOURCE = "source"
    ARCHIVE = "archive"
    SUBMODULE = "submodule"
    """A pinned commit that is not checked out."""
    MINIFIED = "minified"
    """Or otherwise rewritten by a compiler or a bundler."""
    COMPILED = "compiled"


_OBSTACLES = {
    Form.ARCHIVE: "the code is in an archive",
    Form.SUBMODULE: "the submodule's pinned commit is not checked out",
    Form.MINIFIED: "the code is minified or generated",
    Form.COMPILED: "the code is compiled",
}
_REMEDIES = {
    Form.ARCHIVE: "replace the archive with one of {release}, or unpack it, fix that, and add the patch to the build",
    Form.SUBMODULE: "pin the submodule to {release}, or run `git submodule update --init` and fix it there",
    Form.MINIFIED: "replace the script with a build of {release}, or fix its source and build it again",
    Form.COMPILED: "replace the classes with a build of {release}, or fix their source and build them again",
}


@dataclass(frozen=True, slots=True)
class Evidence:
    """A place in the tree, and what it shows of one hunk of a patch."""

    path: str
    line: int
    status: Status
    note: str
    commit: str = ""
    tree_text: str = ""
    """The tree's lines at this place; the first is line `text_line`."""
    text_line: int = 0
    hunk: str = ""
    """Upstream's change, as the lines of a unified diff."""
    function: str = ""
    rule: str = ""
    """The name of the rule that gave the status."""
    weight: str = ""
    """How much the status says of the patch's: `firm`, `soft`, `supporting` or `none`."""
    facts: tuple[str, ...] = ()
    """What the rule went by."""


class Checked(StrEnum):
    """How a copy was checked, if it was."""

    CONTENT = "content"
    DECLARED_RELEASE = "declared_release"
    """A package manager downloaded it, and its code could not be matched to upstream's."""
    NO_ADVISORY = "no_advisory"
    """OSV lists none for it, so there was nothing to compare."""
    SKIPPED = "skipped"
    """It is the tree's own project, or of unknown origin among tests or documents."""
    OFFLINE = "offline"
    """Not yet: a run with a network would check it."""
    NO = "no"

    @property
    def is_open(self) -> bool:
        """Does it keep a scan from being clean, unless it is excused?"""
        return self in (Checked.OFFLINE, Checked.NO)


@dataclass(frozen=True, slots=True)
class Upgrade:
    """The first release that has all that a copy lacks or, where none has, the most."""

    release: str
    """Upstream's tag; for a copy that was not matched by its content, the version as the advisories spell it."""
    still_lacking: tuple[str, ...] = ()
    """The ids of the fixes that it is not known to have."""


@dataclass(frozen=True, slots=True)
class Backport:
    """A fix that a copy has, and its release does not."""

    id: str
    commits: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Copy:
    """One copy of an upstream's code. `root` is its folder, as in its findings: "." for the tree's top."""

    upstream: str
    """Empty where it is not known."""
    root: str
    release: str = ""
    """The upstream release that it is nearest to, or `FIRST to LAST` where its files do not tell them apart."""
    files: tuple[str, ...] = ()
    """The tree's source files that stand for upstream's. Empty unless the content of some has matched."""
    upgrade: Upgrade | None = None
    """None where it lacks nothing, or no release has any of what it lacks."""
    backports: tuple[Backport, ...] = ()
    checked: Checked = Checked.CONTENT
    reason: str = ""
    """Why it was not checked."""
    path: str = ""
    """The folder or file that is the copy. `root` may be above it, where upstream's own top would be."""
    name: str = ""
    declared_release: str = ""
    """By a manifest, a banner or a version macro."""
    version: str = ""
    """For other tools: the declared release, or else the version in `release` where that is one tag."""
    purl: str = ""
    cpe: str = ""
    """As `VENDOR:PRODUCT`."""
    is_fragment: bool = False
    """It is only a little borrowed code. It has no release, and a finding only for each fix that changes that code."""


@dataclass(frozen=True, slots=True)
class Finding:
    """One fix against one copy. `root` is None where the tree holds no copy of the upstream."""

    advisory: Advisory
    upstream: str
    root: str | None
    status: Status
    reason: str
    evidence: tuple[Evidence, ...] = ()
    """Worst first."""
    lacking: tuple[str, ...] = ()
    """The required commits that are not wholly there, in order."""
    basis: Basis = Basis.CODE
    fixed_in: str = ""
    """The tag of the first release that has the fix, where that is known."""
    form: Form = Form.SOURCE

    @property
    def id(self) -> str:
        return self.advisory.id

    @property
    def obstacle(self) -> str:
        """Why `remedy` is needed."""
        return "no known patch mends this release" if self.form is Form.SOURCE else _OBSTACLES[self.form]

    @property
    def remedy(self) -> str:
        """What to do where the fix cannot be ported: the copy is no plain source, or no patch is known. Else empty."""
        if self.form is not Form.SOURCE and not self.status.clean:
            return _REMEDIES[self.form].format(release=self.fixed_in or "a version that has the fix")
        if self.status is not Status.MISSING or self.basis is not Basis.RELEASE or self.lacking:
            return ""
        update = f"update the copy to {self.fixed_in}" if self.fixed_in else "update the copy once upstream has a fix"
        return f"{update}, or name the fixing commit with `upfix correct {self.id} --add COMMIT`"


@dataclass(frozen=True, slots=True)
class Unread:
    """A file or folder that could not be checked."""

    path: str
    """For a named upstream with no known fix, its name."""
    reason: str
    upstream: str = ""
    """The one whose code it may hold, where that is known."""


@dataclass(frozen=True, slots=True)
class Scan:
    findings: tuple[Finding, ...]
    copies: tuple[Copy, ...] = ()
    unread: tuple[Unread, ...] = ()
    other_upstreams: tuple[str, ...] = ()
    """Upstreams that were looked for, were not named, and have no code in the tree."""
    unsought_upstreams: tuple[str, ...] = ()
    """Those that were not named and could not be looked for, as no patch of theirs has been collected."""
    other_copies: tuple[str, ...] = ()
    """The paths of the copies that do not count, as the scan was held to some ids or upstreams."""


@dataclass(frozen=True, slots=True)
class FileEdit:
    """A whole file before and after; None on the side where there is no file."""

    path: str
    before: bytes | None
    after: bytes | None
    executable: bool = False
    """For a new file. One that exists keeps its mode."""

    @property
    def undone(self) -> "FileEdit":
        return FileEdit(self.path, self.after, self.before, self.executable)


def net_edits(edits: Iterable[FileEdit]) -> tuple[FileEdit, ...]:
    """One edit for each file that a run of edits leaves changed."""
    net: dict[str, FileEdit] = {}
    for edit in edits:
        first = net.get(edit.path, edit)
        net[edit.path] = FileEdit(edit.path, first.before, edit.after, first.executable)
    return tuple(edit for edit in net.values() if edit.before != edit.after)


class CheckOutcome(StrEnum):
    PASSED = "passed"
    PARTIAL = "partial"
    """It found no fault, but could not judge all of the change."""
    NOT_RUN = "not run"
    FAILED = "failed"


@dataclass(frozen=True, slots=True)
class CheckResult:
    """What one compiler or checker says of one edited file, and of the files that use what changed in it."""

    name: str
    path: str
    outcome: CheckOutcome
    detail: str = ""
    """Why it did not pass. For a failure, a line for each new error, which starts with its place in the user's file."""


class Rung(StrEnum):
    """How a patch was ported, from the surest way to the least sure."""

    MIRROR = "mirror"
    LINES = "lines"
    TOKENS = "tokens"
    PREREQUISITES = "prerequisites"
    MODEL = "model"
    RESOLVED = "resolved"
    """By the user or a resolver command, now or in an earlier run."""
    CONFLICTS = "conflicts"
    """The patch that a port stopped at, for the user to finish."""
    UPGRADE = "upgrade"
    """No port, but the move of a copy to a later release. Its patch has that release's commit."""
    REPAIR = "repair"
    """upfix's own edit, found by search. Its patch has no commit."""


@dataclass(frozen=True, slots=True)
class PortedPatch:
    """One patch, adapted to one copy. Its edits start from the tree as the ported patches before it left it."""

    patch: Patch
    ids: tuple[str, ...]
    """The fixes that need it."""
    root: str
    rung: Rung
    edits: tuple[FileEdit, ...]
    notes: tuple[str, ...] = ()
    """What was adapted, brought in or left out."""
    prerequisite_of: str = ""
    """For a commit that is no part of these fixes, or a part of one: the commit of the patch that builds on it."""
    is_part: bool = False
    """Only some of the commit's changes to the code were taken."""


@dataclass(frozen=True, slots=True)
class Conflict:
    """A hunk that could not be placed."""

    commit: str
    path: str
    line: int
    reason: str
    hunk: str = ""
    tree_text: str = ""
    differing_commits: tuple[str, ...] = ()
    """Upstream commits that changed this place after the tree's version, each as `<commit> <subject>`."""


@dataclass(frozen=True, slots=True)
class Chain:
    """The upstream commits, or parts of them, that a patch needs first."""

    patches: tuple[PortedPatch, ...]
    lines: int
    """How many they add or remove, tests and documents aside."""
    is_self_contained: bool


@dataclass(frozen=True, slots=True)
class Refusal:
    """A fix that was not ported to one copy, or only with conflict markers."""

    finding: Finding
    reason: str
    conflicts: tuple[Conflict, ...] = ()
    commit: str = ""
    """The patch that is blocked. Empty where there is none to finish by hand."""
    path: str = ""
    line: int = 0
    """Of what blocks it, in the file as it is on disk when the command ends. 0 where there is no such line."""
    command: tuple[str, ...] = ()
    """The one to run next."""
    chain: Chain | None = None
    """Prerequisites with which it would port, and which are too large or reach too far to come unasked."""


@dataclass(frozen=True, slots=True)
class Size:
    files: int
    lines: int
    """Added and removed."""


@dataclass(frozen=True, slots=True)
class Alternative:
    """The two ways to give one copy its fixes: the port, and an upgrade."""

    root: str
    release: str
    port: Size
    upgrade: Size
    """Of upstream's changes to the files that the copy has."""
    command: tuple[str, ...] = ()
    """The one that prints the upgrade."""


@dataclass(frozen=True, slots=True)
class Port:
    scan: Scan
    """The tree before the port."""
    patches: tuple[PortedPatch, ...] = ()
    """In the order to apply them in. Each fix is here whole or not at all."""
    mended: tuple[Finding, ...] = ()
    """The findings of `scan` that these patches mend."""
    refusals: tuple[Refusal, ...] = ()

    @property
    def edits(self) -> tuple[FileEdit, ...]:
        """The net change of each file."""
        return net_edits(edit for ported in self.patches for edit in ported.edits)

    def patches_of(self, finding: Finding) -> list[PortedPatch]:
        return [ported for ported in self.patches if finding.id in ported.ids and ported.root == finding.root]
