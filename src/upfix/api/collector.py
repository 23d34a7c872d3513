"""One run of collection on an open store. This process is the only writer."""

import os
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from math import ceil

from upfix.advisories.links import TRACED_KINDS, Kind
from upfix.advisories.merging import HISTORY
from upfix.advisories.packages import keys_of
from upfix.api.finishing import finish, with_corrections, without_corrections
from upfix.api.mining import forget_repositories, mine_all
from upfix.api.relate import with_model
from upfix.collect.commits import is_commit_fix
from upfix.collect.gaps import Cause, cause_of, may_close
from upfix.collect.intake import Intake
from upfix.collect.jobs import RULES, Harvest, Job, Run, Task, miner_of
from upfix.collect.named import store_commit
from upfix.collect.parts import part_of, with_part
from upfix.collect.planning import Plan, Planner
from upfix.collect.traces import traced_commits
from upfix.collect.workers import JOBS_A_WORKER
from upfix.errors import GitError, InputError, MissingContentError
from upfix.git.manifests import packages_of
from upfix.git.remote import Remote
from upfix.git.urls import is_url, upstream_name
from upfix.llm import client_from_environment
from upfix.model import Advisory, Fix, Progress
from upfix.processes import core_count
from upfix.store import records
from upfix.store.contents import put_contents
from upfix.store.database import Store
from upfix.store.fixes import fixes_having, get_fix, ids_having, put_fix
from upfix.store.upstreams import Clone, get_clone, put_clone

_FEWEST_TASKS, _MOST_TASKS = 8, 100
_CACHE_KB = 64_000
_BAD_INPUT = (Cause.NO_COMMIT, Cause.UNREADABLE, Cause.UNREACHABLE)


@dataclass(frozen=True, slots=True)
class Collected:
    """Every advisory of a run is either `stored` (new or changed) or `unchanged`."""

    stored: int = 0
    unchanged: int = 0
    skipped: dict[str, int] = field(default_factory=dict)
    """By reason: records that could not be read, and advisories that are kept without all of their patches."""
    problems: tuple[str, ...] = ()
    """Bad input and failed sources, a line each. The rest of the run went on."""
    not_asked_for: int = 0
    """Advisories that the named upstreams' histories know, and that neither the sources nor the store have."""


class Collector:
    def __init__(
        self, store: Store, named: Sequence[Clone], *, discover: bool, offline: bool, progress: Progress
    ) -> None:
        self.store, self.named, self.progress = store, {clone.upstream: clone for clone in named}, progress
        client = client_from_environment(store.home, offline=offline)
        self.run = Run(os.urandom(8).hex(), store.home.absolute(), offline, discover, client.model if client else "")
        store.sql.execute(f"PRAGMA cache_size = -{_CACHE_KB}")
        self.intake = Intake(store, progress)
        self.problems: list[str] = []
        self.unreachable: dict[str, GitError] = {}
        """The named upstreams that could not be fetched, with the reason. They are not tried again in this run."""
        self._passed_over: set[str] = set()
        self._commits: dict[str, bool] = {}
        """The commits that were named, and whether each was new."""

    def add_commit(self, ref: str) -> None:
        known = set(ids_having(self.store, "upstream"))
        fix = store_commit(self.store, ref, list(self.named.values()), offline=self.run.offline, tracked=True)
        self._commits.setdefault(fix.id, fix.id not in known)

    def take_history(self, clone: Clone, *, only: Collection[str] | None = None) -> None:
        """Take up the CVEs that an upstream's history names. `only` holds those that are wanted, in upper case."""
        miner, source = miner_of(self.run, clone), HISTORY + clone.upstream
        if miner.repository.objects.is_shallow:
            if only is not None:
                return
            raise InputError(
                f"{clone.path} is a shallow clone, and lacks the history of fixes: run git fetch --unshallow there"
            )
        if records.get_cursor(self.store, source) != (position := f"{RULES} {miner.repository.state}"):
            self.progress(f"Reading the history of {clone.upstream}", 0, 0)
            try:
                found = list(miner.history.records())
            except MissingContentError as error:
                if only is None:
                    raise
                self.problems.append(str(error))  # the commits that the advisories link can still be had
                return
            with self.store.transaction():
                for record in found:
                    records.put_record(self.store, record)
                records.put_cursor(self.store, source, position)
        for name in records.ids_from(self.store, source):
            (self.intake.names if only is None or name in only else self._passed_over).add(name)

    def take_upstream(self, clone: Clone) -> None:
        """Take up all that is known of an upstream: in its history, in the store and, online, at OSV."""
        self.take_history(clone)
        self.intake.names.update(
            name for name in ids_having(self.store, "upstream", clone.upstream) if not is_commit_fix(name)
        )
        repository = miner_of(self.run, clone).repository
        for key in keys_of(clone.upstream, packages_of(repository)):
            self.intake.names.update(ids_having(self.store, "package", key))
        for fix in fixes_having(self.store, "trace"):
            if any(traced_commits(repository, link) for link in fix.advisory.links if link.kind in TRACED_KINDS):
                self.intake.names.add(fix.id)
        if not is_url(clone.upstream):
            for fix in fixes_having(self.store, "state", "incomplete"):
                if any(len(link.ref) >= 7 and repository.find(link.ref) for link in fix.advisory.links):
                    self.intake.names.add(fix.id)
        elif not self.run.offline:
            from upfix.collect.feeds.catalogue import take_repository

            self.progress(f"Asking OSV about {clone.upstream}", 0, 0)
            self.problems += take_repository(self.intake, clone, repository)

    def complete(self, *, only_named: bool, jobs: int | None = None, cluster: str | None = None) -> Collected:
        """Merge the records that were taken up into advisories, and collect the patches that are due."""
        try:
            named = {name: miner_of(self.run, clone).repository for name, clone in self.named.items()}
            correct = partial(finish, self.store, offline=self.run.offline)
            planner = Planner(self.store, self.run, named, only_named=only_named, finish=correct)
            plan = planner.plan(self.intake.names, self.progress)
            for upstream, failure in self.unreachable.items():
                self._write(upstream, plan.tasks.pop(upstream, []), Harvest(failure=failure.reason), plan)
            workers = jobs or core_count()
            due = list(self._jobs(plan, workers, split=not cluster))
            done, total = 0, sum(len(job.tasks) for job in due)
            self.progress("Collecting patches", done, total)
            for job, harvest in mine_all(due, workers=workers, cluster=cluster):
                self._write(job.upstream, job.tasks, harvest, plan)
                self.progress(f"Collecting patches from {job.upstream}", done := done + len(job.tasks), total)
        finally:
            forget_repositories()
        not_asked_for = sum(get_fix(self.store, name) is None for name in self._passed_over)
        return replace(self._summary(plan), not_asked_for=not_asked_for)

    def _jobs(self, plan: Plan, workers: int, *, split: bool) -> Iterator[Job]:
        for upstream, tasks in sorted(plan.tasks.items(), key=lambda pair: -len(pair[1])):
            source = self._source(upstream, tasks)
            size = len(tasks)
            if split:
                share = ceil(size / (JOBS_A_WORKER * workers)) if isinstance(source, Clone) and workers > 1 else size
                size = min(max(share, _FEWEST_TASKS), _MOST_TASKS)
            ready = self._with_rivals(upstream, tasks)
            yield from (
                Job(self.run, upstream, source, tuple(ready[at : at + size])) for at in range(0, len(ready), size)
            )

    def _with_rivals(self, upstream: str, tasks: Sequence[Task]) -> Sequence[Task]:
        """They come from the store, so that the result does not depend on which advisories this run was asked for."""
        if not self.run.discover or not any(map(_gives_only_versions, tasks)):
            return tasks
        stored = [fix.advisory for fix in fixes_having(self.store, "upstream", upstream) if not fix.advisory.withdrawn]
        return [
            replace(task, rivals=_fixed_with(task.advisory, stored)) if _gives_only_versions(task) else task
            for task in tasks
        ]

    def _source(self, upstream: str, tasks: Sequence[Task]) -> Clone | Remote:
        clone = self.named.get(upstream) or get_clone(self.store, upstream)
        if clone and (upstream in self.named or self.run.offline or clone.remote is None):
            return clone
        if clone and clone.remote:
            return clone.remote
        urls = [link.upstream for task in tasks for link in task.links if upstream_name(link.upstream) == upstream]
        return Remote(min(urls, key=lambda url: (not url.startswith("https://"), url), default=upstream), named=False)

    def _write(self, upstream: str, tasks: Sequence[Task], harvest: Harvest, plan: Plan) -> None:
        store, clone = self.store, harvest.clone
        if clone and clone.path.is_dir():
            put_clone(store, clone)
        put_contents(store, harvest.contents.items())
        finished = []
        for number, task in enumerate(tasks):
            stored = get_fix(store, task.advisory.id) or Fix(task.advisory)
            old = without_corrections(store, stored)
            part = harvest.parts[number] if clone else _failed(part_of(old, upstream), upstream, harvest.failure)
            fix = with_model(store, with_part(old, upstream, part), offline=self.run.offline)
            settled = clone and not any(map(may_close, part.gaps))
            finished.append((stored, fix, f"{task.inputs} {harvest.state}" if settled else ""))
        with store.transaction():  # corrections are read inside it, since a user may be making one
            for stored, related, stamp in finished:
                if (fix := with_corrections(store, related)) != stored:
                    put_fix(store, fix)
                    plan.changed.add(fix.id)
                records.put_stamp(store, upstream, fix.id, stamp)

    def _summary(self, plan: Plan) -> Collected:
        ids, problems = set(plan.ids), [*self.intake.faults, *self.problems]
        withdrawn = ids.intersection(ids_having(self.store, "state", "withdrawn"))
        unlinked = ids.intersection(ids_having(self.store, "state", "unlinked")) - withdrawn
        counts = {
            "it is broken": len(self.intake.faults),
            "it is withdrawn": len(withdrawn),
            "it links no code": len(unlinked),
        }
        skipped = Counter(counts) + self.intake.passed_over
        for name in sorted(ids.intersection(ids_having(self.store, "state", "incomplete")) - withdrawn):
            gaps = fix.gaps if (fix := get_fix(self.store, name)) else ()
            skipped.update({cause_of(gap) for gap in gaps})
            problems += [
                f"{name}: {gap.reason}" for gap in gaps if gap.upstream in self.named and cause_of(gap) in _BAD_INPUT
            ]
        if self.run.offline:
            skipped["it is only listed as changed, and upfix is offline"] = len(set(self.intake.pointers) - ids)
        stored = plan.changed | {commit for commit, is_new in self._commits.items() if is_new}
        unchanged = (ids | self._commits.keys()) - stored
        return Collected(len(stored), len(unchanged), dict((+skipped).most_common()), tuple(problems))


def _gives_only_versions(task: Task) -> bool:
    links_code = any(link.kind in (Kind.COMMIT, Kind.PULL) for link in task.links)
    return bool(task.advisory.fixed_versions) and not links_code


def _fixed_with(advisory: Advisory, others: Sequence[Advisory]) -> tuple[Advisory, ...]:
    versions = set(advisory.fixed_versions)
    return tuple(other for other in others if other.id != advisory.id and versions.intersection(other.fixed_versions))


def _failed(part: Fix, upstream: str, failure: str) -> Fix:
    """What was collected before stays. Where that is not all, the gap now says why."""
    gaps = [gap for gap in part.gaps if not may_close(gap)]
    if len(gaps) == len(part.gaps):
        return part
    return replace(part, gaps=(*gaps, Cause.UNREACHABLE.gap(upstream, failure)))
