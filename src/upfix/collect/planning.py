"""Brings stored advisories up to date with their records, and works out which parts of their fixes are due."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

from upfix.advisories.merging import group, merge
from upfix.advisories.record import Record, RecordHead, is_cve
from upfix.collect.commits import link_to
from upfix.collect.gaps import Cause
from upfix.collect.jobs import RULES, Run, Task
from upfix.collect.parts import covers, joined, part_of, routes
from upfix.collect.ties import Ties
from upfix.errors import GitError
from upfix.git.repository import Repository
from upfix.model import Advisory, Fix, Link, Progress
from upfix.store import records
from upfix.store.database import Store
from upfix.store.fixes import delete_fix, get_fix, ids_having, put_fix
from upfix.store.upstreams import get_clone

_BATCH = 2000
_HOW_TO_GET_IT = "collect it online, or with --upstream URL=PATH"


@dataclass(slots=True)
class Plan:
    ids: list[str] = field(default_factory=list)
    """Every advisory of the run."""
    changed: set[str] = field(default_factory=set)
    tasks: dict[str, list[Task]] = field(default_factory=lambda: defaultdict(list))
    """By upstream."""


class Planner:
    """`named` are the clones that the user gave. With `only_named`, no other repository is read or fetched.

    `finish` puts the user's corrections back into a fix that was rebuilt.
    """

    def __init__(
        self, store: Store, run: Run, named: Mapping[str, Repository], *, only_named: bool, finish: Callable[[Fix], Fix]
    ) -> None:
        self._store, self._run, self._named, self._only_named = store, run, named, only_named
        self._states: dict[str, str | None] = {name: repository.state for name, repository in named.items()}
        self._finish = finish
        self._ties = Ties(store, named)
        self._plan = Plan()

    def plan(self, names: Collection[str], progress: Progress) -> Plan:
        store = self._store
        groups = self._groups(names)
        stamps = records.get_stamps(store, "", groups)
        # What withdraws an advisory depends on upfix's rules as well as on the records.
        for name in groups.keys() & ids_having(store, "state", "withdrawn"):
            if not merge(name, records.get_records(store, groups[name])).withdrawn:
                stamps.pop(name, None)
        linked = set(ids_having(store, "upstream"))
        self._plan.ids = sorted(groups)
        digests = ((name, _digest(sorted(head.digest for head in groups[name]))) for name in self._plan.ids)
        pending = [
            (name, digest) for name, digest in digests if stamps.get(name) != digest or name in linked or self._named
        ]
        for start in range(0, len(pending), _BATCH):
            progress("Storing advisories", start, len(pending))
            with store.transaction():
                for name, digest in islice(pending, start, start + _BATCH):
                    self._update(name, groups[name], digest, changed=stamps.get(name) != digest)
        return self._plan

    def _groups(self, names: Collection[str]) -> dict[str, list[RecordHead]]:
        groups = group(records.connected_heads(self._store, names))
        # A fix that was imported has no record. It gets one, so that new records add to it instead of replacing it.
        if imported := records.unstamped_fixes(self._store, groups):
            for fix in filter(None, (get_fix(self._store, name) for name in imported)):
                stated = (patch for patch in fix.patches if patch.certainty == "stated")
                commits = [link_to(patch.upstream, patch.commit) for patch in stated]
                links = tuple(dict.fromkeys([*fix.advisory.links, *commits]))
                records.put_record(self._store, Record("import", replace(fix.advisory, links=links, modified="")))
            groups = group(records.connected_heads(self._store, names))
        return groups

    def _update(self, name: str, heads: Sequence[RecordHead], digest: str, *, changed: bool) -> None:
        store = self._store
        stored = get_fix(store, name)
        same_id = stored if stored and stored.id.upper() == name.upper() else None
        advisory = same_id.advisory if same_id and not changed else merge(name, records.get_records(store, heads))
        absorbed = self._absorb(advisory) if changed else None
        known = same_id or absorbed
        parts = {}
        for upstream, links in routes(advisory, self._named, known, self._ties).items():
            part = part_of(known or Fix(advisory), upstream)
            parts[upstream] = part if advisory.withdrawn else self._review(upstream, part, advisory, links, digest)
        fix = joined(advisory, parts)
        if known and known.patches and (changed or fix.upstreams != known.upstreams):
            fix = self._finish(fix)
        if changed or same_id is None or set(fix.upstreams) != set(same_id.upstreams):
            put_fix(store, fix)
            records.put_stamp(store, "", name, digest)
            self._plan.changed.add(name)

    def _absorb(self, advisory: Advisory) -> Fix | None:
        """Remove the fixes that turn out to be aliases of this one. Returns one of them, whose patches carry over."""
        found = [fix for alias in advisory.aliases if not is_cve(alias) and (fix := get_fix(self._store, alias))]
        absorbed = [fix for fix in found if fix.id in advisory.aliases]
        for fix in absorbed:
            delete_fix(self._store, fix.id)
        return max(absorbed, key=lambda fix: len(fix.patches), default=None)

    def _review(self, upstream: str, part: Fix, advisory: Advisory, links: Sequence[Link], digest: str) -> Fix:
        """Plan a task where the part is due. Until that is done, a part that may lack patches has a gap."""
        inputs = _digest([RULES, digest, str(self._run.discover), self._run.model, *(link.url for link in links)])
        is_whole = covers(part, links)
        due = self._can_read(upstream) and not (is_whole and self._is_current(upstream, advisory.id, inputs))
        if due:
            self._plan.tasks[upstream].append(Task(advisory, tuple(links), inputs))
        cause, advice = (Cause.UNFINISHED, "collect it again") if due else (Cause.NO_CLONE, _HOW_TO_GET_IT)
        return part if is_whole else replace(part, gaps=(cause.gap(upstream, advice),))

    def _can_read(self, upstream: str) -> bool:
        if self._only_named:
            return upstream in self._named
        return not self._run.offline or self._state(upstream) is not None

    def _is_current(self, upstream: str, name: str, inputs: str) -> bool:
        made_from, _, state = records.get_stamps(self._store, upstream, [name]).get(name, "").partition(" ")
        return made_from == inputs and self._state(upstream) in (state, None)

    def _state(self, upstream: str) -> str | None:
        """Of the clone that is at hand, if one is."""
        if upstream not in self._states:
            clone = get_clone(self._store, upstream)
            try:
                self._states[upstream] = clone.open(offline=True).state if clone else None
            except GitError:
                self._states[upstream] = None
        return self._states[upstream]


def _digest(parts: Iterable[str]) -> str:
    return hashlib.blake2b("\n".join(parts).encode(), digest_size=12).hexdigest()
