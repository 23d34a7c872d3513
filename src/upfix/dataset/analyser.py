"""REEF's test of difficulty: does a static analyser flag the lines that a fix changed?"""

import re
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

import msgspec

from upfix.dataset.records import ChangedFile, Contents, own_patches
from upfix.dataset.selection import language_of_fix
from upfix.dataset.statistics import TOTAL
from upfix.errors import InputError, UpfixError
from upfix.model import Fix
from upfix.sandbox import Limits, Sandbox
from upfix.scratch import scratch_folder

_LIMITS = Limits(seconds=6 * 3600, memory_bytes=16 << 30, output_bytes=1 << 30, processes=4096)


@dataclass(frozen=True, slots=True)
class DetectionRow:
    language: str
    fixes: int
    flagged: int
    share: float


@dataclass(frozen=True, slots=True)
class Detection:
    languages: list[DetectionRow]
    flagged: dict[str, list[str]]
    """The rules that fired on the changed lines, by the fix's id."""
    results: int
    """All that the analyser reported, on any line."""


class _Sarif(msgspec.Struct, rename="camel"):
    """Any of the SARIF objects that lead to a result's place. Their field names do not clash."""

    runs: "list[_Sarif] | None" = None
    invocations: "list[_Sarif]" = []
    execution_successful: bool = True
    artifacts: "list[_Sarif]" = []
    location: "_Sarif | None" = None
    results: "list[_Sarif] | None" = None
    rule_id: str = ""
    kind: str = "fail"
    locations: "list[_Sarif]" = []
    physical_location: "_Sarif | None" = None
    artifact_location: "_Sarif | None" = None
    uri: str = ""
    index: int = -1
    region: "_Sarif | None" = None
    start_line: int = 0
    end_line: int = 0


def detect(fixes: Iterable[Fix], contents: Contents, command: str) -> Detection:
    """Run `command` once, in a scratch folder that holds each shipped file as it was before its patch."""
    command = _with_absolute_paths(command)
    places: dict[str, tuple[str, set[int]]] = {}  # by folder: the fix and its changed lines
    languages = {}
    with scratch_folder() as empty, Sandbox(empty, [command]) as sandbox:
        for fix in fixes:
            for file in (file for file in contents.shipped(own_patches(fix)) if file.before):
                # Upstream's folders are dropped: analysers skip those with names such as vendor or build.
                folder = f"{len(places):06}"
                sandbox.write(f"{folder}/{_plain_name(file.change.old_path)}", file.before)
                places[folder] = fix.id, _changed_lines(file)
                languages[fix.id] = language_of_fix(fix)
        if not places:
            raise InputError("the store holds no patched file to analyse: run upfix collect first")
        results = list(_results(_run(sandbox, command)))
    rules: dict[str, set[str]] = {}
    for rule, folder, lines in results:
        if folder not in places:
            continue
        name, changed = places[folder]
        if any(line in lines for line in changed):
            rules.setdefault(name, set()).add(rule)
    tried, hit = Counter(languages.values()), Counter(languages[name] for name in rules)
    counts = [*((name, number, hit[name]) for name, number in tried.most_common()), (TOTAL, tried.total(), hit.total())]
    rows = [DetectionRow(name, number, flagged, round(flagged / number, 4)) for name, number, flagged in counts]
    return Detection(rows, {name: sorted(rules[name]) for name in sorted(rules)}, len(results))


def _with_absolute_paths(command: str) -> str:
    """The command runs elsewhere, so `./rules.yml` must still be found. `.` and `{}` are the scratch folder."""

    def absolute(word: re.Match[str]) -> str:
        is_path = re.search(r"[./]", word[0]) and word[0].strip("./") and Path(word[0]).exists()
        return shlex.quote(str(Path(word[0]).absolute())) if is_path else word[0]

    return re.sub(r"(?<![^\s=])[\w./@+-]{1,255}(?![^\s;])", absolute, command).replace("{}", ".")


def _plain_name(path: str) -> str:
    return re.sub(r"[^\w.+-]|^[.-]", "_", PurePosixPath(path).name[-100:], flags=re.ASCII)


def _changed_lines(file: ChangedFile) -> set[int]:
    """The lines that went or, where lines only came, the two that they came between."""
    hunks = file.hunks(context=0)
    return {line for hunk in hunks for line in range(hunk.old_start, hunk.old_start + (hunk.old_lines or 2))}


def _run(sandbox: Sandbox, command: str) -> list[_Sarif]:
    """Many analysers exit with 1 when they find something, so only the report tells of failure."""
    run = sandbox.run(command, env={"XDG_CONFIG_HOME": str(sandbox.spare)}, limits=_LIMITS)
    report = next((path.read_bytes() for path in sandbox.root.glob("*.sarif") if path.is_file()), run.stdout)
    try:
        runs = msgspec.json.decode(report.decode("utf-8-sig", errors="replace"), type=_Sarif).runs
    except (msgspec.DecodeError, RecursionError):
        runs = None
    failed = any(not call.execution_successful for each in runs or () for call in each.invocations)
    if runs is None or failed or run.stopped:
        outcome = "reported that it failed" if failed else "wrote no SARIF to its output or to a .sarif file"
        raise UpfixError(f"the analyser {run.ending} and {outcome}: {run.tail(2)[-300:]}")
    return runs


def _results(runs: list[_Sarif]) -> Iterator[tuple[str, str, range]]:
    """The rule, the folder and the lines of each result."""
    for run in runs:
        uris = {index: artifact.location.uri for index, artifact in enumerate(run.artifacts) if artifact.location}
        for result in run.results or ():
            for place in (location.physical_location for location in result.locations):
                if place and (file := place.artifact_location) and (region := place.region) and result.kind != "pass":
                    folder = PurePosixPath(unquote(file.uri or uris.get(file.index, ""))).parent.name
                    yield result.rule_id, folder, range(region.start_line, max(region.start_line, region.end_line) + 1)
