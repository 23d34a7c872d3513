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


class Detail(Struct):
    raw_url: str
    raw_code: str
    patch: str
    path: str
    old_path: str
    file_language: str
    kind: str
    functions: list[str]


class CommitRow(Row):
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


class PlacedRow(Row):
    path: str
    kind: str


class FileRow(PlacedRow):
    old_path: str
    before: str | None
    after: str | None
    patch: str


class FunctionRow(PlacedRow):
    function: str
    signature: str
    before: str | None
    after: str | None
    old_line: int | None
    new_line: int | None
    vulnerable: bool
    reason: str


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


class PairRow(Row):
    id: str
    path: str
    function: str
    before: str
    after: str
    functions_changed: int
