"""The cases of a project's test programs, which of them fail, and the code that leads to a failed assertion."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from upfix.code.brackets import arguments_at
from upfix.code.edits import Edit, apply_edits
from upfix.code.flow import children, variables
from upfix.code.languages import language_of
from upfix.code.statements import Kind, Statement
from upfix.code.unit import Part, unit_of
from upfix.repair.symptoms import Symptoms, own_frames

_RUNS_CASES = re.compile(rb"\bmain\s*\(|^[A-Z_]*TEST\w*\s*\(", re.MULTILINE)
_FIXTURES = re.compile(r"(?i)set_?up|tear_?down")
_FAILURE = re.compile(rb"(?im)^.*(?:\bfail(?:ed|ure)?\b|\bnot ok\b|^error\b|\bassertion\b).*$")
_BETWEEN_PIECES = re.compile(rb"\s{2,}|\t|: |^\W*\w*\]|^\s*\d+| \[|- FAIL")
_EXPECTS_EXCEPTION = re.compile(rb"(?:\braises|assertRaises\w*)\(\s*(?:\w+\.)*(\w+)")
_SHORTEST_QUOTE = 8
"""Less of a failure's message is found in a case's text by chance."""


@dataclass(frozen=True, slots=True)
class TestCase:
    """A test function, or a stretch of `main` that shares no variable with the rest."""

    __test__ = False
    path: str
    name: str
    part: Part
    start: int
    """For C and C++, a declaration can be put at this offset, and then runs first."""
    end: int

    @property
    def text(self) -> bytes:
        return self.part.unit.source[self.start : self.end]

    @property
    def lines(self) -> range:
        return range(self.part.unit.line(self.start), self.part.unit.line(self.end) + 1)


def cases_in(tests: Mapping[str, bytes]) -> list[TestCase]:
    found: list[TestCase] = []
    for path, source in tests.items():
        language = language_of(path)
        if language.indented:
            parts = (part for part in unit_of(source, language).top.children if part.name.startswith("test"))
            found += (TestCase(path, part.name, part, part.start, part.end) for part in parts)
        elif _RUNS_CASES.search(source):
            found += (case for part in unit_of(source, language).parts[1:] for case in _compiled_cases(path, part))
    return found


def failing_cases(cases: Sequence[TestCase], symptoms: Symptoms, tests: Mapping[str, bytes]) -> list[TestCase]:
    """Those that the output points into, or else names, or else quotes from."""
    frames = [frame for stack in symptoms.stacks for frame in own_frames(stack, tests)]
    entered = [case for case in cases if any(f.path == case.path and f.line in case.lines for f in frames)]
    # A crash's stack also passes through `main`.
    if found := [case for case in entered if case.name != "main"] or entered:
        return found
    lines = _FAILURE.findall(symptoms.text)
    words = {word.decode(errors="replace") for line in lines for word in re.findall(rb"\w+", line)}
    if found := [case for case in cases if case.name in words and case.name != "main"]:
        return found
    pieces = {piece.strip() for line in lines for piece in _BETWEEN_PIECES.split(line)}
    quoting = (
        [case for case in cases if piece in case.text] for piece in sorted(pieces) if len(piece) >= _SHORTEST_QUOTE
    )
    return list(dict.fromkeys(found[0] for found in quoting if len(found) == 1))


def with_marks(marks: Mapping[TestCase, bytes]) -> dict[str, bytes]:
    """The test files of C and C++, where each case first evaluates its mark, an `int`. No line moves."""
    edits: defaultdict[tuple[str, bytes], list[Edit]] = defaultdict(list)
    for number, (case, mark) in enumerate(marks.items()):
        if case.part.unit.language.preprocessed:
            declaration = b" int upfix_case_%d = %b; " % (number, mark)
            edits[case.path, case.part.unit.source].append(Edit(case.start, case.start, declaration))
    return {path: apply_edits(source, own) for (path, source), own in edits.items()}


def failed_assertions(symptoms: Symptoms, tests: Mapping[str, bytes]) -> bytes:
    """Each statement of a test that the output points at, with the earlier ones whose data flows into it."""
    pieces = []
    for frame in dict.fromkeys(frame for stack in symptoms.stacks for frame in own_frames(stack, tests)):
        if found := statement_on(frame.path, tests[frame.path], frame.line):
            part, statement = found
            for step in (statement, *flowing_into(part, statement), *statement.ancestors()):
                if step is not part.head:
                    pieces.append(part.unit.source[slice(*part.span(step, step))])
    return b"\n".join(dict.fromkeys(pieces))


def expected_exception(assertions: bytes) -> bytes:
    """The one that a failed assertion waited for, where it got another, or other words."""
    found = _EXPECTS_EXCEPTION.search(assertions)
    return found[1] if found else b""


def statement_on(path: str, source: bytes, line: int) -> tuple[Part, Statement] | None:
    """The first that has a token on a line."""
    lines = source.split(b"\n")
    if not 0 < line <= len(lines) or not lines[line - 1].strip():
        return None
    offset = sum(map(len, lines[:line])) + line - 1 - len(lines[line - 1].lstrip())
    part = unit_of(source, language_of(path)).part_at(offset)
    return (part, part.statement_at(offset)) if part.body.texts else None


def flowing_into(part: Part, statement: Statement) -> Iterator[Statement]:
    """The earlier statements of its function that set what it reads, or hand that to a call; the nearest first."""
    language = part.unit.language
    wanted = {path[0] for path in variables(statement.words, language)} - {language.own_object}
    for earlier in reversed(part.body.statements[: statement.index]):
        names = {path[0] for path in variables(earlier.words, language)} - {language.own_object}
        is_check = b"assert" in b"".join(earlier.words[:3]).lower() or earlier.kind in (Kind.CONDITION, Kind.EXIT)
        if names & wanted and not is_check and earlier is not part.head:
            wanted |= names
            yield earlier


def _compiled_cases(path: str, part: Part) -> Iterator[TestCase]:
    """As Unity, Check, GoogleTest and plain programs write them."""
    head, name = part.head, part.bare_name.partition(b"(")[0]
    if not (head and head.opener and name in head.words) or _FIXTURES.search(part.name):
        return
    start = part.span(head.opener, head.opener)[1]
    given = arguments_at(head.words, head.words.index(name))
    if part.name == "main":
        starts = [start, *(part.span(cut, cut)[0] for cut in _independent(part, head))]
        yield from (TestCase(path, "main", part, *span) for span in zip(starts, [*starts[1:], part.end], strict=True))
    elif name.isupper() and b"TEST" in name and given:
        yield TestCase(path, b"".join(given[-1]).decode(errors="replace"), part, start, part.end)
    elif not given and part.unit.source.count(name + b"()") <= 1 + (b"void" not in head.words[1:]):  # else a helper
        yield TestCase(path, part.name, part, start, part.end)


def _independent(part: Part, head: Statement) -> Iterator[Statement]:
    """The statements of a function that are blocks of their own, or from which on no earlier variable is used."""
    body, language = part.body, part.unit.language
    blocks = [statement for statement in body.statements if statement.parent is head and statement.opener is statement]
    steps = [step for step in children(body, head) if not step.continues and step.kind is not Kind.DIRECTIVE]
    last_use = {path[0]: step.index for step in body.code for path in variables(step.words, language)}
    reach, cuts = 0, []
    for before, step in pairwise(steps):
        inner = body.statements[before.index : step.index]
        reach = max([reach, *(last_use[path[0]] for other in inner for path in variables(other.words, language))])
        if reach < step.index and step.kind is Kind.SIMPLE and before.kind is not Kind.LABEL:
            cuts.append(step)
    yield from sorted([*blocks, *cuts], key=lambda statement: statement.index)
