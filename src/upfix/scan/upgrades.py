"""Which releases have each fix: the first that has all that a copy lacks, and what the copy adds to its own."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cache

from upfix.advisories.ranges import final_releases, ranges_in
from upfix.model import Fix
from upfix.releases import Releases
from upfix.results import Backport, Basis, Finding, Status, Upgrade


class FixedReleases:
    """For one upstream. `fixes` are by id, and `own` is always the releases that a copy is nearest to."""

    def __init__(self, releases: Releases, upstream: str, fixes: Mapping[str, Fix]) -> None:
        self._releases, self._upstream, self._fixes = releases, upstream, fixes
        self._with_and_without = cache(self._sort_releases)

    def upgrade(self, findings: Sequence[Finding], own: Sequence[str]) -> Upgrade | None:
        """The first release, from the copy's on, that lacks the fewest fixes. None where none brings it any.

        The highest of the fixed versions would not do: one fix may be on a line of releases that another never reached.
        """
        needed = {finding.id for finding in findings if not finding.status.clean}
        if not needed:
            return None
        kept = needed | {backport.id for backport in self.backports(findings, own)}
        tags = list(self._releases.by_name)
        tags = tags[tags.index(own[0]) :] if own and own[0] in tags else tags
        tags = final_releases(tags)
        lacked_by = {}
        for name in sorted({finding.id for finding in findings}):
            having, lacking = self._with_and_without(name)
            lacked_by[name] = set(tags) - having if name in kept else lacking
        counts = Counter(tag for lacking in lacked_by.values() for tag in lacking)
        helpful = [tag for tag in tags if any(tag not in lacked_by[name] for name in needed)]
        if not helpful:
            return None
        best = min(helpful, key=counts.__getitem__)
        return Upgrade(best, tuple(name for name, lacking in lacked_by.items() if best in lacking))

    def backports(self, findings: Iterable[Finding], own: Sequence[str]) -> tuple[Backport, ...]:
        """The fixes that the copy's code has, and its release does not."""
        found = []
        for finding in findings if own else ():
            if finding.status is Status.FIXED and finding.basis is not Basis.RELEASE:
                commits = tuple(step.patch.commit for step in self._fixes[finding.id].steps(self._upstream))
                holders = self._holders(self._fixes[finding.id])
                is_new = holders is not None and holders.isdisjoint(own)
                if is_new and self._with_and_without(finding.id)[0].isdisjoint(own):
                    found.append(Backport(finding.id, commits))
        return tuple(found)

    def _sort_releases(self, name: str) -> tuple[set[str], set[str]]:
        """The releases that are known to have a fix, and those that are known to need it."""
        fix = self._fixes[name]
        ranges = ranges_in(self._releases, fix.advisory, self._upstream)
        holders = self._holders(fix) or set()
        # A range with no end may be out of date, and a last affected version only the last that was known.
        lacking = {tag for span in ranges for tag in span.affected if span.later or tag not in holders}
        past = {tag for span in ranges if span.fix_is_stated or not holders for tag in span.later}
        return (past | holders) - lacking, lacking

    def _holders(self, fix: Fix) -> set[str] | None:
        """The releases that hold every step, or upstream's backport of it. None where that is not known."""
        by_step = []
        for step in fix.steps(self._upstream):
            held = [self._releases.holding(patch.commit) for patch in (step.patch, *step.mirrors)]
            if held[0] is None:
                return None
            by_step.append({tag for tags in held for tag in tags or ()})
        return set.intersection(*by_step) if by_step else None
