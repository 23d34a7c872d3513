"""From fixes to rows, at each level."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import count
from os import fsencode
from typing import Any, Literal
from urllib.parse import quote

from upfix.advisories.links import commit_page
from upfix.code.changed import FunctionChange
from upfix.code.syntax import functions
from upfix.dataset.duplicates import spelling_of
from upfix.dataset.messages import message_quality
from upfix.dataset.records import (
    ChangedFile,
    Contents,
    Kind,
    code_files,
    function_text,
    hunk_text,
    own_patches,
    signature_of,
)
from upfix.dataset.rows import CommitRow, Detail, FileRow, FunctionRow, HunkRow, LineRow, PairRow, Row
from upfix.dataset.selection import date_of, fix_score, language_of_fix
from upfix.dataset.splits import Split
from upfix.git.urls import public_name
from upfix.model import Fix, Patch, Role
from upfix.store.explanations import Explanation

Level = Literal["commit", "file", "function", "hunk", "line", "pair"]

_GITHUB = "https://github.com/"


@dataclass(frozen=True, slots=True)
class Entry:
    """A fix as it is exported."""

    fix: Fix
    patches: list[Patch]
    side: str | None
    explanation: Callable[[], Explanation]

    def shared(self, patch: Patch, language: str) -> dict[str, Any]:
        advisory = self.fix.advisory
        return {
            "cve_id": advisory.id,
            "project": _text(public_name(patch.upstream)),
            "commit": patch.commit,
            "role": patch.role.value,
            "certainty": patch.certainty,
            "language": language,
            "cvss": advisory.cvss,
            "cwes": list(advisory.cwes),
            "date": date_of(self.fix),
            "split": self.side,
        }

    def placed(self, patch: Patch, file: ChangedFile) -> dict[str, Any]:
        return self.shared(patch, file.language.name) | {"path": _text(file.change.path)}


class Rows:
    """Makes the rows of one export."""

    def __init__(self, contents: Contents, split: Split | None) -> None:
        self._split = split
        self._contents = contents
        self._indexes = count()
        self._seen: set[int] = set()
        self._vulnerable: set[int] = set()

    def commits(self, entry: Entry) -> Iterator[CommitRow]:
        explanation, language, score = entry.explanation(), language_of_fix(entry.fix), fix_score(entry.fix)
        for patch in entry.patches:
            html_url = commit_page(patch.upstream, patch.commit)
            api_url = patch.upstream.replace("//github.com/", "//api.github.com/repos/") + f"/commits/{patch.commit}"
            yield CommitRow(
                **entry.shared(patch, language),
                index=next(self._indexes),
                llm_message="" if explanation.state == "rejected" else _text(explanation.text),
                origin_message=_text(patch.message),
                url=api_url if patch.upstream.startswith(_GITHUB) else html_url,
                html_url=html_url,
                details=[_detail(patch, file) for file in self._contents.of(patch.files)],
                explained_by=explanation.author,
                review=explanation.state,
                message_quality=message_quality(patch.message),
                fix_score=score,
            )

    def files(self, entry: Entry) -> Iterator[FileRow]:
        for patch, file in self._files(entry):
            yield FileRow(
                **entry.placed(patch, file),
                kind=file.kind,
                old_path=_text(file.change.old_path),
                before=_text(file.before) if file.change.old_blob else None,
                after=_text(file.after) if file.change.new_blob else None,
                patch=_text(file.patch()),
            )

    def hunks(self, entry: Entry) -> Iterator[HunkRow]:
        for patch, file in self._files(entry):
            for hunk, kind in file.marked_hunks():
                yield HunkRow(
                    **entry.placed(patch, file),
                    kind=kind,
                    old_line=hunk.old_start,
                    old_count=hunk.old_lines,
                    new_line=hunk.new_start,
                    new_count=hunk.new_lines,
                    patch=_text(hunk_text(hunk)),
                )

    def lines(self, entry: Entry) -> Iterator[LineRow]:
        for patch, file in self._files(entry):
            placed = entry.placed(patch, file)
            for line, kind in file.marked_lines():
                change, number = ("added", line.new_lineno) if line.origin == "+" else ("removed", line.old_lineno)
                yield LineRow(
                    **placed, kind=kind, change=change, line=number, text=_text(line.raw_content.rstrip(b"\r\n"))
                )

    def pairs(self, entry: Entry) -> Iterator[PairRow]:
        """Each change of a shipped function's code by the fix's own patches, once, where it can be given exactly."""
        for patch in own_patches(entry.fix):
            files = self._contents.of(file for file in code_files(patch) if file.functions and patch in entry.patches)
            changes = [(file, function) for file in files for function in file.functions]
            for number, (file, function) in enumerate(changes, 1):
                texts = file.texts(function)
                before, after = (spelling_of(text, file.language) for text in texts)
                exact = all(_text(text).encode() == text for text in texts)
                if before and after and before != after and exact and self._is_new((before, after)):
                    yield PairRow(
                        **entry.placed(patch, file),
                        id=f"{entry.fix.id}:{patch.commit[:12]}:{number}",
                        function=function.name,
                        before=_text(texts[0]),
                        after=_text(texts[1]),
                        functions_changed=len(changes),
                    )

    def note_vulnerable(self, fixes: Iterable[tuple[Fix, list[Patch]]]) -> None:
        """Call this before `functions`, which then gives no row that contradicts one of these fixes."""
        for patch in (patch for _, patches in fixes for patch in patches):
            for file in self._contents.of(file for file in patch.files if file.functions and not file.ancillary):
                for before, after in map(file.texts, file.functions):
                    if not _doubt(patch, file.kind_of(before, after), existed=bool(before)):
                        self._vulnerable.add(_digest(before))

    def functions(self, entry: Entry) -> Iterator[FunctionRow]:
        """The changed functions and, once each, the others of the shipped files."""
        touched = {name for patch in entry.fix.patches for name in patch.functions}
        for patch, file in self._files(entry):
            for function in file.functions:
                before, after = file.texts(function)
                kind = file.kind_of(before, after)
                doubt = _doubt(patch, kind, existed=bool(before))
                if doubt and _digest(before) in self._vulnerable:
                    continue
                if not file.change.ancillary or self._admits(entry, file, before, after):
                    yield _function_row(entry, patch, file, function, kind, doubt)
            changed = {function.name for function in file.functions} | touched
            for other in functions(file.before, file.language) if file.functions and not file.change.ancillary else ():
                text = function_text(file.before, other)
                unchanged = other.name not in changed and text in file.after and _digest(text) not in self._vulnerable
                if unchanged and self._is_new(text) and self._admits(entry, file, text):
                    doubt = "the fix leaves it alone, which does not prove it safe"
                    yield _function_row(entry, patch, file, FunctionChange(other.name, other, None), "none", doubt)

    def _files(self, entry: Entry) -> Iterator[tuple[Patch, ChangedFile]]:
        return ((patch, file) for patch in entry.patches for file in self._contents.of(patch.files))

    def _is_new(self, value: object) -> bool:
        new = hash(value) not in self._seen
        self._seen.add(hash(value))
        return new

    def _admits(self, entry: Entry, file: ChangedFile, *texts: bytes) -> bool:
        return not self._split or all(self._split.admits(entry.fix.id, text, file.language) for text in texts if text)


LEVELS: dict[Level, tuple[type[Row], Callable[[Rows, Entry], Iterator[Row]]]] = {
    "commit": (CommitRow, Rows.commits),
    "file": (FileRow, Rows.files),
    "function": (FunctionRow, Rows.functions),
    "hunk": (HunkRow, Rows.hunks),
    "line": (LineRow, Rows.lines),
    "pair": (PairRow, Rows.pairs),
}


def _detail(patch: Patch, file: ChangedFile) -> Detail:
    """As on GitHub, a removed file is given as it was in the parent."""
    change = file.change
    commit, code = (patch.commit, file.after) if change.new_blob else ("".join(patch.parents[:1]), file.before)
    return Detail(
        raw_url=_text(f"{patch.upstream}/raw/{commit}/{quote(fsencode(change.path))}")
        if patch.upstream.startswith(_GITHUB)
        else "",
        raw_code=_text(code),
        patch=_text(file.patch()),
        path=_text(change.path),
        old_path=_text(change.old_path),
        file_language=file.language.name,
        kind=file.kind,
        functions=list(change.functions),
    )


def _function_row(
    entry: Entry, patch: Patch, file: ChangedFile, function: FunctionChange, kind: Kind | Literal["none"], doubt: str
) -> FunctionRow:
    before, after = file.texts(function)
    shared: dict[str, Any] = entry.placed(patch, file)
    if doubt:
        shared["cwes"] = []
    return FunctionRow(
        **shared,
        kind=kind,
        function=function.name,
        signature=_text(signature_of(after or before, file.language)),
        before=_text(before) or None,
        after=_text(before if kind == "none" else after) or None,
        old_line=function.before.first_line if function.before else None,
        new_line=function.after.first_line if function.after else None,
        vulnerable=not doubt,
        reason=doubt or "the fix changes its code",
    )


def _doubt(patch: Patch, kind: Kind, *, existed: bool) -> str:
    """Why a changed function is not labelled vulnerable; empty where it is."""
    if kind != "code":
        return f"the change only touches {kind}"
    if patch.role not in (Role.REQUIRED, Role.ALTERNATIVE):
        return f"the patch is {patch.role}"
    return "" if existed else "the fix adds it"


def _digest(function: bytes) -> int:
    """The same whatever the spacing."""
    return hash(b"".join(function.split()))


def _text(value: str | bytes) -> str:
    """Valid Unicode, which JSON and Parquet need."""
    return value.decode(errors="replace") if isinstance(value, bytes) else value.encode(errors="replace").decode()
