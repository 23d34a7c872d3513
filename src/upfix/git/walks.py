"""Questions about commits that git answers in one call, whether or not they are on a branch."""

import os
from collections.abc import Collection, Iterable, Mapping

from upfix.code.paths import is_ancillary
from upfix.errors import MissingContentError
from upfix.git.repository import Repository
from upfix.model import FileChange


def commits_between(repository: Repository, tip: str, excluded: Iterable[str], most: int) -> list[str]:
    """Up to `most` of the commits that `tip` holds and none of `excluded` does, children first."""
    request = "".join([f"{tip}\n", *(f"^{commit}\n" for commit in excluded)]).encode()
    return repository.run("rev-list", "--topo-order", f"--max-count={most}", "--stdin", stdin=request).decode().split()


def oldest_first(repository: Repository, commits: Iterable[str]) -> list[str]:
    """By their dates. The commits of a rebased series share one, so there ancestry decides."""
    dates = {commit: repository.commit(commit).commit_time for commit in commits}

    def age(commit: str) -> tuple[int, int, str]:
        peers = (other for other in dates if dates[other] == dates[commit])
        return dates[commit], sum(repository.objects.descendant_of(commit, other) for other in peers), commit

    return sorted(dates, key=age)


def pull_head(repository: Repository, number: str) -> str | None:
    """The last commit of a pull request, fetched if need be. None where no ref of it is known."""
    if (head := repository.pull_heads.get(number)) and not repository.obtain(head):
        raise MissingContentError(
            f"cannot read pull request {number} ({repository.why_lacking(head)})", repository.path
        )
    return head


def changed_files(repository: Repository, parents: Mapping[str, Collection[str]]) -> dict[str, list[FileChange]]:
    """What each commit changed against its first parent. No file's content is read, so renames are not followed."""
    request = "".join(" ".join([commit, *list(own)[:1]]) + "\n" for commit, own in parents.items()).encode()
    options = ("--stdin", "-r", "--raw", "--no-abbrev", "--no-renames", "--root", "-z")
    fields = iter(repository.run("diff-tree", *options, stdin=request).split(b"\0")[:-1])
    changed: dict[str, list[FileChange]] = {commit: [] for commit in parents}
    files: list[FileChange] = []
    for field in fields:
        if not field.startswith(b":"):
            files = changed[field.decode()]
            continue
        old_mode, new_mode, old, new, _ = field[1:].decode().split()
        path = os.fsdecode(next(fields))
        blobs = old if old_mode.startswith("100") else None, new if new_mode.startswith("100") else None
        if any(blobs):
            files.append(FileChange(path, path, *blobs, ancillary=is_ancillary(path)))
    return changed
