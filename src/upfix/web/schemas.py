"""The shapes of the JSON API's answers, for its OpenAPI description. They are those of `--format json`."""

from dataclasses import dataclass

from upfix.api.stats import Stats
from upfix.model import Advisory, Gap, Patch, Relation, Suggestion
from upfix.results import Basis, Checked, Rung, Status, Unread, Upgrade
from upfix.store.explanations import ReviewState


@dataclass(frozen=True)
class Problem:
    error: str


@dataclass(frozen=True)
class Match:
    id: str
    aliases: tuple[str, ...]
    description: str
    cvss: float | None
    severity: str
    cwes: tuple[str, ...]
    published: str
    upstreams: tuple[str, ...]
    patches: int


@dataclass(frozen=True)
class Matches:
    total: int
    page: int
    page_size: int
    fixes: list[Match]


@dataclass(frozen=True, kw_only=True)
class ShownPatch(Patch):
    subject: str = ""
    functions: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class ShownFix(Advisory):
    explanation: str
    explanation_author: str
    explanation_state: ReviewState
    patches: list[ShownPatch]
    relations: list[Relation]
    plan: list[str]
    suggestions: list[Suggestion]
    gaps: list[Gap]
    corrections: int


@dataclass(frozen=True, kw_only=True)
class Figures(Stats):
    uncounted: int


@dataclass(frozen=True)
class ListedTree:
    number: int
    tree: str
    scanned: str
    clean: bool | None


@dataclass(frozen=True)
class Place:
    path: str
    line: int
    status: Status
    note: str
    commit: str


@dataclass(frozen=True)
class ReportedFinding:
    id: str
    status: Status
    reason: str
    basis: Basis
    fixed_in: str | None
    form: str
    remedy: str | None
    upstream: str
    root: str | None
    lacking: list[str]
    evidence: list[Place]


@dataclass(frozen=True)
class ReportedCopy:
    upstream: str | None
    root: str
    path: str
    name: str | None
    release: str | None
    fragment: bool
    declared_release: str | None
    purl: str | None
    checked: Checked
    lacks: list[str]
    upgrade: Upgrade | None


@dataclass(frozen=True)
class ProposedPatch:
    commit: str | None
    subject: str
    ids: list[str]
    rung: Rung
    notes: list[str]
    files: list[str]


@dataclass(frozen=True)
class Report:
    tree: str
    clean: bool
    findings: list[ReportedFinding]
    copies: list[ReportedCopy]
    unread: list[Unread]
    patches: list[ProposedPatch]
    diff: str
