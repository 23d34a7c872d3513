"""The rows of an exported dataset, at each level. docs/datasets.md describes their fields."""

from msgspec import Struct


class Row(Struct):
    cve_id: str
    project: str
    commit: str
    role: str
    certainty: str
    language: str
    cvss: float | None
    cwes: list[str]
    date: str
    split: str | None
    parent: str
    authored: str
    committed: str
    published: str
    cvss_vector: str
    licenses: list[str]


class Range(Struct):
    introduced: str
    fixed: str
    last_affected: str


class Package(Struct):
    ecosystem: str
    name: str
    ranges: list[Range]
    versions: list[str]


class DescribedRow(Row):
    description: str
    links: list[str]
    bug_reports: list[str]
    affected: list[Package]
    release: str


class Detail(Struct):
    raw_url: str
    raw_code: str
    patch: str
    path: str
    old_path: str
    file_language: str
    kind: str
    functions: list[str]


class CommitRow(DescribedRow):
    index: int
    llm_message: str
    origin_message: str
    url: str
    html_url: str
    details: list[Detail]
    explained_by: str
    review: str
    message_quality: str
    fix_score: float
    explanation: str
    commit_explanation: str


class PlacedRow(Row):
    path: str
    kind: str


class FileRow(PlacedRow):
    old_path: str
    before: str | None
    after: str | None
    patch: str


class LabelledRow(DescribedRow):
    path: str
    function: str
    part: str
    confidence: str
    reason: str
    callers: list[str]
    callees: list[str]
    mended_again_by: list[str]


class FunctionRow(LabelledRow):
    kind: str
    signature: str
    before: str | None
    after: str | None
    old_line: int | None
    new_line: int | None
    vulnerable: bool


class StatementRow(Row):
    path: str
    function: str
    part: str
    confidence: str
    before: str | None
    after: str | None
    old_line: int | None
    new_line: int | None
    old_expression: str | None
    new_expression: str | None


class HunkRow(PlacedRow):
    old_line: int
    old_count: int
    new_line: int
    new_count: int
    patch: str


class LineRow(PlacedRow):
    change: str
    line: int
    text: str


class PairRow(LabelledRow):
    id: str
    before: str
    after: str
    functions_changed: int
