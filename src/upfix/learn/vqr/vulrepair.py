"""The CSV format of VRepair, VulRepair and the VQR paper, turned back into whole functions.

Its `source` is a CWE and then C tokens, with markers around the vulnerable lines. Its `target` is a run of
`ModStart, three tokens of context, new tokens [, ModEnd, three tokens of context]`. Context alone often fits in
several places, so the markers choose among them here, and are then dropped.
"""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from upfix.errors import InputError

_CONTEXT = 3
_NULL = "<S2SV_null>"


class Row(NamedTuple):
    id: str
    before: str
    after: str
    cwes: tuple[str, ...]
    cve_id: str | None


def is_vulrepair(text: str) -> bool:
    header = text.lstrip().partition("\n")[0].lower()
    return not header.startswith("{") and {"source", "target"} <= set(re.findall(r"\w+", header))


def read_vulrepair(text: str, path: Path) -> Iterator[Row | None]:
    """Each row, or None for one whose patch fits nowhere."""
    text = text.lstrip()
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    reader = csv.DictReader(io.StringIO(text), delimiter=max(",;\t", key=text.partition("\n")[0].count), restval="")
    reader.fieldnames = [name.strip().lower() for name in reader.fieldnames or ()]
    if not {"source", "target"} <= set(reader.fieldnames):
        raise InputError(f"{path}: the first row must name the columns source and target")
    for row in reader:
        if words := row["source"].split():
            cwe = words.pop(0) if words[0].startswith("CWE-") else ""
            before, marked = _unmarked(words)
            after = _patched(before, marked, row["target"])
            cve = row.get("cve_id", "").strip() or row.get("project_and_commit_id", "").strip() or None
            name = f"{cve or path.name}:{reader.line_num}"
            cwes = (cwe,) if cwe not in ("", "CWE-000") else ()
            yield Row(name, _laid_out(before), _laid_out(after), cwes, cve) if after else None


def _unmarked(words: list[str]) -> tuple[list[str], set[int]]:
    """The tokens between pads, and the places in or beside a vulnerable line."""
    tokens, marked, inside = [_NULL] * _CONTEXT, set(), False
    for word in words:
        if word in ("<S2SV_StartBug>", "<S2SV_EndBug>"):
            inside = word == "<S2SV_StartBug>"
        else:
            marked |= {len(tokens), len(tokens) + 1} if inside else set()
            tokens.append(word)
    return tokens + [_NULL] * _CONTEXT, marked


def _patched(tokens: list[str], marked: set[int], target: str) -> list[str] | None:
    result: list[str] = []
    done = 0
    for change in target.split("<S2SV_ModStart>")[1:]:
        opening, replaces, closing = change.partition("<S2SV_ModEnd>")
        context, new = opening.split()[:_CONTEXT], opening.split()[_CONTEXT:]
        starts = [at + _CONTEXT for at in _places(tokens, context, max(done - _CONTEXT + bool(result), 0))]
        start = next((at for at in starts if at in marked), starts[0] if starts else None)
        if start is None:
            return None
        end = next(_places(tokens, closing.split(), start + 1), None) if replaces else start
        if end is None:
            return None
        result += tokens[done:start] + new
        done = end
    patched = result + tokens[done:]
    # Where context fits in a wrong place first, what comes out is no fix, and its brackets mostly show it.
    return patched if result and _open_brackets(patched) == _open_brackets(tokens) else None


def _open_brackets(tokens: list[str]) -> list[int]:
    return [tokens.count(pair[0]) - tokens.count(pair[1]) for pair in ("()", "[]", "{}")]


def _places(tokens: list[str], context: list[str], start: int) -> Iterator[int]:
    return (at for at in range(start, len(tokens)) if context and tokens[at : at + len(context)] == context)


def _laid_out(tokens: list[str]) -> str:
    """A statement on each line, as the format keeps no line ends."""
    text, depth = [], 0
    for token in tokens:
        depth += (token == "(") - (token == ")")
        if token != _NULL:
            text += [token.replace("<S2SV_blank>", " "), "\n" if token in ";{}" and depth <= 0 else " "]
    return "".join(text)
