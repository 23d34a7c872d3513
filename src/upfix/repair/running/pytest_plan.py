"""What a traced run of pytest has shown, and so which tests a variant needs, in which order."""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import lru_cache

from upfix.code.edits import Edit, apply_edits
from upfix.code.languages import PYTHON
from upfix.code.unit import Part, unit_of
from upfix.repair.variant import Mutation


@dataclass(frozen=True, slots=True)
class PytestPlan:
    failing: list[str]
    seconds: dict[str, float]
    """Of CPU time, for each test that was traced."""
    startup_seconds: float
    reach: dict[str, list[str]]
    """The tests that run each function. One that also runs while modules are imported is left out."""

    def can_swap(self, source: bytes, mutation: Mutation) -> bool:
        """Is it enough to give a function new code, after the tests have been collected?"""
        return self._function(source, mutation) is not None

    def reaching(self, path: str, parts: Collection[Part]) -> list[str]:
        """The tests that may run these functions."""
        known = [self.reach.get(_key(path, part), list(self.seconds)) for part in parts]
        return list(dict.fromkeys(test for tests in known for test in tests))

    def as_json(self, failing: list[str], wanted: list[str], **more: object) -> bytes:
        """For the plugin."""
        return json.dumps({"failing": failing, "wanted": wanted, "seconds": self.seconds, **more}).encode()

    def with_swaps(self, path: str, source: bytes, variants: Mapping[int, Mutation]) -> bytes:
        swaps = {}
        for number, mutation in variants.items():
            part = self._function(source, mutation)
            assert part
            outer = part
            while outer.parent and outer.parent.name:
                outer = outer.parent
            old, new = (_alone(outer, edits).decode("latin-1") for edits in ((), mutation.edits))
            swaps[number] = {"old": old, "new": new, "function": _key(path, part)}
        reach = {swap["function"]: self.reach[swap["function"]] for swap in swaps.values()}
        return self.as_json(self.failing, list(self.seconds), path=path, swaps=swaps, reach=reach)

    def _function(self, source: bytes, mutation: Mutation) -> Part | None:
        start, end = min(edit.start for edit in mutation.edits), max(edit.end for edit in mutation.edits)
        part = unit_of(source, PYTHON).part_at(max(start - 1, 0))
        in_body = part.head is not None and part.span(part.head, part.head)[1] <= start and end <= part.end + 1
        return part if in_body and _key(mutation.path, part) in self.reach else None


def reach_of(lines: Mapping[str, Collection[tuple[str, int]]], sources: Mapping[str, bytes]) -> dict[str, list[str]]:
    """From the lines that each test ran. Those that ran outside any test go by an empty name."""
    found: defaultdict[str, dict[str, None]] = defaultdict(dict)
    imported = {path for path, _ in lines.get("", ())}
    for test, ran in lines.items():
        for path, line in ran:
            if path in imported and (key := _functions_by_line(path, sources[path]).get(line)):
                found[key][test] = None
    return {key: list(tests) for key, tests in found.items() if "" not in tests}


@lru_cache(maxsize=256)
def _functions_by_line(path: str, source: bytes) -> dict[int, str]:
    unit = unit_of(source, PYTHON)
    found: dict[int, str] = {}
    for part in unit.parts[1:]:
        if part.head:
            lines = range(unit.line(part.span(part.head, part.head)[1]) + 1, unit.line(part.end) + 1)
            found |= dict.fromkeys(lines, _key(path, part))
    return found


def _key(path: str, part: Part) -> str:
    """It stays the same when lines move."""
    outer = _key(path, part.parent) if part.parent else path
    return f"{outer}:{_class_of(part).decode(errors='replace')}.{part.name}"


def _class_of(part: Part) -> bytes:
    heads = part.statement.ancestors() if part.statement else ()
    return next((head.words[1] for head in heads if head.words[:1] == (b"class",)), b"")


def _alone(part: Part, edits: Collection[Edit]) -> bytes:
    """A module that holds only this function, with its own line numbers. Its class's name is that of private names."""
    source = part.unit.source
    start, end = source.rfind(b"\n", 0, part.start) + 1, source.find(b"\n", part.end) + 1 or len(source)
    code = apply_edits(source[start:end], (Edit(edit.start - start, edit.end - start, edit.text) for edit in edits))
    head = b"class %b:" % name if (name := _class_of(part)) else b"if True:" if code[:1].isspace() else b""
    return head + b"\n" * source.count(b"\n", 0, start) + code
