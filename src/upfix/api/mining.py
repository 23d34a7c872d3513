"""One job of a collection: fetch a repository, read the patches and relate them. It never opens the store."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from typing import TYPE_CHECKING

from upfix.advisories.links import Kind
from upfix.collect.clones import fetch
from upfix.collect.commits import commit_fix
from upfix.collect.gaps import gap_from
from upfix.collect.jobs import Harvest, Job, Run, Task, miner_of
from upfix.collect.miner import Leads, Miner
from upfix.collect.workers import run_jobs
from upfix.errors import GitError
from upfix.git.graph import graph_of
from upfix.git.remote import Remote
from upfix.model import Advisory, Fix, Patch, Role
from upfix.relate.pipeline import Relater
from upfix.store.upstreams import Clone

if TYPE_CHECKING:
    from upfix.relate.finder.choice import Finder

_FIX_COMMITS = (Kind.COMMIT, Kind.FIXED)


def mine_all(jobs: Sequence[Job], *, workers: int, cluster: str | None) -> Iterator[tuple[Job, Harvest]]:
    """Each job with its harvest, as they are ready."""
    if cluster or workers == 1 or not (clone := _only_listed_commits(jobs)):
        yield from run_jobs(mine, jobs, workers=workers, cluster=cluster)
        return
    # Each worker would spend most of its time on the same graph. So they only read, and this process relates.
    miner = miner_of(jobs[0].run, clone)
    for job, read in run_jobs(_read_linked, jobs, workers=workers, meanwhile=partial(_read_graph, miner)):
        miner.reader.remember((patch for part in read.parts for patch in part.patches), read.contents)
        yield job, mine(job)


def mine(job: Job) -> Harvest:
    try:
        clone = _clone(job)
        miner = miner_of(job.run, clone)
        parts = tuple(miner.repository.map(partial(_part, job.run, miner), job.tasks))
        contents = dict(miner.reader.contents({p.commit: p for part in parts for p in part.patches}.values()))
        return Harvest(clone, miner.repository.state, parts, contents)
    except GitError as error:
        return Harvest(failure=error.reason)


def forget_repositories() -> None:
    miner_of.cache_clear()
    _relater_of.cache_clear()
    _finder_of.cache_clear()


def _only_listed_commits(jobs: Sequence[Job]) -> Clone | None:
    """The clone of several jobs that all ask it for commits by id, and for nothing else."""
    if len(jobs) < 2 or jobs[0].run.discover or any(job.source != jobs[0].source for job in jobs):
        return None
    kinds = {link.kind for job in jobs for task in job.tasks for link in task.links}
    by_id = kinds <= {*_FIX_COMMITS, Kind.INTRODUCED, Kind.REPOSITORY}
    return jobs[0].source if by_id and isinstance(jobs[0].source, Clone) else None


def _read_linked(job: Job) -> Harvest:
    """What fails here is left to `mine`, which reports it."""
    try:
        miner = miner_of(job.run, _clone(job))
        refs = (link.ref for task in job.tasks for link in task.links if link.kind in _FIX_COMMITS)
        commits = list(filter(None, map(miner.repository.find, refs)))
        miner.reader.prefetch(commits)
        patches = tuple(map(miner.reader.read, commits))
        return Harvest(parts=(Fix(job.tasks[0].advisory, patches),), contents=dict(miner.reader.contents(patches)))
    except GitError:
        return Harvest()


def _read_graph(miner: Miner) -> None:
    with suppress(GitError):
        graph_of(miner.repository)


def _clone(job: Job) -> Clone:
    if isinstance(job.source, Remote):
        return fetch(job.run.home, job.upstream, job.source)
    if job.source.remote and not job.run.offline and not job.source.path.is_dir():  # on another machine
        return fetch(job.run.home, job.upstream, job.source.remote)
    return job.source


def _part(run: Run, miner: Miner, task: Task) -> Fix:
    try:
        leads = miner.follow(task.advisory, task.links, discover=run.discover)
        miner.reader.prefetch(claim.commit for claim in leads.listed + leads.stated)
        if leads.listed and task.advisory.id == leads.listed[0].commit and task.links[0].kind == Kind.BUG_FIX:
            fix = commit_fix(miner.reader.read(task.advisory.id), "its message says that it fixes a bug")
            return miner.with_gaps(replace(fix, advisory=task.advisory), fix, {})
        listed = miner.gather(task.advisory, task.links, leads)
        if not listed.patches and not run.discover:
            return miner.with_gaps(listed, listed, {})
        relater = _relater_of(miner, discover=run.discover)
        fix = relater.relate(listed)
        if miner.is_too_early(fix):  # the advisory's versions then say that what follows completes the fix
            fix = replace(fix, patches=tuple(map(_with_a_say, fix.patches)))
        if run.discover and _needs_search(miner, fix, leads):
            fix = _with_best_match(miner, fix, leads, task.rivals)
        return miner.with_gaps(fix, listed, relater.unread)
    except GitError as error:
        return Fix(task.advisory, gaps=(gap_from(miner.upstream, error),))


def _with_a_say(patch: Patch) -> Patch:
    return replace(patch, incidental=False) if patch.role is Role.REQUIRED else patch


def _needs_search(miner: Miner, fix: Fix, leads: Leads) -> bool:
    is_only_in_history = {link.kind for link in fix.advisory.links} == {Kind.HISTORY} and not fix.advisory.affected
    if is_only_in_history and leads.reads_history and miner.history.only_refers_to(fix.advisory):
        return False
    if not any(patch.role in (Role.REQUIRED, Role.REVERTED) for patch in fix.patches):
        return True
    if miner.is_too_early(fix):
        return True
    return not leads.listed and bool(fix.advisory.fixed_versions) and _finder_of(miner).lacks_released_fix(fix)


def _with_best_match(miner: Miner, fix: Fix, leads: Leads, rivals: Sequence[Advisory]) -> Fix:
    """The fix with the commit that clearly matches its advisory, or else with suggestions."""
    from upfix.relate.finder.windows import Hints

    hints = Hints(
        notes=miner.history.notes(fix.advisory) if leads.reads_history else (),
        releases=tuple(release for gap in fix.gaps for release in gap.releases[:1]),
        spans=tuple(leads.spans),
    )
    found = _finder_of(miner).find(fix.advisory, hints, rivals)
    unread = [gap_from(miner.upstream, miner.repository.missing_content(*file)) for file in found.unread[:1]]
    fix = replace(fix, suggestions=(*found.suggestions, *fix.suggestions), gaps=(*fix.gaps, *unread))
    doubted = {claim.commit for claim in leads.stated if claim.doubt}  # the search would follow the same wrong number
    taken = [match for match in found.taken if match.commit not in doubted]
    miner.reader.prefetch(match.commit for match in taken)
    return _relater_of(miner, discover=True).with_inferred(fix, taken)


@lru_cache(maxsize=4)
def _finder_of(miner: Miner) -> "Finder":
    from upfix.relate.finder.choice import Finder

    return Finder(_relater_of(miner, discover=True).index, miner.upstream)


@lru_cache(maxsize=4)
def _relater_of(miner: Miner, *, discover: bool) -> Relater:
    return Relater(miner.repository, miner.upstream, discover=discover, read_patch=miner.reader.read)
