"""A commit that the user names, as a stored fix. This needs no index of the history."""

from collections.abc import Sequence
from dataclasses import replace

from upfix.collect.commits import commit_fix, link_to, with_backports
from upfix.collect.jobs import RULES
from upfix.collect.patches import MOST_FILES, PatchReader, blobs_of
from upfix.errors import GitError, InputError
from upfix.git.repository import Repository
from upfix.model import Fix
from upfix.store.contents import has_content
from upfix.store.database import Store
from upfix.store.fixes import fixes_having, get_fix, put_fix
from upfix.store.records import get_stamps, put_stamp
from upfix.store.upstreams import Clone, all_clones


def store_commit(store: Store, ref: str, named: Sequence[Clone], *, offline: bool, tracked: bool = False) -> Fix:
    """The fix of this one commit. Only a `tracked` one is also a finding of scans that do not name it."""
    ref = ref.lower()
    for clone in named or all_clones(store):
        try:
            repository = clone.open(offline=offline)
        except GitError:
            continue
        if commit := repository.obtain(ref) if named else repository.find(ref):
            return _from_clone(store, repository, clone.upstream, commit, tracked=tracked)
    if named:
        raise InputError(
            f"there is no commit {ref} in {', '.join(str(clone.path) for clone in named)}, or more than one"
        )
    stored = fixes_having(store, "commit", ref, prefix=True)
    patches = {patch.commit: patch for fix in stored for patch in fix.patches if patch.commit.startswith(ref)}
    if len(patches) != 1:
        raise InputError(f"no one commit {ref} is in the store or its clones: give --upstream")
    commit, patch = patches.popitem()
    fix = get_fix(store, commit) or commit_fix(patch)
    shipped = (file for file in fix.patches[0].files if not file.ancillary)
    if not all(has_content(store, blob) for file in shipped for blob in blobs_of(file)):
        raise InputError(f"the store lacks the files of commit {ref}: give --upstream")
    return fix


def _from_clone(store: Store, repository: Repository, upstream: str, commit: str, *, tracked: bool) -> Fix:
    stored = get_fix(store, commit)
    stamp = f"{RULES} {repository.state}"
    is_current = get_stamps(store, upstream, [commit]).get(commit) == stamp
    if stored and is_current and stored.upstreams == (upstream,) and not tracked:
        return stored
    reader = PatchReader(repository, upstream)
    fix = commit_fix(reader.read(commit))
    (patch,) = fix.patches
    if not 0 < len(patch.files) <= MOST_FILES:
        raise InputError(f"commit {commit[:12]} changes {len(patch.files)} files; a fix may change 1 to {MOST_FILES}")
    if lacking := reader.lacking(patch):
        raise GitError(f"commit {commit[:12]} lacks the content of {lacking[0]}", repository.path)
    fix = with_backports(fix, repository, reader)
    links = (link_to(upstream, commit),) if tracked else stored.advisory.links if stored else ()
    fix = replace(fix, advisory=replace(fix.advisory, links=links))
    with store.transaction():
        put_fix(store, fix, reader.contents(fix.patches))
        put_stamp(store, upstream, commit, stamp)
    return fix
