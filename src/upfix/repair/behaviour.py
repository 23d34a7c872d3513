"""What a patch does to inputs that worked before: those that the tests give its functions, and mutations of them.

Each changed function gets both its bodies, as twins, and `running/twin.h` or `running/twin.py` runs them side by side.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from upfix.code.edits import Edit, apply_edits
from upfix.code.languages import language_of
from upfix.code.types import Type
from upfix.code.unit import Part, unit_of
from upfix.repair.diagnosis import Diagnosis
from upfix.repair.edits.scope import Variable, scope_of
from upfix.repair.place import Place
from upfix.repair.project import Category, Project
from upfix.repair.running.schemata import with_own_labels
from upfix.repair.running.workspace import Workspace, reporting
from upfix.repair.suite import with_marks
from upfix.repair.symptoms import Symptoms
from upfix.repair.variant import Variant

_HEADER = Path(__file__).with_name("running") / "twin.h"
_CASES_RUN = 4
_SLOWDOWN_ALLOWED = 2


@dataclass(frozen=True, slots=True)
class Comparison:
    """Counts of inputs on which the old code returned."""

    same: int = 0
    changed: int = 0
    broken: int = 0
    """The new code crashes or hangs."""
    of_passing_tests: bool = False
    """No change is counted that comes from a test that failed, where one is wanted."""

    @property
    def total(self) -> int:
        return self.same + self.changed + self.broken

    @property
    def changed_share(self) -> float:
        return self.changed / (self.total or 1)


class DifferentialTester:
    def __init__(self, diagnosis: Diagnosis) -> None:
        self._diagnosis = diagnosis

    def close(self) -> None:
        if "_workspace" in vars(self):
            self._workspace.close()

    def compare(self, variant: Variant) -> Comparison:
        """It is empty where no function can be run twice, as with `main`, or the result does not build."""
        project, pairs = self._diagnosis.project, {path: _changed(variant, path) for path in variant.changed}
        edits = {path: [e for pair in pairs[path] for e in _paired(project, path, *pair)] for path in pairs}
        if not any(edits.values()):
            return Comparison()
        workspace, task, plan = self._workspace, self._diagnosis.task, self._diagnosis.trace.plan
        paired = {path: apply_edits(source, edits[path]) for path, source in variant.changed.items()}
        marked = self._marked_tests
        workspace.put(marked | paired)
        log = workspace.box.spare / "twin"
        log.unlink(missing_ok=True)
        log.touch()
        env = reporting("symbolize=0:detect_leaks=0") | {"UPFIX_TWIN": str(log)}
        if any(language_of(path).indented for path in pairs):
            env |= workspace.python_helpers()
        else:
            env |= workspace.compiler_flags(f"-w -include {_HEADER}")
        if plan:
            tests = [test for path in pairs for test in plan.reaching(path, [old for old, _ in pairs[path]])]
            (workspace.box.spare / "plan").write_bytes(plan.as_json([], [t for t in tests if t not in plan.failing]))
            env["UPFIX_PLAN"] = str(workspace.box.spare / "plan")
        if not (built := workspace.build(env).ok) and marked:  # a mark cannot stand before every case
            marked = self._marked_tests = {}
            workspace.put(paired)
            built = workspace.build(env).ok
        if built:
            for case in task.cases[:_CASES_RUN]:
                workspace.test(case, env, _SLOWDOWN_ALLOWED * task.timeout)
        counts = Counter(log.read_bytes().split() if log.is_file() else ())
        return Comparison(counts[b"same"], counts[b"changed"], counts[b"broken"], of_passing_tests=bool(plan or marked))

    @cached_property
    def _marked_tests(self) -> dict[str, bytes]:
        """Each case of C or C++ says whether it failed, where that is known."""
        cases, failing = self._diagnosis.test_cases, self._diagnosis.trace.cases
        marks = {case: b"(upfix_twin_in_failing_case = %d)" % (case in failing) for case in cases}
        return with_marks(marks) if failing else {}

    @cached_property
    def _workspace(self) -> Workspace:
        return self._diagnosis.new_workspace()


def _changed(variant: Variant, path: str) -> list[tuple[Part, Part]]:
    """Each function whose own text differs, before and after."""
    before, after = (unit_of(source, language_of(path)).parts for source in (variant.start[path], variant.source(path)))
    pairs = zip(before[1:], after[1:], strict=True) if len(before) == len(after) else ()
    found = [(old, new) for old, new in pairs if old.text != new.text and old.name == new.name]
    return [(old, new) for old, new in found if not any(new.parent is other for _, other in found)]


def _paired(project: Project, path: str, old: Part, new: Part) -> list[Edit]:
    """Of the new file."""
    if not (old.head and new.head):
        return []
    if new.unit.language.indented:
        return _paired_in_python(old, new)
    if not (old.head.opener and old.head.closer and new.head.opener and new.head.closer):
        return []
    calls = list(_calls(Place(project, path, old, range(0), {}, Symptoms())))
    if not calls:
        return []
    start, end = new.span(new.head.opener, new.head.closer)
    old_body = with_own_labels(old.unit.source[slice(*old.span(old.head.opener, old.head.closer))], 0)
    cases = b"".join(b"case %d: {%b upfix_twin_end();}\n" % row for row in enumerate(calls))
    opening = b"{switch (upfix_twin_begin(%d)) {%b} if (upfix_twin_old) %b else " % (len(calls), cases, old_body)
    return [Edit(start, start, opening), Edit(end, end, b"}")]


def _paired_in_python(old: Part, new: Part) -> list[Edit]:
    assert old.head and new.head
    if new.head.words[0] != b"def":
        return []
    source, at = new.unit.source, new.span(new.head, new.head)[0]
    margin = b"\n" + source[source.rfind(b"\n", 0, at) + 1 : at]
    copy = old.unit.source[old.span(old.head, old.head)[0] : old.end].replace(old.bare_name + b"(", b"_upfix_old(", 1)
    decorator = b"@__import__('upfix_twin').paired_with(_upfix_old)"
    return [Edit(new.start, new.start, copy + margin), Edit(at, at, decorator + margin)]


def _calls(place: Place) -> Iterator[bytes]:
    """Code of C that calls the function and looks at what it did: with its own arguments, and with each varied."""
    scope, part = scope_of(place), place.part
    parameters = scope.parameters
    is_special = "::" in part.name and not scope.result.base  # a constructor or a destructor
    if not parameters or part.name == "main" or is_special or b"operator" in part.name.encode():
        return
    ways: list[dict[bytes, bytes]] = [{}]
    ways += [{parameter.name: value} for parameter in parameters for value in _mutations(place, parameter)]
    for way in ways:
        given = {p.name: b"upfix_argument" if p.name in way else p.name for p in parameters}
        setup = b"".join(b"__typeof__(%b) upfix_argument = (__typeof__(%b))(%b);" % (n, n, v) for n, v in way.items())
        call = b"%b(%b)" % (part.bare_name, b", ".join(given.values()))
        looks = [_look(place, p.type, given[p.name], whole=_is_followed(place, p)) for p in parameters]
        if scope.result.base[-1:] != (b"void",) or scope.result.pointers:
            call = b"__typeof__(%b) upfix_result = %b" % (call, call)
            looks.append(_look(place, scope.result, b"upfix_result", whole=False))
        yield b"%b %b; %b" % (setup, call, b"".join(looks))


def _mutations(place: Place, parameter: Variable) -> list[bytes]:
    name = parameter.name
    if parameter.category is Category.INTEGER:
        return [b"0", name + b" + 1", name + b" - 1"]
    if parameter.category is not Category.POINTER:
        return []
    if _is_string(place, parameter.type):
        length = b"upfix_twin_length(%b)" % name
        return [
            b"0",
            *(b"upfix_twin_prefix(%b, %b)" % (name, n) for n in (b"0", length + b" / 2", length + b" * 9 / 10")),
        ]
    return [b"0", *([b"upfix_twin_zeroed(1, sizeof *%b)" % name] if _is_followed(place, parameter) else [])]


def _look(place: Place, given: Type, name: bytes, *, whole: bool) -> bytes:
    """`whole` is for a pointer to something whose size is known."""
    category = place.project.category(place.path, given)
    if category in (Category.INTEGER, Category.REAL):
        return b"upfix_twin_see(&%b, sizeof %b, 1);" % (name, name) if name == b"upfix_result" else b""
    if category is not Category.POINTER or given.base == (b"function",):
        return b""
    size = b"upfix_twin_length(%b)" % name if _is_string(place, given) else b"sizeof *" + name if whole else b"0"
    return b"upfix_twin_see((const void *)%b, %b, %d);" % (name, size, _is_string(place, given))


def _is_string(place: Place, given: Type) -> bool:
    given = place.project.expanded(place.path, given)
    return given.pointers == 1 and given.base[-1:] == (b"char",)


def _is_followed(place: Place, parameter: Variable) -> bool:
    body = place.text.partition(b"{")[2]
    return re.search(rb"\b%b\s*(->|\[)|[=(,!]\s*\*%b\b" % (parameter.name, parameter.name), body) is not None
