"""A commit as text to match an advisory against: its message, its files and its changed lines."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from upfix.code.changed import changed_functions, line_diff
from upfix.code.languages import language_of
from upfix.code.paths import is_build_file, is_generated_path
from upfix.git.graph import Commit
from upfix.git.releases import makes_release
from upfix.git.repository import Repository
from upfix.model import FileChange
from upfix.relate.finder.query import identifiers, message_stems, stems
from upfix.relate.wording import plain_subject

SECURITY_FORK = re.compile(r"^Merge (commit from fork|pull request from GHSA)", re.MULTILINE)
"""What GitHub writes when it merges an advisory's private fork."""
_MOST_FILES_READ = 20
_LARGEST_FILE = 600_000
_LONGEST_LINE = 500
"""Larger files and longer lines are generated."""
_LONGEST_DIFF = 60_000
_LONGEST_NOTE = 1500
"""More than this, added to a changelog, describes a release and not one change."""
_ADDED = re.compile(rb"^\+(.*)", re.MULTILINE)
_REMOVED = re.compile(rb"^-(.*)", re.MULTILINE)
_CHANGELOG = re.compile(r"change|news|history|release", re.IGNORECASE)
_MERGE_SUBJECT = re.compile(r"Merge (?:pull request (#\d+) from \S+|branch .*)")


@dataclass(frozen=True, slots=True)
class Lines:
    """What a commit changes. It is empty until the files are read."""

    code: str = ""
    """Added and removed."""
    functions: str = ""
    tests: str = ""
    changelog: str = ""


@dataclass(frozen=True)
class Change:
    commit: Commit
    merge: Commit | None
    """Of the pull request that it came in."""
    files: Sequence[FileChange]
    lines: Lines = Lines()

    @cached_property
    def title(self) -> str:
        """What its copies on other branches share. The subjects of security forks' merges are all alike."""
        subject = plain_subject(self.commit.subject)
        return " ".join([subject, *self.sources]) if SECURITY_FORK.match(self.commit.subject) else subject

    @cached_property
    def sources(self) -> list[str]:
        return [file.path for file in self.files if is_source(file)]

    @cached_property
    def message(self) -> str:
        """With its pull request's title and its entry in the changelog."""
        pull = _MERGE_SUBJECT.sub(r"\1", self.merge.message) if self.merge else ""
        # A commit that makes a release writes the entries of other commits.
        is_own_entry = (self.lines.functions or self.lines.tests) and not makes_release(self.commit.subject)
        return "\n".join([self.commit.message, pull, self.lines.changelog if is_own_entry else ""])

    @cached_property
    def message_stems(self) -> frozenset[str]:
        return message_stems(self.message)

    @cached_property
    def place(self) -> str:
        return " ".join([*self.sources[:_MOST_FILES_READ], self.lines.functions])

    @cached_property
    def place_stems(self) -> frozenset[str]:
        return stems(self.place)

    @cached_property
    def place_names(self) -> frozenset[str]:
        """Of its source files, without folder and suffix, and of its functions."""
        files = (path.rpartition("/")[2].partition(".")[0] for path in self.sources)
        return identifiers(self.lines.functions).union(files)

    @cached_property
    def all_stems(self) -> frozenset[str]:
        return self.message_stems | self.place_stems | stems(f"{self.lines.code} {self.lines.tests}")

    @cached_property
    def identifiers(self) -> frozenset[str]:
        return identifiers(" ".join([self.message, self.place, self.lines.code, self.lines.tests]))


def files_to_read(files: Iterable[FileChange]) -> list[FileChange]:
    """Source files first. Data and generated files are never fetched."""
    wanted = [file for file in files if is_source(file) or _is_test(file) or _is_changelog(file)]
    return sorted(wanted, key=lambda file: file.ancillary)[:_MOST_FILES_READ]


def read_lines(repository: Repository, files: Iterable[FileChange]) -> Lines:
    code, functions, tests, changelog = [], list[str](), [], []
    for file in files_to_read(files):
        old, new = (repository.blob(blob) if blob else b"" for blob in (file.old_blob, file.new_blob))
        if old is None or new is None or max(len(old), len(new)) > _LARGEST_FILE:
            continue
        diff = line_diff(old, new, context=0).data.partition(b"\n@@")[2]
        if is_source(file):
            code += _ADDED.findall(diff) + _REMOVED.findall(diff)
            functions += (change.name for change in changed_functions(old, new, language_of(file.path)))
        elif _is_test(file):
            tests += _ADDED.findall(diff)
        else:
            changelog += _ADDED.findall(diff)
    note = _decode(changelog)
    return Lines(_decode(code), " ".join(functions), _decode(tests), note if len(note) <= _LONGEST_NOTE else "")


def _decode(lines: list[bytes]) -> str:
    written = (line for line in lines if len(line) <= _LONGEST_LINE)
    return b"\n".join(written)[:_LONGEST_DIFF].decode(errors="replace")


def is_source(file: FileChange) -> bool:
    return not file.ancillary and _has_code(file) and not is_generated_path(file.path) and not is_build_file(file.path)


def _is_test(file: FileChange) -> bool:
    return file.ancillary and _has_code(file)


def _is_changelog(file: FileChange) -> bool:
    return file.ancillary and _CHANGELOG.search(file.path) is not None


def _has_code(file: FileChange) -> bool:
    return language_of(file.path).name not in ("Text", "Settings")
