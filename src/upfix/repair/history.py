"""The small fixes in the history of the project under repair."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from upfix.code.languages import CPP, PYTHON, C, language_of
from upfix.errors import GitError
from upfix.git.repository import Repository
from upfix.git.walks import changed_files
from upfix.model import FileChange
from upfix.repair.precedents import Precedent

_COMMITS_READ = 3000
_MOST_FIXES = 150
_MOST_FILES = 2
"""Of source, in a commit. One that changes more is seldom a plain fix."""
_SAYS_FIX = re.compile(rb"(?i)\b(fix|bug|crash|leak|overflow|regression|avoid|prevent)")


def own_fixes(tree: Path) -> Iterator[Precedent]:
    """The newest first. There are none where the tree is not the top of a repository with commits."""
    try:
        repository = Repository(tree)
        log = repository.run("log", "--no-merges", f"--max-count={_COMMITS_READ}", "--format=%H %P %s", "HEAD", "--")
        rows = [line.split(b" ", 2) for line in log.splitlines() if _SAYS_FIX.search(line)][:_MOST_FIXES]
        changed = changed_files(repository, {row[0].decode(): [row[1].decode()] for row in rows if row[1]})
    except GitError:
        return
    for commit, files in changed.items():
        code = [file for file in files if language_of(file.path) in (C, CPP, PYTHON) and not file.ancillary]
        for file in code if len(code) <= _MOST_FILES else ():
            yield Precedent(f"commit {commit[:7]}", file.path, (), (), partial(_read, repository, file), is_own=True)


def _read(repository: Repository, file: FileChange) -> tuple[bytes, bytes]:
    before, after = (repository.blob(blob) if blob else None for blob in (file.old_blob, file.new_blob))
    return (before, after) if before and after else (b"", b"")
