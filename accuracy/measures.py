"""Runs upfix's library on cases, and names each outcome.

| Measure | Group | Outcomes |
|---|---|---|
| presence, releases | The truth about the tree | flagged, cleared, unknown, unreported |
| port | What a line merge does | same, different, refused |
| older | older | same or adapted (ported, and then `fixed`), unconfirmed (ported, but not), refused, cleared, unknown |
| later | later | cleared, flagged, unknown |

Any of them may be `error`.
"""

import shlex
import traceback
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import unified_diff
from functools import cache, partial
from pathlib import Path

from accuracy.cases import Backport, Fix, Release
from accuracy.clone import Clone
from accuracy.results import Result
from accuracy.source import is_shipped, same_code
from accuracy.workspace import Workspace
from upfix.api.collect import collect
from upfix.api.fix import FixReport, fix
from upfix.api.scan import scan
from upfix.results import Finding

VENDOR_FOLDER = "third_party/net"
_VERDICTS = {"missing": "flagged", "partial": "flagged", "unknown": "unknown", "fixed": "cleared", "absent": "cleared"}
"""By status, worst first."""

Outcome = tuple[str, str]
"""Its name, and upfix's reason."""
Files = Mapping[str, bytes | None]


@dataclass(frozen=True)
class Upfix:
    """The library, bound to one store."""

    home: Path
    upstreams: Sequence[str] = ()
    show: bool = False
    """Print each call as a command."""
    compilers: bool = False

    def collect(self, advisories: Path, clone: Clone) -> None:
        upstream = f"{clone.url}={clone.folder}"
        self._announce("collect", advisories, "--upstream", upstream, "--listed-only")
        done = collect([advisories], upstreams=[upstream], listed_only=True, jobs=1, offline=True, home=self.home)
        if done.problems:
            raise RuntimeError(done.problems[0])

    def scan(self, tree: Path, ids: Sequence[str]) -> list[Finding]:
        self._announce("scan", tree, *ids, "--explain")
        return scan(tree, ids, upstreams=self.upstreams, offline=True, home=self.home).findings

    def fix(self, tree: Path, name: str) -> FixReport:
        """The edits stay in memory."""
        self._announce("scan", tree, name, "--explain")
        self._announce("fix", tree, name)
        return fix(tree, [name], upstreams=self.upstreams, compilers=self.compilers, offline=True, home=self.home)

    def _announce(self, *words: object) -> None:
        if self.show:
            command = ["upfix", *map(str, words), *(f"--upstream={name}" for name in self.upstreams), "--offline"]
            print(f"UPFIX_HOME={shlex.quote(str(self.home))} {shlex.join(command)}")


@dataclass(frozen=True)
class Runner:
    workspace: Workspace
    measures: Collection[str]
    show: bool = False
    """Print the commands that reproduce each case, and its diffs."""
    compilers: bool = False
    """Compile the ports, as `fix` does by default."""

    def backport(self, case: Backport) -> Iterator[Result]:
        """Is the fix flagged just before the maintainer's backport and cleared just after? Does the port equal it?"""
        clone = Clone(self.workspace.clones, case.repo)
        if clone.holds(case.upstream, case.backport):
            raise SystemExit(f"{case.id}: upstream's history holds the backport, which upfix could then look up")
        upstream = self.workspace.upstream_until(clone, case.upstream)
        paths = clone.changed_source([case.upstream, case.backport])
        before = self.workspace.tree(clone, case.target, paths)
        with self.workspace.store(upstream.name) as home:
            upfix = Upfix(home, [str(upstream)], self.show, self.compilers)
            port = cache(lambda: upfix.fix(before, case.upstream))

            def judge_before() -> Outcome:
                """`fix` scans first, which saves a call."""
                return _verdict(port().now.findings if "port" in self.measures else upfix.scan(before, [case.upstream]))

            def judge_after() -> Outcome:
                after = self.workspace.tree(clone, case.backport, paths)
                return _verdict(upfix.scan(after, [case.upstream]))

            def judge_port() -> Outcome:
                report = port()
                if self._needs_whole_tree(report):
                    report = upfix.fix(self.workspace.tree(clone, case.target), case.upstream)
                edited = _edited_source(report)
                expected = {path: clone.read(case.backport, path) for path in clone.changed_source([case.backport])}
                if self.show:
                    _print_diffs(clone, [case.upstream], case.target, {"the maintainer": expected, "upfix": edited})
                if not edited:
                    return "refused", _refusal(report)
                if differing := _differing_paths(clone, case.target, expected, edited):
                    return "different", f"in {', '.join(differing)}; {_adaptations(report)}"
                return "same", _adaptations(report)

            if "presence" in self.measures:
                yield self._result("presence", "vulnerable", case.id, judge_before)
                yield self._result("presence", "fixed", case.id, judge_after)
            if "port" in self.measures:
                yield self._result("port", case.merge, case.id, judge_port)

    def fixes(self, cases: Sequence[Fix], all_cases: Sequence[Fix]) -> Iterator[Result]:
        """`cases` are some of one project's. Its store and trees are made for all, so that a choice changes nothing."""
        clone = Clone(self.workspace.clones, cases[0].repo)
        advisories = self.workspace.advisories(clone, {case.advisory: case.commits for case in all_cases})
        paths = clone.changed_source(commit for case in all_cases for commit in case.commits)
        older, later = defaultdict(list), defaultdict(list)
        for case in cases:
            if "older" in self.measures and case.older:
                older[case.older].append(case)
            if "later" in self.measures:
                for release in case.later:
                    later[release].append(case)
        with self.workspace.store(advisories.name) as home:
            upfix = Upfix(home, show=self.show, compilers=self.compilers)
            upfix.collect(advisories, clone)
            for release, held in later.items():
                tree = self.workspace.tree(clone, release, paths)
                judge = _scan_once(upfix, tree, [case.advisory for case in held])
                for case in held:
                    yield self._result("later", "later", case.id, partial(judge, case.advisory), release)
            for release, lacking in older.items():
                tree = self.workspace.tree(clone, release, paths)
                for case in lacking:
                    port = partial(self._port_to_older, upfix, clone, case, release, tree)
                    yield self._result("older", "older", case.id, port, release)

    def releases(self, cases: Sequence[Release], all_cases: Sequence[Release]) -> Iterator[Result]:
        """Releases of one project, vendored under another path, against many CVEs."""
        clone = Clone(self.workspace.clones, cases[0].repo)
        commits_by_id = {label.id: label.commits for case in all_cases for label in case.fixes}
        advisories = self.workspace.advisories(clone, commits_by_id)
        paths = clone.changed_source(commit for commits in commits_by_id.values() for commit in commits)
        with self.workspace.store(advisories.name) as home:
            upfix = Upfix(home, show=self.show)
            upfix.collect(advisories, clone)
            for case in cases:
                tree = self.workspace.tree(clone, case.release, paths, under=VENDOR_FOLDER)
                judge = _scan_once(upfix, tree, [label.id for label in case.fixes])
                for label in case.fixes:
                    yield self._result("releases", label.truth, label.id, partial(judge, label.id), case.release)

    def _port_to_older(self, upfix: Upfix, clone: Clone, case: Fix, release: str, tree: Path) -> Outcome:
        report = upfix.fix(tree, case.advisory)
        if self._needs_whole_tree(report):
            tree = self.workspace.tree(clone, release)
            report = upfix.fix(tree, case.advisory)
        edited, merged = _edited_source(report), clone.merge(case.commits, release) or {}
        if self.show:
            _print_diffs(clone, case.commits, release, {"a line merge": merged, "upfix": edited})
        if not edited:
            verdict, _ = _verdict(report.now.findings)
            return "refused" if verdict == "flagged" else verdict, _refusal(report)
        with self.workspace.edited(tree, {edit.path: edit.after for edit in report.port.edits}) as ported:
            findings = Upfix(upfix.home).scan(ported, [case.advisory])
        if {finding.status.value for finding in findings} - {"absent"} != {"fixed"}:
            return "unconfirmed", _verdict(findings)[1]
        return "adapted" if _differing_paths(clone, release, merged, edited) else "same", _adaptations(report)

    def _needs_whole_tree(self, report: FixReport) -> bool:
        """A refusal may be for want of a definition in a folder that was left out."""
        return bool(report.port.refusals) and not self.workspace.whole_trees

    def _result(self, measure: str, group: str, case: str, judge: Callable[[], Outcome], release: str = "") -> Result:
        try:
            outcome, reason = judge()
        except Exception as error:  # one crash must not cost the whole run
            if self.show:
                traceback.print_exc()
            place = traceback.extract_tb(error.__traceback__)[-1]
            outcome, reason = "error", f"{error!r} at {place.filename}:{place.lineno}"
        return Result(measure, group, case, release, outcome, reason)


def _scan_once(upfix: Upfix, tree: Path, ids: Sequence[str]) -> Callable[[str], Outcome]:
    """Judges each of `ids` by one scan for them all."""
    findings = cache(lambda: upfix.scan(tree, ids))
    return lambda name: _verdict(finding for finding in findings() if finding.id.lower() == name.lower())


def _verdict(findings: Iterable[Finding]) -> Outcome:
    """Where the tree holds several copies, the worst decides."""
    worst = min(findings, key=lambda finding: list(_VERDICTS).index(finding.status.value), default=None)
    if worst is None:
        return "unreported", ""
    return _VERDICTS[worst.status.value], f"{worst.status.value}: {worst.reason}"


def _edited_source(report: FixReport) -> Files:
    return {edit.path: edit.after for edit in report.port.edits if is_shipped(edit.path)}


def _differing_paths(clone: Clone, revision: str, expected: Files, edited: Files) -> list[str]:
    """Both are the changed files of `revision`."""
    differing = []
    for path in sorted({*expected, *edited}):
        original = clone.read(revision, path)
        if not same_code(path, expected.get(path, original), edited.get(path, original)):
            differing.append(path)
    return differing


def _refusal(report: FixReport) -> str:
    return "; ".join(refusal.reason for refusal in report.port.refusals) or _verdict(report.now.findings)[1]


def _adaptations(report: FixReport) -> str:
    words = [word for ported in report.port.patches for word in (ported.rung.value, *ported.notes)]
    return "; ".join([*words, *(f"{found.name} {found.outcome} {found.detail}".strip() for found in report.checks)])


def _print_diffs(clone: Clone, commits: Sequence[str], revision: str, versions: Mapping[str, Files]) -> None:
    print("\n=== upstream")
    print(clone.git("show", *commits, "--", *clone.changed_source(commits)))
    for author, files in versions.items():
        print(f"=== {author}")
        for path, content in files.items():
            print("".join(unified_diff(_lines(clone.read(revision, path)), _lines(content), path, path)))


def _lines(content: bytes | None) -> list[str]:
    return (content or b"").decode(errors="replace").splitlines(keepends=True)
