"""What the output of a failing run tells: the kind of fault, and the places that it names."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

from upfix.sandbox import Run


class Fault(StrEnum):
    NULL = "null"
    BOUNDS = "bounds"
    OVERFLOW = "overflow"
    ZERO = "zero divisor"
    FREED = "use after free"
    LEAK = "leak"
    HANG = "hang"


_FAULTS = {
    Fault.FREED: rb"use-after-free|double.free",
    Fault.NULL: rb"null pointer|points to the zero page|'NoneType'|Exception: SegFault",
    Fault.ZERO: rb"division by zero|Sanitizer: FPE|ZeroDivisionError",
    Fault.OVERFLOW: rb"integer overflow|cannot be represented|shift exponent|allocation-size-too-big|calloc-overflow",
    Fault.BOUNDS: rb"buffer-(?:over|under)flow|out of bounds|negative-size|insufficient space|stack smashing"
    rb"|Sanitizer: SEGV|IndexError|KeyError",
    Fault.LEAK: rb"detected memory leaks",
}
_SIGNALS = {-8: Fault.ZERO, -11: Fault.NULL}
_SANITIZER = re.compile(rb"(?:ERROR|WARNING): \w+Sanitizer|:\d+: runtime error: ")
_PYTHON_TRACEBACK = b"Traceback (most recent call last):"
_FRAME = re.compile(rb'File "([^"\n]+)", line (\d+)|(?<![\w./+-])([\w./+-]+\.\w{1,3}):(\d+)')
_STACK_START = re.compile(rb"(?m)^(?=\s*#0 |Traceback \(|.*: runtime error: |_{3,} .* _{3,}$)")
# Those of compilers and of Python, pytest's summary of them, tests that passed, and what only a leaked block held.
_NO_FAILURE = re.compile(
    rb"(?m)^=+ warnings summary =+$(?s:.*?)(?=^=+ |^-- Docs|\Z)|^.*:\d+(?::\d+)?: (?:warning|note|\w*Warning): .*$"
    rb"|^.*:\d+:\w+:(?:PASS|IGNORE)\b.*$|^.*:\d+:P:.*$|^Indirect leak of .*(?:\n.+)*"
)
_RAISED = re.compile(rb"(?m)^(?:E +)?(?:\w+\.)*(?!Assertion)(\w*(?:Error|Exception)|StopIteration)(?::|$)")
_NOT_RAISED = re.compile(rb"DID NOT RAISE (?:<class ')?(?:\w+\.)*(\w+)|: (\w+) not raised")
_PYTHON_DUMP = b"(most recent call first)"
# As pytest, unittest, automake, GoogleTest, TAP and CTest name one.
_FAILED_TEST = re.compile(
    rb"(?m)^(?:(?:FAILED|ERROR|FAIL):? |\[  FAILED  \] |not ok \d+ (?:- )?|\s+\d+ - (?=\S+ \())([A-Za-z_][^\s,]*)"
)
_READ_BYTES = 200_000


@dataclass(frozen=True, slots=True)
class Frame:
    """`path` is as the output spells it."""

    path: str
    line: int


@dataclass(frozen=True, slots=True)
class Symptoms:
    """Of all the failing cases of one program."""

    fault: Fault | None = None
    stacks: tuple[tuple[Frame, ...], ...] = ()
    """Each has its innermost frame first."""
    text: bytes = b""
    """What was printed."""
    mismatches: tuple[tuple[bytes, bytes], ...] = ()
    """Each wrong output, with the expected one."""
    inputs: tuple[bytes, ...] = ()
    raised: bytes = b""
    """The name of an exception that a test ran into."""
    not_raised: bytes = b""
    """That of one which a test has missed."""
    tests: bytes = b""
    """The code of the failing tests: their failed assertions with what flows into those, or else all of it."""

    def lines_in(self, path: str) -> set[int]:
        """Those of a file that are on a stack."""
        return {frame.line for stack in self.stacks for frame in own_frames(stack, {path: b""})}


def crashed(run: Run) -> bool:
    """Did it end in a signal, a limit or a sanitizer's report?"""
    return run.status < 0 or bool(run.stopped) or _SANITIZER.search(run.stderr + run.stdout) is not None


def fault_of(run: Run) -> Fault | None:
    return _named_fault(_text(run)) or (Fault.HANG if run.stopped == "time" else _SIGNALS.get(run.status))


def reported_faults(output: bytes) -> set[Fault]:
    """Those that a sanitizer names."""
    return {fault for line in output.splitlines() if _SANITIZER.search(line) and (fault := _named_fault(line))}


def failed_tests(run: Run) -> frozenset[str]:
    """Those that a test runner names."""
    return frozenset(name.decode(errors="replace") for name in _FAILED_TEST.findall(_text(run)))


def read_symptoms(failures: Iterable[tuple[bytes, bytes | None, Run]]) -> Symptoms:
    """From the input, expected output and run of each failing case."""
    rows = list(failures)
    runs = [run for _, _, run in rows]
    texts = [_NO_FAILURE.sub(b"", _text(run)) for run in runs]
    text = b"\n".join(texts)[:_READ_BYTES]
    raised, missed = _RAISED.findall(text), _NOT_RAISED.findall(text)
    return Symptoms(
        next(filter(None, map(fault_of, runs)), None),
        tuple(dict.fromkeys(stack for one in texts for stack in read_stacks(one))),
        text,
        tuple((run.stdout, expected) for _, expected, run in rows if expected is not None and not crashed(run)),
        tuple(stdin for stdin, _, _ in rows),
        raised[-1] if raised else b"",
        b"".join(missed[0]) if missed else b"",
    )


def own_frames(stack: Sequence[Frame], sources: Mapping[str, bytes]) -> list[Frame]:
    return [Frame(path, frame.line) for frame in stack if (path := matching_path(frame.path, sources))]


def matching_path(name: str, sources: Mapping[str, bytes]) -> str | None:
    """The file that a tool means by `name`, which may start at another folder."""
    name = "/" + re.sub(r"^(\.\.?/)+", "", name)
    if ending := [path for path in sources if name.endswith("/" + path)]:
        return max(ending, key=len)
    below = [path for path in sources if path.endswith(name)]
    return below[0] if len(below) == 1 else None


def _named_fault(text: bytes) -> Fault | None:
    return next((fault for fault, sign in _FAULTS.items() if re.search(sign, text)), None)


def _text(run: Run) -> bytes:
    return run.stderr[:_READ_BYTES] + run.stdout[-_READ_BYTES:]


def read_stacks(text: bytes) -> Iterator[tuple[Frame, ...]]:
    for part in _STACK_START.split(text):
        found = [(match[1] or match[3], match[2] or match[4]) for match in _FRAME.finditer(part)]
        frames = [Frame(path.decode(errors="replace"), int(line)) for path, line in found]
        if frames:
            outermost_first = part.startswith(_PYTHON_TRACEBACK) or frames[0].path.endswith(".py")
            outermost_first &= _PYTHON_DUMP not in part
            yield tuple(dict.fromkeys(frames[::-1] if outermost_first else frames))
