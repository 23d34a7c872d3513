"""From a commit to a patch, and the contents of its files."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from functools import cache

import pygit2
from pygit2.enums import DeltaStatus

from upfix.code.changed import changed_functions
from upfix.code.languages import is_binary, language_of
from upfix.code.paths import is_ancillary
from upfix.code.tokens import differ_only_in_comments
from upfix.collect.bumps import is_bump
from upfix.collect.shipping import Shipping, may_ship
from upfix.collect.tooling import is_infrastructure, only_adds_tests, only_edits_pages
from upfix.errors import MissingContentError
from upfix.git.graph import subject_of
from upfix.git.repository import Repository, printable
from upfix.git.trees import differences
from upfix.model import FileChange, Patch, Role

MOST_FILES = 2000
"""A commit that changes more is an import or a release, and its files are not read."""
_LARGEST_ANCILLARY = 1 << 20


class PatchReader:
    """Reads each commit of one repository once."""

    def __init__(self, repository: Repository, upstream: str) -> None:
        self._repository = repository
        self._upstream = upstream
        self._blob = repository.blob
        self._files = cache(self._list_files)
        self._shipping = Shipping(repository)
        self._patches: dict[str, Patch] = {}

    def read(self, revision: str) -> Patch:
        if revision not in self._patches:
            self._patches[revision] = self._read(revision)
        return self._patches[revision]

    def remember(self, patches: Iterable[Patch], contents: Mapping[str, bytes]) -> None:
        """Take over what another process has read."""
        self._patches |= {patch.commit: patch for patch in patches}
        for blob, content in contents.items():
            self._repository.remember(blob, content)

    def prefetch(self, commits: Iterable[str]) -> None:
        """Get the blobs of all these commits in one batch, where the clone fetches what it lacks."""
        self._repository.prefetch(blob for commit in commits for blob in self._needed_blobs(commit))

    def shipped_paths(self, commit: str) -> set[str]:
        return {file.path for file in self._files(commit) if not file.ancillary}

    def changes_code(self, commit: str) -> bool:
        may_have_code = any(may_ship(file) or not file.ancillary for file in self._files(commit))
        return may_have_code and self.read(commit).role is Role.REQUIRED

    def changes_only_comments(self, commit: str) -> bool:
        files = (file for file in self.read(commit).files if not file.ancillary)
        return all(
            file.old_blob
            and file.new_blob
            and differ_only_in_comments(self._blob(file.old_blob), self._blob(file.new_blob), language_of(file.path))
            for file in files
        )

    def contents(self, patches: Iterable[Patch]) -> Iterator[tuple[str, bytes]]:
        """What the store keeps of these patches' files, with the versions of one file in a row."""
        files = [file for patch in patches if len(patch.files) <= MOST_FILES for file in patch.files]
        for file in sorted(files, key=lambda file: file.path):
            for blob in blobs_of(file):
                content = self._blob(blob)
                if content is not None and not (
                    file.ancillary and (len(content) > _LARGEST_ANCILLARY or is_binary(content))
                ):
                    yield blob, content

    def lacking(self, patch: Patch) -> list[str]:
        """The shipped files whose content cannot be read, each with the cause."""
        return [
            f"{printable(file.path)} ({self._repository.why_lacking(blob)})"
            for file in patch.files
            for blob in blobs_of(file)
            if not file.ancillary and not self._repository.has_blob(blob)
        ]

    def _read(self, revision: str) -> Patch:
        commit = self._repository.commit(revision)
        files = self._files(str(commit.id))
        if len(files) <= MOST_FILES:
            self.prefetch([str(commit.id)])
            files = self._shipping.decide(commit, files)
            files = tuple(map(self._with_content, self._with_renames(commit, files)))
        message = commit.raw_message.decode(errors="replace")
        if only_adds_tests(subject_of(message), files) or only_edits_pages(files, self._blob):
            files = tuple(replace(file, ancillary=True) for file in files)
        author = commit.author
        return Patch(
            commit=str(commit.id),
            upstream=self._upstream,
            parents=tuple(map(str, commit.parent_ids)),
            author=(b"%b <%b>" % (author.raw_name, author.raw_email)).decode(errors="replace"),
            authored=_iso_time(author),
            committed=commit.commit_time,
            message=message,
            files=files,
            role=Role.ANCILLARY if all(file.ancillary for file in files) else Role.REQUIRED,
        )

    def _needed_blobs(self, commit: str) -> Iterator[str]:
        if len(files := self._files(commit)) <= MOST_FILES:
            yield from (blob for file in files for blob in blobs_of(file))
            yield from self._shipping.witnesses(self._repository.commit(commit), files).values()

    def _list_files(self, commit: str) -> tuple[FileChange, ...]:
        return tuple(
            FileChange(
                path,
                path,
                old.blob if old else None,
                new.blob if new else None,
                bool(new and new.executable),
                is_ancillary(path) or is_infrastructure(path),
            )
            for path, old, new in differences(self._repository, self._repository.commit(commit))
        )

    def _with_renames(self, commit: pygit2.Commit, files: tuple[FileChange, ...]) -> Iterable[FileChange]:
        removed = {file.path: file for file in files if file.new_blob is None}
        if not removed or all(file.old_blob for file in files):
            return files
        diff = commit.parents[0].tree.diff_to_tree(commit.tree)
        try:
            diff.find_similar()
        except (KeyError, pygit2.GitError) as error:  # the clone lacks a blob
            shipped = [file for file in files if not file.ancillary]
            if all(file.old_blob for file in shipped) or all(file.new_blob for file in shipped):
                return files
            reason = f"cannot tell which files commit {str(commit.id)[:12]} renames"
            raise MissingContentError(reason, self._repository.path) from error
        moves = ((d.new_file.raw_path, d.old_file.raw_path) for d in diff.deltas if d.status == DeltaStatus.RENAMED)
        sources = {os.fsdecode(new): removed[path] for new, old in moves if (path := os.fsdecode(old)) in removed}
        return [
            replace(file, old_path=source.path, old_blob=source.old_blob)
            if (source := sources.get(file.path))
            else file
            for file in files
            if file not in sources.values()
        ]

    def _with_content(self, file: FileChange) -> FileChange:
        before, after = (self._blob(blob) if blob else b"" for blob in (file.old_blob, file.new_blob))
        if before is None or after is None:
            return file
        functions = tuple(dict.fromkeys(c.name for c in changed_functions(before, after, language_of(file.path))))
        bump = not (file.ancillary or functions) and bool(before and after) and is_bump(before, after)
        return replace(file, functions=functions, ancillary=file.ancillary or bump)


def blobs_of(file: FileChange) -> list[str]:
    return [blob for blob in (file.old_blob, file.new_blob) if blob]


def _iso_time(signature: pygit2.Signature) -> str:
    try:
        return datetime.fromtimestamp(signature.time, timezone(timedelta(minutes=signature.offset))).isoformat()
    except (ValueError, OverflowError, OSError):  # git accepts any number as a time or an offset
        return "1970-01-01T00:00:00+00:00"
