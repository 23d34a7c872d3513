"""Where the fault may be: a cost for each line, from coverage, from what failing runs print, or from the user."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from upfix.code.align import align
from upfix.code.flow import split_assignment
from upfix.code.languages import language_of
from upfix.code.unit import Part, Unit, unit_of
from upfix.errors import InputError
from upfix.repair.place import NOT_RUN_COST, Place
from upfix.repair.project import Project
from upfix.repair.running.tracing import Spectrum
from upfix.repair.suite import flowing_into, statement_on
from upfix.repair.symptoms import Fault, Symptoms, matching_path, own_frames

Suspicion = dict[str, dict[int, float]]
"""By path and line, how unlikely it is to hold the fault: 0 for the likeliest. Other lines are not edited first."""

_NOT_NAMED_COST = 2.0
_FILE_SCOPE_COST = 1.5
_FRAMES_READ, _LEAK_FRAMES_READ = 3, 6
"""Memory is lost by a caller of the function that allocates it, often far up the stack."""
_COSTS_BY_CALL_DEPTH = (0, 0.7, 1, 1.2, 1.4, 1.5, 1.6)
_WINDOW_LINES = 120
_SMALL_PROGRAM_LINES = 60
_LOOPING_SHARE = 0.01
"""In a run that hangs, a line that ran this often, against the most frequent, is in the endless loop."""
_USED_NAME = re.compile(rb"\b[A-Za-z_]\w{2,}")


@dataclass(frozen=True, slots=True)
class Location:
    """What `--at` names: a line, or all the lines of a function."""

    path: str
    lines: range
    whole_function: bool = False


def read_location(spec: str, sources: Mapping[str, bytes]) -> Location:
    name, _, where = spec.rpartition(":")
    if not name or not where:
        raise InputError(f"--at takes FILE:LINE or FILE:FUNCTION, not {spec}")
    name, _, scope = name.partition(":")
    if (path := matching_path(name, sources)) is None:
        raise InputError(f"--at: {name} is not one source file of the tree")
    source = sources[path]
    if where.isdecimal():
        if not 1 <= int(where) <= source.count(b"\n") + 1:
            raise InputError(f"--at: {path} has no line {where}")
        return Location(path, range(int(where), int(where) + 1))
    wanted = f"{scope}:{where}" if scope else where
    for function in _unit(path, sources).parts[1:]:
        if wanted == function.name or wanted.encode() == function.bare_name:
            return Location(path, _lines(function), whole_function=True)
    raise InputError(f"--at: {path} has no function {wanted}")


def from_locations(locations: Sequence[Location]) -> Suspicion:
    found: Suspicion = {}
    for location in locations:
        near = {} if location.whole_function else {location.lines[0] + by: 2.0 for by in (-2, -1, 1, 2)}
        found[location.path] = near | found.get(location.path, {}) | dict.fromkeys(location.lines, 0.0)
    return found


def from_spectra(
    failing: Sequence[Spectrum], passing: Sequence[Spectrum], sources: Mapping[str, bytes], *, hangs: bool = False
) -> Suspicion:
    """By Ochiai's formula; and in a large program, a line that runs often has been tested well, unless it hangs.

    Without coverage, all lines are alike.
    """
    failed, passed = (Spectrum(key for spectrum in group for key in +spectrum) for group in (failing, passing))
    paths = {path for path, _ in failed}
    measured = sorted({key for spectrum in (*failing, *passing) for key in spectrum if key[0] in paths})
    is_large = len(measured) > _SMALL_PROGRAM_LINES
    most = max((count for spectrum in failing for count in spectrum.values()), default=0)
    costs = {}
    for key in failed:
        costs[key] = -1.5 * math.log(failed[key] / math.sqrt(len(failing) * (failed[key] + passed[key])))
        runs = max(spectrum[key] for spectrum in failing)
        if is_large and hangs:
            costs[key] += _NOT_NAMED_COST * (runs < _LOOPING_SHARE * most)
        elif is_large:
            costs[key] += min(1, 0.2 * math.log(runs))
    not_run = NOT_RUN_COST + is_large * max(costs.values(), default=0)
    found: Suspicion = {}
    for key in measured:
        found.setdefault(key[0], {})[key[1]] = costs.get(key, not_run)
    return found or everywhere(sources)


def everywhere(sources: Mapping[str, bytes]) -> Suspicion:
    return {path: dict.fromkeys(range(1, source.count(b"\n") + 2), 0.0) for path, source in sources.items()}


def with_symptoms(suspicion: Suspicion, symptoms: Symptoms, sources: Mapping[str, bytes]) -> Suspicion:
    """Put first a report's frames and the data that flows into them, and else what a failing test calls."""
    hints: dict[tuple[str, int], float] = {}
    for path, lines, cost in _reported(symptoms, sources):
        hints.update({(path, line): min(cost, hints.get((path, line), cost)) for line in lines})
    if not hints and sum(map(len, suspicion.values())) > _SMALL_PROGRAM_LINES:
        for path, lines, cost in _called(symptoms, suspicion, sources):
            hints.update({(path, line): min(cost, hints.get((path, line), cost)) for line in lines})
    found = {
        path: {
            line: cost + min(hints.get((path, line), _NOT_NAMED_COST), _NOT_NAMED_COST) * bool(hints)
            for line, cost in table.items()
        }
        for path, table in suspicion.items()
    }
    least = min((cost for table in found.values() for cost in table.values()), default=0)
    found = {path: {line: cost - least for line, cost in table.items()} for path, table in found.items()}
    for stack in symptoms.stacks if symptoms.fault is not Fault.LEAK else ():  # a crash may have cut counts short
        for frame in own_frames(stack, sources)[:_FRAMES_READ]:
            table = found.setdefault(frame.path, {})
            table[frame.line] = min(hints[frame.path, frame.line], table.get(frame.line, math.inf))
    return found


def with_definitions(suspicion: Suspicion, imported: Spectrum, sources: Mapping[str, bytes]) -> Suspicion:
    """In Python, the assignments outside functions whose names a suspect line reads."""
    read: dict[bytes, float] = {}
    for path, table in suspicion.items():
        lines = sources[path].split(b"\n")
        for line, cost in sorted(table.items(), key=lambda item: -item[1]):
            for name in _USED_NAME.findall(b"".join(lines[line - 1 : line])):
                read[name] = min(cost, read.get(name, cost))
    found = {path: dict(table) for path, table in suspicion.items()}
    for path in sorted({path for path, _ in imported}):
        top = _unit(path, sources).top
        for statement in reversed(top.body.code):
            if (name := split_assignment(statement.words)[0]) in read:
                first, last = map(top.unit.line, top.span(statement, statement))
                found.setdefault(path, {}).update(dict.fromkeys(range(first, last + 1), read[name] + 0.5))
                read |= {word: read[name] for word in statement.words if word not in read}
    return found


def carried(costs: Mapping[int, float], before: bytes, after: bytes) -> dict[int, float]:
    """The costs of the lines of `before`, for those of `after`. A new line is as suspect as the most suspect."""
    lines = after.split(b"\n")
    kept = {block.b + n + 1: block.a + n + 1 for block in align(before.split(b"\n"), lines) for n in range(block.size)}
    new = {line: min(costs.values(), default=0) for line in range(1, len(lines) + 1) if line not in kept}
    return new | {line: costs[old] for line, old in kept.items() if old in costs}


def places(
    project: Project, suspicion: Suspicion, files: Mapping[str, bytes], symptoms: Symptoms, *, confined: bool = False
) -> list[Place]:
    """The functions that hold a suspect line, and the rest of their files, the most suspect first.

    `files` are the project's as a variant has them. Where `confined`, no other line may change.
    """
    found, first = [], all(source is project.sources[path] for path, source in files.items())
    for path, table in suspicion.items():
        unit, left = _unit(path, files), dict(table)
        allowed = frozenset(table) if confined else None
        for part in reversed(unit.parts) if table else ():
            lines = _lines(part)
            # In Python, the head of a function runs when it is defined.
            own = lines[_head_lines(part) :] if unit.language.indented and not confined else lines
            windows = _windows(lines, {line: left.pop(line) for line in own if line in left})
            if not (windows or part.name or unit.language.indented or confined):
                windows = [(lines, {0: min(table.values()) + _FILE_SCOPE_COST})]
            if not part.name.startswith("test_"):
                found += [Place(project, path, part, *window, symptoms, 0, first, allowed) for window in windows]
    found.sort(key=lambda place: (place.least_cost, not place.is_function, place.path, place.lines.start))
    return [replace(place, rank=rank) for rank, place in enumerate(found)]


def _unit(path: str, sources: Mapping[str, bytes]) -> Unit:
    return unit_of(sources[path], language_of(path))


def _lines(part: Part) -> range:
    return range(part.unit.line(part.start), part.unit.line(max(part.end - 1, 0)) + 1)


def _head_lines(part: Part) -> int:
    """None of a function whose body starts on them."""
    if not (part.head and part.head.opener):
        return 0
    return part.unit.source.count(b"\n", part.start, part.span(part.head, part.head)[1]) + 1


def _windows(lines: range, costs: Mapping[int, float]) -> list[tuple[range, dict[int, float]]]:
    """The stretches of `lines` that hold a suspect one, each with its costs."""
    stretches = (lines[start : start + _WINDOW_LINES] for start in range(0, len(lines), _WINDOW_LINES) if costs)
    return [(some, own) for some in stretches if (own := {line: costs[line] for line in some if line in costs})]


def _reported(symptoms: Symptoms, sources: Mapping[str, bytes]) -> Iterator[tuple[str, range, float]]:
    """The lines of the stacks' frames, the statements whose data they read, and their functions."""
    leaks = symptoms.fault is Fault.LEAK
    for order, stack in enumerate(symptoms.stacks):
        for depth, frame in enumerate(own_frames(stack, sources)[: _LEAK_FRAMES_READ if leaks else _FRAMES_READ]):
            cost = (0.1 if leaks else 0.7) * depth + 0.3 * min(order, 2)
            yield frame.path, range(frame.line, frame.line + 1), cost
            if (found := statement_on(frame.path, sources[frame.path], frame.line)) and found[0].name:
                part, statement = found
                yield frame.path, _lines(part), cost + (0 if leaks else 0.8)
                for line in map(part.line, flowing_into(part, statement)):
                    yield frame.path, range(line, line + 1), cost + 0.5


def _called(
    symptoms: Symptoms, suspicion: Suspicion, sources: Mapping[str, bytes]
) -> Iterator[tuple[str, range, float]]:
    """The functions that the failing tests or their messages name, and then those that these use."""
    said = b" ".join(re.findall(rb"(?im)^.*(?:fail|not ok|error|assert|expected).*$", symptoms.text))
    words = set(_USED_NAME.findall(said + b" " + symptoms.tests)) | set(re.findall(rb"\btest_(\w+)", said))
    left = [(path, part) for path in suspicion for part in _unit(path, sources).parts[1:]]
    for cost in _COSTS_BY_CALL_DEPTH:
        named = [(path, part) for path, part in left if _is_named(part, words)]
        yield from ((path, _lines(part), cost) for path, part in named)
        left = [(path, part) for path, part in left if not _is_named(part, words)]
        words = {word for _, part in named for word in _USED_NAME.findall(part.unit.source, part.start, part.end)}


def _is_named(part: Part, words: set[bytes]) -> bool:
    """A special method, such as a constructor, is called by way of its class."""
    if not part.name.startswith("__") or not part.statement:
        return part.bare_name in words
    return any(not words.isdisjoint(head.words[1:2]) for head in part.statement.ancestors())
