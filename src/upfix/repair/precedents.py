"""The edits of known fixes, made again where the code has the same shape, with the names of that code."""

import re
import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from upfix.code.align import align, similarity
from upfix.code.edits import Edit, apply_edits
from upfix.code.languages import Language, language_of
from upfix.code.tokens import Tokens
from upfix.repair.edits.guards import error_exits
from upfix.repair.edits.scope import scope_of
from upfix.repair.ngrams import code_words
from upfix.repair.place import Place
from upfix.repair.symptoms import Fault
from upfix.repair.variant import Mutation, line_edits

_CWES = {
    Fault.NULL: "476 690 252",
    Fault.BOUNDS: "787 125 119 120 121 122 129 193",
    Fault.OVERFLOW: "190 191 680 681",
    Fault.ZERO: "369",
    Fault.FREED: "416 415",
    Fault.LEAK: "401 772",
    Fault.HANG: "835 674",
}
_FILES_READ, _HUNKS_A_FILE, _LONGEST_HUNK = 200, 8, 8
_FUNCTIONS_MATCHED, _NAMES_GUESSED = 3, 8
_LEAST_SIMILARITY = 0.7
_STORED_COST, _OWN_COST = 1.5, 2.5
"""A stored fix is of a weakness, where a hunk of the project's history may be any change that came with a fix."""
_WAY_OUT = re.compile(rb"\b(return\b[^;\n]*|goto \w+);?")


@dataclass(frozen=True, slots=True)
class Precedent:
    """One file of a known fix."""

    id: str
    path: str
    cwes: Sequence[str]
    functions: Sequence[str]
    read: Callable[[], tuple[bytes, bytes]]
    """The file before and after."""
    is_own: bool = False
    """It comes from the history of the project under repair."""


@dataclass(frozen=True, slots=True)
class _Hunk:
    id: str
    pattern: list[bytes]
    """The tokens of the lines that were replaced or, for an insertion, of the line after it."""
    replaced_lines: int
    new: bytes
    cost: float


class Precedents:
    """A `EditSource`. It reads the known fixes that are nearest to the first function that it is asked about."""

    def __init__(self, known: Sequence[Precedent]) -> None:
        self._known = known
        self._hunks: list[_Hunk] | None = None

    def __call__(self, place: Place) -> Iterator[Mutation]:
        if not (place.first and place.rank < _FUNCTIONS_MATCHED and place.is_function):
            return
        if self._hunks is None:
            alike = [known for known in self._known if language_of(known.path).indented == place.python]
            alike.sort(key=lambda known: _nearness(known, place), reverse=True)
            self._hunks = [hunk for known in alike[:_FILES_READ] for hunk in islice(_hunks(known), _HUNKS_A_FILE)]
        starts = Tokens(place.source, place.language).line_starts
        rows = range(place.line(place.part.start), place.line(place.part.end))
        lines = {row: code_words(place.source[starts[row] : starts[row + 1]], place.language) for row in rows}
        shapes = {row: _shape(words, place.language) for row, words in lines.items()}
        for hunk in self._hunks:
            shape = _shape(hunk.pattern, place.language)
            for row in (row for row in rows if row + 1 in place.line_costs and row + hunk.replaced_lines <= rows.stop):
                window = range(row, row + max(hunk.replaced_lines, 1))
                likeness = similarity(shape, [token for other in window for token in shapes[other]])
                if likeness >= (1 if hunk.replaced_lines else _LEAST_SIMILARITY):
                    indent = re.match(rb"[ \t]*", place.source[starts[row] : starts[row + 1]])
                    for extra, code in _adapted(
                        hunk, [word for other in window for word in lines[other]], place, starts[row]
                    ):
                        new = b"".join(
                            (indent[0] if indent else b"") + line + place.writer.eol for line in code.splitlines()
                        )
                        edit = Edit(starts[row], starts[row + hunk.replaced_lines], new)
                        where = place.line_costs[row + 1]
                        cost = where + hunk.cost + 5 * (1 - likeness) + extra
                        yield Mutation(cost, f"like {hunk.id}", place.path, (edit,), place_cost=where)


def _nearness(known: Precedent, place: Place) -> tuple[bool, bool]:
    numbers = _CWES[place.symptoms.fault].split() if place.symptoms.fault else []
    same_function = any(name.encode(errors="replace") + b"(" in place.source for name in known.functions)
    return same_function or known.path == place.path, any(cwe.removeprefix("CWE-") in numbers for cwe in known.cwes)


def _hunks(known: Precedent) -> Iterator[_Hunk]:
    before, after = known.read()
    for edit in line_edits(before, after):
        replaced = before[edit.start : edit.end]
        pattern = code_words(
            replaced or before[edit.start : edit.start + 500].lstrip().partition(b"\n")[0], language_of(known.path)
        )
        lines = replaced.count(b"\n")
        if len(pattern) > 3 and edit.text.strip() and max(lines, edit.text.count(b"\n")) <= _LONGEST_HUNK:
            new = textwrap.dedent(edit.text.replace(b"\r\n", b"\n").decode("latin-1")).encode("latin-1")
            yield _Hunk(known.id, pattern, lines, new.strip(b"\n"), _OWN_COST if known.is_own else _STORED_COST)


def _adapted(hunk: _Hunk, words: list[bytes], place: Place, at: int) -> Iterator[tuple[float, bytes]]:
    """The hunk's new code in the function's names. One name that has no counterpart may be any variable."""
    blocks = align(_shape(hunk.pattern, place.language), _shape(words, place.language))
    names = {hunk.pattern[block.a + n]: words[block.b + n] for block in blocks for n in range(block.size)}
    site = place.site(place.part.statement_at(at))
    exits = [] if hunk.replaced_lines else [way for way in error_exits(place, site) if b"\n" not in way][:2]
    # The function's own way of giving up comes first. It stands as a zero byte while the names are changed.
    ways = [(_WAY_OUT.sub(b"\0", hunk.new), way) for way in exits if _WAY_OUT.search(hunk.new)]
    for rank, (code, way_out) in enumerate([*ways, (hunk.new, b"")]):
        tokens = Tokens(code, place.language)
        foreign = set(filter(place.language.is_name, tokens.texts)) - names.keys() - place.words
        variables = scope_of(place).at(site)[:_NAMES_GUESSED] if len(foreign) == 1 else []
        for guess in [dict.fromkeys(foreign, variable.name) for variable in variables] if foreign else [{}]:
            renamed = names | guess
            spans = zip(tokens.texts, tokens.starts, tokens.ends, strict=True)
            edits = (Edit(start, end, renamed[token]) for token, start, end in spans if token in renamed)
            yield len(guess) + rank / 5, apply_edits(code, edits).replace(b"\0", way_out)


def _shape(words: list[bytes], language: Language) -> list[bytes]:
    return [b"name" if language.is_name(word) else b"0" if word.isdigit() else word for word in words]
