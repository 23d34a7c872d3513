"""From a commit to a patch."""

import os
from datetime import datetime, timedelta, timezone

import pygit2
from pygit2.enums import DeltaStatus, FileMode

from upfix.code.paths import is_ancillary
from upfix.git.repository import Repository
from upfix.model import FileChange, Patch, Role

_FILE_MODES = (FileMode.BLOB, FileMode.BLOB_EXECUTABLE)


def read_patch(repository: Repository, upstream: str, revision: str) -> Patch:
    """The commit's change against its first parent."""
    commit = repository.commit(revision)
    diff = commit.parents[0].tree.diff_to_tree(commit.tree) if commit.parents else commit.tree.diff_to_tree(swap=True)
    if {DeltaStatus.ADDED, DeltaStatus.DELETED} <= {delta.status for delta in diff.deltas}:
        diff.find_similar()
    files = tuple(file for delta in diff.deltas if (file := _file_change(delta)).old_blob or file.new_blob)
    author = commit.author
    return Patch(
        commit=str(commit.id),
        upstream=upstream,
        parents=tuple(map(str, commit.parent_ids)),
        author=(b"%b <%b>" % (author.raw_name, author.raw_email)).decode(errors="replace"),
        authored=datetime.fromtimestamp(author.time, timezone(timedelta(minutes=author.offset))).isoformat(),
        committed=commit.commit_time,
        message=commit.raw_message.decode(errors="replace"),
        files=files,
        role=Role.ANCILLARY if all(file.ancillary for file in files) else Role.REQUIRED,
    )


def _file_change(delta: pygit2.DiffDelta) -> FileChange:
    old, new = delta.old_file, delta.new_file
    path = os.fsdecode(new.raw_path)
    return FileChange(
        path=path,
        old_path=os.fsdecode(old.raw_path),
        old_blob=str(old.id) if old.mode in _FILE_MODES else None,
        new_blob=str(new.id) if new.mode in _FILE_MODES else None,
        executable=new.mode == FileMode.BLOB_EXECUTABLE,
        ancillary=is_ancillary(path),
    )
