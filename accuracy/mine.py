"""Mines cases from clones, which it only reads.

python -m accuracy.mine backports fixes releases --clones DIR
"""

import argparse
import re
import sys
import tomllib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec

from accuracy.cases import FOLDER, Backport, Case, Fix, Label, Release, read_cases, write_cases
from accuracy.clone import Clone
from accuracy.source import same_code

# Larger changes are features or clean-ups that happen to mention a fix.
MOST_FILES = 6
MOST_LINES = 300
MOST_COMMITS = 4
LONGEST_PULL_REQUEST = 10
# A shorter subject, such as "Fix a leak", recurs by chance.
SHORTEST_SUBJECT = 20

# For each project. Conflicts are rare among backports, but they are where ports go wrong.
BACKPORTS = {"conflict": 9, "clean": 4}
FIXES = 32
MOST_NAMED_FIXES = 50
RELEASES = 14

CURL_RELEASES = ("curl-7_52_1", "curl-7_64_0", "curl-7_74_0", "curl-7_88_1", "curl-8_11_0")

_ADVISORY = re.compile(r"CVE-\d{4}-\d{4,}|GHSA(?:-\w{4}){3}")
_SECURITY = re.compile(
    r"secur|vulnerab|overflow|underflow|over-?read|out.of.bounds?|\boob\b|use.after.free|double.free|dereferenc"
    r"|segfault|crash|panic|\bnpe\b|infinite loop|denial of service|\b(re)?dos\b|\bxss\b|injection|traversal"
    r"|smuggl|pollution|uninitiali|leak|deadlock|race cond",
    re.IGNORECASE,
)
_BUG = re.compile(r"\b(fix|bug|avoid|prevent|correct|handle)", re.IGNORECASE)
_CHORE = re.compile(
    r"\b(typos?|spelling|docs?|tests?|examples?|build|compil\w+|warnings?|lint\w*|clippy|style|bump|go\.mod|revert)\b",
    re.IGNORECASE,
)
_TRAILER = re.compile(r"cherry.picked from commit ([0-9a-f]{40})")
_REVERT = re.compile(r"reverts commit ([0-9a-f]{40})")
_RELEASE_TAG = re.compile(r"(v|R_|rel/v|release-|v/)?\d+([._]\d+){1,3}(-stable)?")
_STABLE_BRANCH = re.compile(r"(stable|maint|release|branch)?[-/v]*\d+(\.(\d+|x))+(-stable|-maintenance)?")


class Project(msgspec.Struct):
    releases: tuple[str, ...] = ()
    fixes: dict[str, tuple[str, ...]] = {}


@dataclass(frozen=True)
class Commit:
    id: str
    message: str

    @property
    def subject(self) -> str:
        """Without the numbers of pull requests and the branch tags that backports gain."""
        return re.sub(r"\(#\d+\)|^\[[^]]*\d[^]]*\]", "", self.message.partition("\n")[0]).strip()

    @property
    def is_security_fix(self) -> bool:
        return self.is_named or bool(_SECURITY.search(self.subject) and not _CHORE.search(self.subject))

    @property
    def is_named(self) -> bool:
        return bool(_ADVISORY.search(self.message))

    @property
    def is_bug_fix(self) -> bool:
        return self.is_security_fix or bool(_BUG.search(self.subject) and not _CHORE.search(self.subject))


def mine_backports(clone: Clone) -> Iterator[Backport]:
    """Security fixes first, then other bug fixes; within each, in the arbitrary order of their ids."""
    pairs = [(upstream, backport) for upstream, backport in _backport_pairs(clone) if upstream.is_bug_fix]
    pairs.sort(key=lambda pair: (not pair[0].is_named, not pair[0].is_security_fix, pair[1].id))
    wanted, taken = Counter(BACKPORTS), set()
    for upstream, backport in pairs:
        if not +wanted:
            return
        if upstream.id in taken or not _are_small_and_alike(clone, upstream.id, backport.id):
            continue
        target = str(clone.commit(backport.id).parent_ids[0])
        merged = clone.merge([upstream.id], target)
        merge: Literal["clean", "conflict"] = "conflict" if merged is None else "clean"
        if not wanted[merge] or (merged is not None and not _changes_code(clone, target, merged)):
            continue
        if clone.holds(target, upstream.id) or not all(_edits_code(clone, [c.id]) for c in (upstream, backport)):
            continue
        wanted[merge] -= 1
        taken.add(upstream.id)
        yield Backport(f"{clone.name}-{backport.id[:8]}", clone.repo, upstream.id, target, backport.id, merge)


def mine_fixes(clone: Clone, project: Project) -> Iterator[Fix]:
    """The fixes that upstream names by CVE or GHSA and, where those are few, its other security and crash fixes."""
    main = _log(clone, "HEAD")
    reverted = {commit for entry in main for commit in _REVERT.findall(entry.message)}
    history_of = {tag: set(clone.git("rev-list", tag, "--").split()) for tag in _releases(clone, project)}

    def fix_of(advisory: str, commits: Sequence[str]) -> Fix | None:
        later = [tag for tag, history in history_of.items() if history.issuperset(commits)]
        if not later or len(commits) > MOST_COMMITS or not reverted.isdisjoint(commits):
            return None
        if not _is_small(clone, commits) or not _edits_code(clone, commits):
            return None
        lacking = [tag for tag, history in history_of.items() if history.isdisjoint(commits)]
        older = _older_release(clone, commits, lacking, project)
        spread = {later[0], later[len(later) // 2], later[-1], *project.releases}
        chosen = tuple(tag for tag in later if tag in spread)
        return Fix(f"{clone.name}-{advisory}", clone.repo, advisory, tuple(commits), older, chosen)

    listed = {name: [str(clone.commit(c).id) for c in commits] for name, commits in project.fixes.items()}
    named = _named_fixes(clone, main) | listed
    fixes = [fix for name, commits in named.items() if (fix := fix_of(name, commits))]
    fixes = sorted(fixes, key=lambda fix: fix.commits)[:MOST_NAMED_FIXES]
    yield from sorted(fixes, key=lambda fix: fix.id)

    wanted = FIXES - sum(fix.older is not None for fix in fixes)
    taken = {commit for commits in named.values() for commit in commits}
    # Where stable branches are merged back, a fix recurs under one subject.
    first_by_subject = {entry.subject: entry.id for entry in reversed(main) if entry.is_security_fix}
    for commit in sorted(set(first_by_subject.values()) - taken):
        if wanted > 0 and (fix := fix_of(f"FIX-{commit[:8]}", [commit])) and fix.older:
            wanted -= 1
            yield fix


def mine_releases(curl: Clone, website: Clone, tags: Sequence[str], excluded: set[str]) -> Iterator[Release]:
    """curl's security team names the commits that introduced and fixed each CVE. Ancestry then gives the truth."""
    main = curl.git("rev-list", "HEAD").split()

    def commits(field: str, page: str) -> tuple[str, ...]:
        prefixes = tuple(re.findall(rf"{field}: \S+/curl/curl/commit/([0-9a-f]{{7,40}})", page))
        return tuple(commit for commit in reversed(main) if commit.startswith(prefixes))

    flaws = {}
    for path in website.git("ls-tree", "--name-only", "HEAD", "docs/").split():
        if (cve := re.fullmatch(r"docs/(CVE-[\d-]+)\.md", path)) and cve[1] not in excluded:
            page = website.git("show", f"HEAD:{path}")
            introducing, fixing = commits("Introduced-in", page), commits("Fixed-in", page)
            if introducing and curl.changed_source(fixing):
                flaws[cve[1]] = introducing[0], fixing
    for tag in tags:
        history = set(curl.git("rev-list", tag, "--").split())
        labels = []
        for name, (introduction, fixing) in flaws.items():
            if history.issuperset(fixing):
                labels.append(Label(name, fixing, "fixed"))
            else:
                labels.append(Label(name, fixing, "vulnerable" if introduction in history else "earlier"))
        yield Release(tag, curl.repo, tag, tuple(labels))


def _log(clone: Clone, *revisions: str, merges: bool = False) -> list[Commit]:
    """The commits with one parent, or else the merges, oldest first."""
    parents = ("--merges",) if merges else ("--no-merges", "--min-parents=1")
    options = ("-z", "--reverse", "--topo-order", *parents, "--format=%H%B")
    entries = clone.git("log", *options, *revisions, "--").split("\0")
    return [Commit(entry[:40], entry[40:]) for entry in entries if entry]


def _backport_pairs(clone: Clone) -> Iterator[tuple[Commit, Commit]]:
    """Each commit that is only on a stable branch or in a release, after the main branch's commit that it copies."""
    main = {commit.id: commit for commit in _log(clone, "HEAD")}
    subjects = Counter(commit.subject for commit in main.values())
    by_subject = {commit.subject: commit for commit in main.values() if subjects[commit.subject] == 1}
    branches = clone.git("for-each-ref", "--format=%(refname)", "refs/heads", "refs/remotes").split()
    stable = [name for name in branches if _STABLE_BRANCH.fullmatch(name.rpartition("/")[2])]
    for backport in _log(clone, "--tags", *stable, "^HEAD"):
        picked = [main[commit] for commit in _TRAILER.findall(backport.message) if commit in main]
        if len(picked) == 1:
            yield picked[0], backport
        elif not picked and len(backport.subject) >= SHORTEST_SUBJECT and backport.subject in by_subject:
            yield by_subject[backport.subject], backport


def _named_fixes(clone: Clone, main: list[Commit]) -> dict[str, list[str]]:
    """The commits that name each advisory, or else those of the merge that does.

    A message counts for the first advisory in it, since any others are mostly cited for comparison.
    """
    named = defaultdict(list)
    for commit in main:
        if (advisory := _ADVISORY.search(commit.message)) and clone.changed_source([commit.id]):
            named[advisory[0]].append(commit.id)
    for merge in _log(clone, "HEAD", merges=True):
        if (advisory := _ADVISORY.search(merge.message)) and advisory[0] not in named:
            merged = [commit.id for commit in _log(clone, f"{merge.id}^1..{merge.id}^2")]
            if len(merged) <= LONGEST_PULL_REQUEST and (commits := [c for c in merged if clone.changed_source([c])]):
                named[advisory[0]] = commits
    return named


def _releases(clone: Clone, project: Project) -> list[str]:
    """A few releases from the first to the newest, in that order. All of a project's fixes share their trees."""

    def version(tag: str) -> list[int]:
        return [int(number) for number in re.findall(r"\d+", tag)]

    tags = sorted(filter(_RELEASE_TAG.fullmatch, clone.git("tag").split()), key=version)
    spread = {tags[step * (len(tags) - 1) // (RELEASES - 1)] for step in range(RELEASES)} if tags else set()
    return sorted({*spread, *project.releases}, key=version)


def _older_release(clone: Clone, commits: Sequence[str], lacking: list[str], project: Project) -> str | None:
    """The project's own choice if the commits merge into it; else the older of the last two, where code has drifted."""
    made = clone.commit(commits[0]).author.time
    earlier = [tag for tag in lacking if clone.commit(tag).commit_time < made]
    for tag in [*(tag for tag in project.releases if tag in earlier), *earlier[-2:]]:
        if (merged := clone.merge(commits, tag)) and _changes_code(clone, tag, merged):
            return tag
    return None


def _are_small_and_alike(clone: Clone, upstream: str, backport: str) -> bool:
    one, other = ({Path(path).name for path in clone.changed_source([c])} for c in (upstream, backport))
    return bool(one & other) and _is_small(clone, [upstream]) and _is_small(clone, [backport])


def _is_small(clone: Clone, commits: Sequence[str]) -> bool:
    if len(clone.changed_source(commits)) > MOST_FILES:
        return False
    return sum(map(clone.changed_source_lines, commits)) <= MOST_LINES


def _edits_code(clone: Clone, commits: Sequence[str]) -> bool:
    after = {path: clone.read(commits[-1], path) for path in clone.changed_source(commits)}
    return _changes_code(clone, f"{commits[0]}^", after)


def _changes_code(clone: Clone, revision: str, files: dict[str, bytes | None]) -> bool:
    return not all(same_code(path, clone.read(revision, path), content) for path, content in files.items())


def main() -> None:
    kinds = ("backports", "fixes", "releases")
    parser = argparse.ArgumentParser(prog="python -m accuracy.mine", description="Mine cases from clones.")
    parser.add_argument("kinds", nargs="+", choices=kinds)
    parser.add_argument("--clones", type=Path, required=True, help="the folder of OWNER+NAME clones")
    parser.add_argument("--projects", type=Path, default=FOLDER.parent / "projects.toml")
    parser.add_argument("--out", type=Path, default=FOLDER)
    parser.add_argument("--exclude", type=Path, help="cases of releases, whose CVEs are left out")
    options = parser.parse_args()

    options.out.mkdir(parents=True, exist_ok=True)
    parts = msgspec.convert(tomllib.loads(options.projects.read_text()), dict[str, dict[str, Project]])
    for kind in sorted({"backports", "fixes"}.intersection(options.kinds)):
        for part, projects in parts.items():
            cases: list[Case] = []
            for repo, project in projects.items():
                clone = Clone(options.clones, repo)
                found: list[Case] = [*mine_fixes(clone, project)] if kind == "fixes" else [*mine_backports(clone)]
                print(f"{repo}: {len(found)} {kind}", file=sys.stderr)
                cases += found
            write_cases(options.out / f"{part}-{kind}.jsonl", cases)
    if "releases" in options.kinds:
        known = read_cases(options.exclude) if options.exclude else []
        excluded = {label.id for case in known if isinstance(case, Release) for label in case.fixes}
        curl, website = Clone(options.clones, "curl/curl"), Clone(options.clones, "curl/curl-www")
        write_cases(options.out / "held-out-releases.jsonl", mine_releases(curl, website, CURL_RELEASES, excluded))


if __name__ == "__main__":
    main()
