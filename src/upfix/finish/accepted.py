"""Records in the tree's `upfix.toml` the user's word that a fix is there, where a scan cannot tell."""

import json
import tomllib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from upfix import config
from upfix.code.align import changes
from upfix.code.layout import line_end_of
from upfix.code.merge import split_lines
from upfix.errors import InputError
from upfix.model import Patch
from upfix.results import FileEdit, Finding, Port, PortedPatch, Rung
from upfix.worktree import files

_MESSAGE = """Record the fixes that were ported by hand

upfix does not recognise them in the code. Each rule holds while the lines
that it quotes are there.
"""


def with_rules(tree: Path, port: Port, findings: Sequence[Finding]) -> Port:
    """`port` with one last patch, which adds an ignore rule for each of `findings`."""
    if not findings:
        return port
    before = files.read(tree, config.NAME)
    rules = "".join(_rule(port, finding) for finding in findings)
    added = (rules if before else rules.lstrip()).encode(errors="replace").replace(b"\n", line_end_of(before or b""))
    after = (before or b"") + added
    try:
        tomllib.loads(after.decode("utf-8-sig"))
    except ValueError as error:
        raise InputError(f"cannot add an [[ignore]] rule to {tree / config.NAME}: {error}") from error
    patch, ids = Patch("", "", (), "", "", 0, _MESSAGE, ()), tuple(dict.fromkeys(finding.id for finding in findings))
    record = PortedPatch(patch, ids, ".", Rung.RESOLVED, (FileEdit(config.NAME, before, after),))
    return replace(port, patches=(*port.patches, record))


def _rule(port: Port, finding: Finding) -> str:
    final = {edit.path: edit.after or b"" for edit in port.edits}
    edits = [edit for ported in port.patches_of(finding) if ported.rung is Rung.RESOLVED for edit in ported.edits]
    quotes = {edit.path: text for edit in edits if (text := _longest_addition(edit, final.get(edit.path, b"")))}
    reason = "Ported by hand." if edits else "Judged by hand to need no more of upstream's change."
    lines = ["", "[[ignore]]", f"id = {_quoted(finding.id)}", f"path = {_quoted(finding.root or '.')}"]
    lines.append(f"reason = {_quoted(reason)}")
    lines += [f"while_present.{_quoted(path)} = {_quoted(text)}" for path, text in quotes.items()]
    return "\n".join(lines) + "\n"


def _longest_addition(edit: FileEdit, final: bytes) -> str:
    """Of the runs of lines that an edit adds, and that later patches have left alone."""
    old, new = split_lines(edit.before or b""), split_lines(edit.after or b"")
    runs = (b"".join(new[change.b_start : change.b_end]) for change in changes(old, new))
    kept = (config.spaced_alike(run) for run in runs if run in final)
    return max((text for text in kept if text not in config.spaced_alike(edit.before or b"")), key=len, default="")


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
