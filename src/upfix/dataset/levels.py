"""From fixes to rows, at each level."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import count
from os import fsencode
from typing import Any, Literal
from urllib.parse import quote

from upfix.advisories.links import commit_page
from upfix.code import hunks
from upfix.code.body import body_of
from upfix.code.changed import FunctionChange
from upfix.dataset.calls import CallGraph, bare_name, callees
from upfix.dataset.describe import Description
from upfix.dataset.edits import FunctionEdit
from upfix.dataset.entries import Entry, as_text
from upfix.dataset.labels import Labeller
from upfix.dataset.messages import message_quality
from upfix.dataset.parts import Confidence, FunctionPart, Label
from upfix.dataset.records import ChangedFile, Contents, hunk_text, is_merge_of_fix, own_patches, signature_of
from upfix.dataset.remedies import changed_expressions, source_of
from upfix.dataset.rows import CommitRow, Detail, FileRow, FunctionRow, HunkRow, LineRow, PairRow, Row, StatementRow
from upfix.dataset.selection import Selection, fix_score, language_of_fix
from upfix.dataset.splits import Split
from upfix.model import Fix, Patch, Role
from upfix.store.explanations import Explanation

Level = Literal["commit", "file", "function", "hunk", "statement", "line", "pair"]

_GITHUB = "https://github.com/"
_NOT_ITS_OWN = FunctionPart.TEST, FunctionPart.VENDORED, FunctionPart.GENERATED
_UNTOUCHED = Label(FunctionPart.UNTOUCHED, Confidence.MEDIUM, "the fix leaves it alone, which does not prove it safe")


class Rows:
    """Makes the rows of one export."""

    def __init__(self, contents: Contents, labeller: Labeller, selection: Selection, split: Split | None) -> None:
        self._contents, self._labeller, self._selection, self._split = contents, labeller, selection, split
        self._indexes = count()
        self._graph = lru_cache(maxsize=64)(CallGraph)
        self._seen: set[int] = set()
        self._vulnerable: set[int] = set()
        self.left_out: Counter[str] = Counter()
        """Functions, by reason."""

    def commits(self, entry: Entry) -> Iterator[CommitRow]:
        language, score = language_of_fix(entry.fix), fix_score(entry.fix)
        description = Description(entry.fix, self._contents)
        explanation = entry.explanation or Explanation(description.text, "rules")
        text = "" if explanation.state == "rejected" else as_text(explanation.text)
        for patch in entry.patches:
            html_url = commit_page(patch.upstream, patch.commit)
            api_url = patch.upstream.replace("//github.com/", "//api.github.com/repos/") + f"/commits/{patch.commit}"
            yield CommitRow(
                **entry.described(patch, language),
                index=next(self._indexes),
                llm_message="" if explanation.author == "rules" else text,
                origin_message=as_text(patch.message),
                url=api_url if patch.upstream.startswith(_GITHUB) else html_url,
                html_url=html_url,
                details=[_detail(patch, file) for file in self._contents.of(patch.files)],
                explained_by=explanation.author,
                review=explanation.state,
                message_quality=message_quality(patch.message),
                fix_score=score,
                explanation=text,
                commit_explanation=as_text(description.of_commit(patch)),
            )

    def files(self, entry: Entry) -> Iterator[FileRow]:
        for patch, file in self._files(entry):
            yield FileRow(
                **entry.placed(patch, file),
                kind=file.kind,
                old_path=as_text(file.change.old_path),
                before=as_text(file.before) if file.change.old_blob else None,
                after=as_text(file.after) if file.change.new_blob else None,
                patch=as_text(file.patch()),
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
                    patch=as_text(hunk_text(hunk)),
                )

    def lines(self, entry: Entry) -> Iterator[LineRow]:
        for patch, file in self._files(entry):
            placed = entry.placed(patch, file)
            for line, kind in file.marked_lines():
                change, number = ("added", line.new_lineno) if line.origin == "+" else ("removed", line.old_lineno)
                yield LineRow(
                    **placed, kind=kind, change=change, line=number, text=as_text(line.raw_content.rstrip(b"\r\n"))
                )

    def statements(self, entry: Entry) -> Iterator[StatementRow]:
        """Those that the fix's own patches change in shipped functions."""
        for _, edit, label in self._own_edits(entry):
            if self._is_chosen(label):
                place: dict[str, Any] = entry.placed(edit.patch, edit.file) | {"function": edit.function.name}
                for row in edit.rows:
                    yield StatementRow(**place, part=label.part, confidence=label.confidence, **_statement(edit, row))

    def pairs(self, entry: Entry) -> Iterator[PairRow]:
        """Each change of a chosen function's code by the fix's own patches, once, where it can be given exactly."""
        for number, edit, label in self._own_edits(entry):
            texts = edit.file.texts(edit.function)
            exact = all(text and as_text(text).encode() == text for text in texts)
            if not (exact and edit.kind == "code" and self._is_chosen(label, (FunctionPart.FLAW,))):
                continue
            if self._is_new(tuple(tuple(body_of(text, edit.file.language).texts) for text in texts)):
                yield PairRow(
                    **self._labelled(entry, edit, label),
                    id=f"{entry.fix.id}:{edit.patch.commit[:12]}:{number}",
                    before=as_text(texts[0]),
                    after=as_text(texts[1]),
                    functions_changed=len(self._labeller.edits(edit.patch)),
                )

    def note_vulnerable(self, fixes: Iterable[tuple[Fix, list[Patch]]]) -> None:
        """Call this before `functions`, which then gives no row that contradicts one of these fixes."""
        for fix, patches in fixes:
            for edit in (
                edit for patch in patches if not is_merge_of_fix(patch) for edit in self._labeller.edits(patch)
            ):
                if (label := self._labeller.label(fix, edit)) and label.is_flaw:
                    self._vulnerable.add(_digest(edit.file.texts(edit.function)[0]))

    def functions(self, entry: Entry) -> Iterator[FunctionRow]:
        """The changed functions and, once each, the others of the project's own shipped files."""
        given = set()
        for patch in sorted(entry.patches, key=lambda patch: patch.role is Role.ALTERNATIVE):
            for edit, label in () if is_merge_of_fix(patch) else self._functions_of(entry, patch):
                before = _digest(edit.file.texts(edit.function)[0])
                is_repeat = patch.role is Role.ALTERNATIVE and before in given
                if not is_repeat and self._is_chosen(label) and (label.is_flaw or self._may_pass_as_safe(entry, edit)):
                    given.add(before)
                    yield self._function_row(entry, edit, label)

    def _functions_of(self, entry: Entry, patch: Patch) -> list[tuple[FunctionEdit, Label]]:
        tests = self._contents.of(change for change in patch.files if change.ancillary and change.functions)
        edits = [FunctionEdit(patch, file, function) for file in tests for function in file.functions]
        labelled = []
        for edit in [*self._labeller.edits(patch), *edits]:
            if label := self._labeller.label(entry.fix, edit):
                labelled.append((edit, label))
        own_files = {edit.file.change: edit.file for edit, label in labelled if label.part not in _NOT_ITS_OWN}
        touched = {name for other in entry.fix.patches for name in other.functions}
        for file in own_files.values() if patch.role is not Role.ALTERNATIVE else ():
            changed = {function.name for function in file.functions} | touched
            for other in self._graph(file.before, file.language).read_whole():
                function = FunctionChange(other.name, other, None)
                text = file.texts(function)[0]
                if other.name not in changed and self._is_new(text) and text in file.after:
                    labelled.append((FunctionEdit(patch, file, function), _UNTOUCHED))
        return labelled

    def _may_pass_as_safe(self, entry: Entry, edit: FunctionEdit) -> bool:
        """Not where another fix shows the function vulnerable, or its like is on another side of the split."""
        texts = [text for text in edit.file.texts(edit.function) if text]
        if not self._vulnerable.isdisjoint(map(_digest, texts)) or self._labeller.mended_later(edit.patch, edit.place):
            self.left_out["a fix shows it vulnerable"] += 1
            return False
        is_in_split = edit.function.after and not edit.file.change.ancillary
        return bool(is_in_split) or self._admits(entry, edit.file, *texts)

    def _function_row(self, entry: Entry, edit: FunctionEdit, label: Label) -> FunctionRow:
        function, is_untouched = edit.function, label is _UNTOUCHED
        before, after = edit.file.texts(function)
        return FunctionRow(
            **self._labelled(entry, edit, label),
            kind="none" if is_untouched else edit.kind,
            signature=as_text(signature_of(body_of(after or before, edit.file.language))),
            before=as_text(before) or None,
            after=as_text(before if is_untouched else after) or None,
            old_line=function.before.first_line if function.before else None,
            new_line=function.after.first_line if function.after else None,
            vulnerable=label.is_flaw,
        )

    def _labelled(self, entry: Entry, edit: FunctionEdit, label: Label) -> dict[str, Any]:
        function = edit.structure.part
        return entry.described(edit.patch, edit.file.language.name) | {
            "cwes": list(entry.fix.advisory.cwes) if label.is_flaw else [],
            "path": as_text(edit.file.change.path),
            "function": edit.function.name,
            "part": label.part,
            "confidence": label.confidence,
            "reason": label.reason,
            "callers": self._callers(edit),
            "callees": [as_text(name) for name in callees(function.name, function.body)],
            "mended_again_by": self._labeller.mended_later(edit.patch, edit.place),
        }

    def _callers(self, edit: FunctionEdit) -> list[str]:
        """In the files of its commit, as they were before it or, for a function that it adds, after it."""
        own, name = edit.function.before or edit.function.after, bare_name(edit.function.name)
        files = {other.file.change.path: other.file for other in (edit, *self._labeller.edits(edit.patch))}
        found = []
        for path, file in files.items():
            graph = self._graph(file.before if edit.function.before else file.after, file.language)
            found += graph.callers(name, own if path == edit.file.change.path else None)
        return list(dict.fromkeys(found))

    def _own_edits(self, entry: Entry) -> Iterator[tuple[int, FunctionEdit, Label]]:
        """Each with its number in its commit."""
        for patch in own_patches(entry.fix):
            for number, edit in enumerate(self._labeller.edits(patch) if patch in entry.patches else (), 1):
                yield number, edit, self._labeller.labels(entry.fix)[edit.key]

    def _is_chosen(self, label: Label, default_parts: tuple[FunctionPart, ...] = ()) -> bool:
        if reason := self._selection.function_refusal(label, default_parts):
            self.left_out[reason] += 1
        return not reason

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
    "statement": (StatementRow, Rows.statements),
    "line": (LineRow, Rows.lines),
    "pair": (PairRow, Rows.pairs),
}


def _detail(patch: Patch, file: ChangedFile) -> Detail:
    """As on GitHub, a removed file is given as it was in the parent."""
    change = file.change
    commit, code = (patch.commit, file.after) if change.new_blob else ("".join(patch.parents[:1]), file.before)
    return Detail(
        raw_url=as_text(f"{patch.upstream}/raw/{commit}/{quote(fsencode(change.path))}")
        if patch.upstream.startswith(_GITHUB)
        else "",
        raw_code=as_text(code),
        patch=as_text(file.patch()),
        path=as_text(change.path),
        old_path=as_text(change.old_path),
        file_language=file.language.name,
        kind=file.kind,
        functions=list(change.functions),
    )


def _statement(edit: FunctionEdit, row: hunks.Row) -> dict[str, Any]:
    """The expressions are the parts that differ, where a statement has both sides."""
    expressions = changed_expressions(row.old, row.new) if row.old and row.new else (None, None)
    sides = (
        ("before", "old", edit.structure.before, row.old, expressions[0]),
        ("after", "new", edit.structure.after, row.new, expressions[1]),
    )
    fields: dict[str, Any] = {}
    for name, age, part, statement, expression in sides:
        fields |= dict.fromkeys((name, f"{age}_line", f"{age}_expression"))
        if part and statement:
            fields[name] = as_text(source_of(part.body, range(statement.start, statement.end))).rstrip()
            fields[f"{age}_line"] = part.line(statement)
        if part and expression:
            fields[f"{age}_expression"] = as_text(source_of(part.body, expression))
    return fields


def _digest(function: bytes) -> int:
    """The same whatever the spacing."""
    return hash(b"".join(function.split()))
