"""What the output of a failing run tells: the kind of fault, and the places that it names."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum

from upfix.sandbox import Run


class Fault(StrEnum):
    NULL = "null"
    BOUNDS = "bounds"
    OVERFLOW = "overflow"
    ZERO = "zero divisor"
    FREED = "use after free"


_FAULTS = {
    Fault.FREED: rb"use-after-free|double.free",
    Fault.NULL: rb"null pointer|points to the zero page|'NoneType'",
    Fault.ZERO: rb"division by zero|Sanitizer: FPE|ZeroDivisionError",
    Fault.OVERFLOW: rb"integer overflow|cannot be represented|shift exponent|allocation-size-too-big|calloc-overflow",
    Fault.BOUNDS: rb"buffer-(?:over|under)flow|out of bounds|negative-size|insufficient space|stack smashing"
    rb"|Sanitizer: SEGV|IndexError|KeyError",
}
_SIGNALS = {-8: Fault.ZERO, -11: Fault.NULL}
_SANITIZER = re.compile(rb"(?:ERROR|WARNING): \w+Sanitizer|:\d+: runtime error: ")
_PYTHON_TRACEBACK = b"Traceback (most recent call last):"
_FRAME = re.compile(rb'File "([^"\n]+)", line (\d+)|(?<![\w./+-])([\w./+-]+\.\w{1,3}):(\d+)')
_STACK_START = re.compile(rb"(?m)^(?=\s*#0 |Traceback \(|.*: runtime error: )")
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


def crashed(run: Run) -> bool:
    """Did it end in a signal, a limit or a sanitizer's report?"""
    return run.status < 0 or bool(run.stopped) or _SANITIZER.search(run.stderr + run.stdout) is not None


def fault_of(run: Run) -> Fault | None:
    return _named_fault(_text(run)) or _SIGNALS.get(run.status)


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
    return Symptoms(
        next(filter(None, map(fault_of, runs)), None),
        tuple(dict.fromkeys(stack for run in runs for stack in _stacks(_text(run)))),
        b"\n".join(map(_text, runs))[:_READ_BYTES],
        tuple((run.stdout, expected) for _, expected, run in rows if expected is not None and not crashed(run)),
        tuple(stdin for stdin, _, _ in rows),
    )


def _named_fault(text: bytes) -> Fault | None:
    return next((fault for fault, sign in _FAULTS.items() if re.search(sign, text)), None)


def _text(run: Run) -> bytes:
    return run.stderr[:_READ_BYTES] + run.stdout[-_READ_BYTES:]


def _stacks(text: bytes) -> Iterator[tuple[Frame, ...]]:
    for part in _STACK_START.split(text):
        found = [(match[1] or match[3], match[2] or match[4]) for match in _FRAME.finditer(part)]
        frames = [Frame(path.decode(errors="replace"), int(line)) for path, line in found]
        if frames:
            outermost_first = part.startswith(_PYTHON_TRACEBACK) or frames[0].path.endswith(".py")
            yield tuple(dict.fromkeys(frames[::-1] if outermost_first else frames))
