"""Where the fault may be: a cost for each line, from coverage, from what failing runs print, or from the user."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product

from tree_sitter import Node

from upfix.code.align import align
from upfix.code.languages import language_of
from upfix.code.syntax import functions, parse
from upfix.errors import InputError
from upfix.repair.place import Place, part, text
from upfix.repair.running.spectra import Spectrum
from upfix.repair.symptoms import Frame, Symptoms

Suspicion = dict[str, dict[int, float]]
"""By path and line, how unlikely it is to hold the fault: 0 for the likeliest. Other lines are not edited first."""

_NOT_RUN_COST = 3.5
_NOT_NAMED_COST = 2.0
_FILE_SCOPE_COST = 1.5
_FRAMES_READ = 3
_WINDOW_LINES = 120
_SMALL_PROGRAM_LINES = 60
_CALL = re.compile(rb"\b([A-Za-z_]\w{2,})\s*\(")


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
    for function in functions(source, language_of(path)):
        if wanted in (function.name, _short_name(function.name)):
            return Location(path, range(function.first_line, function.last_line + 1), whole_function=True)
    raise InputError(f"--at: {path} has no function {wanted}")


def matching_path(name: str, sources: Mapping[str, bytes]) -> str | None:
    """The file that a tool means by `name`, which may start at another folder."""
    name = "/" + re.sub(r"^(\.\.?/)+", "", name)
    if ending := [path for path in sources if name.endswith("/" + path)]:
        return max(ending, key=len)
    below = [path for path in sources if path.endswith(name)]
    return below[0] if len(below) == 1 else None


def from_locations(locations: Sequence[Location]) -> Suspicion:
    found: Suspicion = {}
    for location in locations:
        near = {} if location.whole_function else {location.lines[0] + by: 2.0 for by in (-2, -1, 1, 2)}
        found[location.path] = near | found.get(location.path, {}) | dict.fromkeys(location.lines, 0.0)
    return found


def from_spectra(failing: Sequence[Spectrum], passing: Sequence[Spectrum], sources: Mapping[str, bytes]) -> Suspicion:
    """By Ochiai's formula; and in a large program, a line that runs often has been tested well.

    Without coverage, all lines are alike.
    """
    found: Suspicion = {}
    paths = {path for spectrum in failing for path, _ in +spectrum}
    measured = sorted({key for spectrum in (*failing, *passing) for key in spectrum if key[0] in paths})
    for key in measured:
        failed, passed = (sum(spectrum[key] > 0 for spectrum in group) for group in (failing, passing))
        cost = -1.5 * math.log(failed / math.sqrt(len(failing) * (failed + passed))) if failed else _NOT_RUN_COST
        if failed and len(measured) > _SMALL_PROGRAM_LINES:
            cost += min(1, 0.2 * math.log(max(spectrum[key] for spectrum in failing)))
        found.setdefault(key[0], {})[key[1]] = cost
    return found or everywhere(sources)


def everywhere(sources: Mapping[str, bytes]) -> Suspicion:
    return {path: dict.fromkeys(range(1, source.count(b"\n") + 2), 0.0) for path, source in sources.items()}


def with_symptoms(
    suspicion: Suspicion, symptoms: Symptoms, sources: Mapping[str, bytes], tests: Mapping[str, bytes]
) -> Suspicion:
    """Put first the lines of a report's frames, their functions, and the functions that a failing test names."""
    hints: dict[tuple[str, int], float] = {}

    def hint(path: str, lines: range, cost: float) -> None:
        hints.update({(path, line): min(cost, hints.get((path, line), cost)) for line in lines})

    for order, stack in enumerate(symptoms.stacks):
        for depth, frame in enumerate(own_frames(stack, sources)[:_FRAMES_READ]):
            cost = 0.7 * depth + 0.3 * min(order, 2)
            hint(frame.path, range(frame.line, frame.line + 1), cost)
            for function in functions(sources[frame.path], language_of(frame.path)):
                if function.first_line <= frame.line <= function.last_line:
                    hint(frame.path, range(function.first_line, function.last_line + 1), cost + 0.8)
    if not hints and sum(map(len, suspicion.values())) > _SMALL_PROGRAM_LINES:
        for path, lines, cost in _named_functions(symptoms, {path: sources[path] for path in suspicion}, tests):
            hint(path, lines, cost)
    if not hints:
        return suspicion
    found = {
        path: {
            line: cost + min(hints.get((path, line), _NOT_NAMED_COST), _NOT_NAMED_COST) for line, cost in table.items()
        }
        for path, table in suspicion.items()
    }
    for stack in symptoms.stacks:  # counts that a crash cut short may lack these
        for frame in own_frames(stack, sources)[:_FRAMES_READ]:
            found.setdefault(frame.path, {})[frame.line] = hints[frame.path, frame.line]
    return found


def own_frames(stack: Sequence[Frame], sources: Mapping[str, bytes]) -> list[Frame]:
    return [Frame(path, frame.line) for frame in stack if (path := matching_path(frame.path, sources))]


def carried(costs: Mapping[int, float], before: bytes, after: bytes) -> dict[int, float]:
    """The costs of the lines of `before`, for those of `after`. A new line is as suspect as the most suspect."""
    lines = after.split(b"\n")
    kept = {block.b + n + 1: block.a + n + 1 for block in align(before.split(b"\n"), lines) for n in range(block.size)}
    new = {line: min(costs.values(), default=0) for line in range(1, len(lines) + 1) if line not in kept}
    return new | {line: costs[old] for line, old in kept.items() if old in costs}


def places(suspicion: Suspicion, source_of: Mapping[str, bytes], symptoms: Symptoms, *, first: bool) -> list[Place]:
    """The functions that hold a suspect line, and the rest of their files, the most suspect first."""
    found = []
    for path, table in suspicion.items():
        source = source_of[path]
        tree = parse(source, language_of(path))
        if tree is None or not table:
            continue
        outside = dict(table)
        for node in _outermost_functions(tree.root_node):
            lines = range(node.start_point.row + 1, node.end_point.row + 2)
            costs = {line: outside.pop(line) for line in lines if line in outside}
            only_defined = path.endswith(".py") and list(costs) == [lines[0]] and len(lines) > 1 and len(table) > 5
            if not only_defined and not text(part(node, "name")).startswith(b"test_"):
                found += [
                    Place(path, source, node, *window, symptoms, first=first) for window in _windows(lines, costs)
                ]
        lines = range(1, source.count(b"\n") + 2)
        windows = _windows(lines, outside) or [(lines, {0: min(table.values()) + _FILE_SCOPE_COST})]
        found += [Place(path, source, tree.root_node, *window, symptoms, first=first) for window in windows]
    found.sort(key=lambda place: (place.least_cost, place.node.parent is None))
    return [replace(place, rank=rank) for rank, place in enumerate(found)]


def _windows(lines: range, costs: Mapping[int, float]) -> list[tuple[range, dict[int, float]]]:
    """The stretches of `lines` that hold a suspect one, each with its costs."""
    stretches = (lines[start : start + _WINDOW_LINES] for start in range(0, len(lines), _WINDOW_LINES))
    return [(some, own) for some in stretches if (own := {line: costs[line] for line in some if line in costs})]


def _outermost_functions(node: Node) -> Iterator[Node]:
    for child in node.named_children:
        if child.type == "function_definition":
            yield child
        elif not child.type.endswith(("expression", "expression_statement", "initializer_list")):
            yield from _outermost_functions(child)


def _named_functions(
    symptoms: Symptoms, sources: Mapping[str, bytes], tests: Mapping[str, bytes]
) -> Iterator[tuple[str, range, float]]:
    """Those that the lines about a failure name, or that a test calls where it failed; then those that they call."""
    said = b" ".join(re.findall(rb"(?im)^.*(?:fail|not ok|error|assert|expected).*$", symptoms.text))
    nearby = b""
    for frame in (frame for stack in symptoms.stacks for frame in own_frames(stack, tests)):
        *before, line = tests[frame.path].split(b"\n")[max(0, frame.line - 4) : frame.line] or [b""]
        said, nearby = said + line, b" ".join([nearby, *before])
    for name, test in product(sorted(set(re.findall(rb"\btest\w+", said)))[:20], tests.values()):
        nearby += b" ".join(re.findall(rb"(?s)\b%b\([^()]*\)\s*[{:].{0,400}?(?:\n\S|\Z)" % name, test))
    defined = [(path, found) for path, source in sources.items() for found in functions(source, language_of(path))]
    words = set(re.findall(rb"\w+", said)) | set(re.findall(rb"\btest_(\w+)", said))
    for cost in (0, 0.7, 1, 1.2, 1.4, 1.5, 1.6):
        named = [(path, f) for path, f in defined if _short_name(f.name).encode() in words]
        yield from ((path, range(f.first_line, f.last_line + 1), cost) for path, f in named)
        words = set(_CALL.findall(b" ".join([nearby, *(sources[path][f.start : f.end] for path, f in named)])))


def _short_name(name: str) -> str:
    return re.split(r"::|\.", name)[-1]
