"""The shapes of the JSON API's answers, for its OpenAPI description. They are those of `--format json`."""

from dataclasses import dataclass
from datetime import date
from typing import Literal

from upfix.api.fix_options import Output
from upfix.api.stats import Stats
from upfix.model import Advisory, Gap, Patch, Relation, Suggestion
from upfix.results import (
    Alternative,
    Backport,
    Basis,
    Checked,
    CheckResult,
    Conflict,
    Form,
    Rung,
    Status,
    Unread,
    Upgrade,
)
from upfix.sandbox import Confinement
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
    explanation_version: str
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
    function: str | None
    status: Status
    note: str
    rule: str | None
    commit: str


@dataclass(frozen=True)
class IgnoreRule:
    reason: str
    expires: date | None


@dataclass(frozen=True)
class Prerequisites:
    commits: list[str]
    lines: int


@dataclass(frozen=True)
class Ported:
    outcome: Literal["ported"]


@dataclass(frozen=True)
class Refused:
    outcome: Literal["refused", "conflicts"]
    reason: str
    commit: str | None
    path: str | None
    line: int | None
    conflicts: list[Conflict]
    chain: Prerequisites | None
    next: list[str]


@dataclass(frozen=True)
class ReportedFinding:
    id: str
    status: Status
    reason: str
    basis: Basis
    fixed_in: str | None
    form: Form
    remedy: str | None
    aliases: list[str]
    cvss: float | None
    cwes: list[str]
    description: str
    upstream: str
    root: str | None
    lacking: list[str]
    ignored: IgnoreRule | None
    evidence: list[Place]
    port: Ported | Refused | None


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
    reason: str | None
    lacks: list[str]
    upgrade: Upgrade | None
    backports: list[Backport]


@dataclass(frozen=True)
class ProposedPatch:
    commit: str | None
    subject: str
    source: Literal["advisory", "discovered", "upfix"]
    certainty: Literal["stated", "inferred"] | None
    ids: list[str]
    root: str
    rung: Rung
    prerequisite_of: str | None
    is_part: bool
    notes: list[str]
    files: list[str]
    checks: list[CheckResult]


@dataclass(frozen=True)
class Report:
    tree: str
    clean: bool
    findings: list[ReportedFinding]
    copies: list[ReportedCopy]
    other_copies: list[str]
    unread: list[Unread]
    below_min_cvss: list[str]
    other_upstreams: list[str]
    unsought_upstreams: list[str]
    notices: list[str]
    under_way: bool
    next: list[str]
    alternatives: list[Alternative]
    output: Output
    check: str | None
    sandbox: Confinement | None
    patches: list[ProposedPatch]
    diff: str
