"""Fixes of one patch: a commit that the user names, or an ordinary bug fix mined as training data."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import PurePosixPath

from upfix.advisories.links import Kind, commit_page
from upfix.advisories.record import Record, make_record, utc
from upfix.code.languages import language_of
from upfix.code.paths import is_ancillary
from upfix.collect.patches import PatchReader
from upfix.errors import GitError
from upfix.git.graph import subject_of
from upfix.git.repository import PUBLISHED, Repository
from upfix.git.trees import differences
from upfix.model import Advisory, Fix, Link, Patch, Relation, RelationType, Role

_MOST_BACKPORTS = 30
_MOST_BUG_FIX_FILES = 3
_SAME_CHANGE = "the same subject, the same author or date, and a file in common"
_FIXES_BUG = re.compile(
    r"\b(fix(es|ed|ing)?|bug|solves?|repair|prevent|avoid|crash|leak|overflow|incorrect|wrong|missing)\b", re.IGNORECASE
)
_NOT_A_BUG = re.compile(
    r"\b(typos?|spelling|docs?|documentation|comments?|tests?|build|ci|warnings?|lint\w*|style|format(ting)?|indent\w*"
    r"|whitespace|changelog|javadoc|revert)\b",
    re.IGNORECASE,
)


def link_to(upstream: str, commit: str, kind: Kind = Kind.COMMIT) -> Link:
    return Link(commit_page(upstream, commit) or f"{upstream}/commit/{commit}", kind.value, upstream, commit)


def is_commit_fix(fix_id: str) -> bool:
    return re.fullmatch("[0-9a-f]{40}", fix_id) is not None


def is_tracked(fix: Fix) -> bool:
    """Is it a finding of a scan that names no id? Of commits, only those that were given to `collect` are."""
    chosen = not is_commit_fix(fix.id) or any(link.kind == Kind.COMMIT for link in fix.advisory.links)
    return chosen and not fix.advisory.withdrawn


def commit_fix(patch: Patch, reason: str = "it was named") -> Fix:
    """The patch is required whatever it looks like, since the user chose it."""
    files = patch.files
    if all(file.ancillary for file in files):
        has_code = any(language_of(file.path).grammar for file in files)
        files = tuple(replace(file, ancillary=has_code and not language_of(file.path).grammar) for file in files)
    chosen = replace(patch, files=files, role=Role.REQUIRED, source="advisory", reason=reason)
    return Fix(Advisory(patch.commit, description=patch.message.strip(), published=utc(patch.authored)), (chosen,))


def with_backports(fix: Fix, repository: Repository, reader: PatchReader) -> Fix:
    """A commit's fix, with upstream's own copies of it on other branches as mirrors."""
    (patch,) = fix.patches
    if len(set(repository.run("rev-parse", "--branches", "--remotes").split())) < 2 or not patch.subject:
        return fix
    trailer = f"cherry picked from commit {patch.commit}"
    search = ("--fixed-strings", f"--grep={trailer}", f"--grep={patch.subject[:200]}", f"--since={patch.authored}")
    found = repository.run("rev-list", "--no-merges", *search, *PUBLISHED, f"^{patch.commit}").decode().split()
    mirrors, relations = [], []
    for commit in found[:_MOST_BACKPORTS]:
        message = repository.commit(commit).raw_message.decode(errors="replace")
        if trailer not in message and subject_of(message) != patch.subject:
            continue
        # One that holds the patch is a later change, and no stand-in for it.
        if repository.run("rev-list", "-1", patch.commit, f"^{commit}"):
            other = reader.read(commit)
            if (trailer in message or _is_same_change(patch, other)) and not reader.lacking(other):
                reason = "upstream's copy of it on another branch"
                mirrors.append(replace(other, source="discovered", role=Role.ALTERNATIVE, reason=reason))
                evidence = "a cherry-pick trailer names it" if trailer in message else _SAME_CHANGE
                relations.append(Relation(RelationType.MIRROR, patch.commit, (commit,), evidence))
    return replace(fix, patches=(patch, *mirrors), relations=tuple(relations))


def bug_fix_records(repository: Repository, upstream: str, count: int) -> Iterator[Record]:
    """The newest small commits of the default branch that mend a bug in the code, and name no CVE."""
    log = repository.run("log", "--no-merges", "-z", "--format=%H%n%aI%n%B", "HEAD", "--").decode(errors="replace")
    commits = (entry.split("\n", 2) for entry in log.split("\0")[:-1])
    chosen = (commit for commit in commits if _mends_bug(repository, commit[0], commit[2]))
    for commit, authored, message in islice(chosen, count):
        link = link_to(upstream, commit, Kind.BUG_FIX)
        yield make_record(Kind.BUG_FIX.value, commit, description=message, links=[link], published=authored)


def _mends_bug(repository: Repository, commit: str, message: str) -> bool:
    subject = subject_of(message)
    if not _FIXES_BUG.search(subject) or _NOT_A_BUG.search(subject) or "CVE-" in message.upper():
        return False
    try:
        changed = differences(repository, repository.commit(commit))
    except GitError:  # the oldest commit of a shallow clone
        return False
    shipped = [difference for difference in changed if not is_ancillary(difference.path)]
    return 0 < len(shipped) <= _MOST_BUG_FIX_FILES and all(
        d.old and d.new and language_of(d.path).grammar for d in shipped
    )


def _is_same_change(patch: Patch, other: Patch) -> bool:
    names = [{PurePosixPath(file.path).name for file in p.files if not file.ancillary} for p in (patch, other)]
    return (patch.author == other.author or patch.authored == other.authored) and bool(names[0] & names[1])
