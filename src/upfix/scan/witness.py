"""The release as a witness: what an advisory's versions say of a copy, and when that outweighs its code."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile

from upfix.advisories.ranges import TaggedRange, final_releases, ranges_in
from upfix.code.paths import is_third_party
from upfix.model import Fix, Step
from upfix.releases import Releases
from upfix.results import Basis, Finding, Status
from upfix.scan.dating import Dating, span_label
from upfix.scan.judge import Judge
from upfix.scan.own_edits import is_edited, lacks_by_own_edit
from upfix.scan.tally import JudgedPatch


@dataclass(frozen=True)
class ReleaseWitness:
    """For one fix and one copy."""

    fix: Fix
    upstream: str
    judge: Judge
    judged: Sequence[JudgedPatch]
    dating: Dating

    @property
    def releases(self) -> Releases:
        return self.dating.releases

    def weigh(self, finding: Finding) -> Finding:
        """`finding` is what the code and its history say."""
        finding = replace(finding, fixed_in=self._first_fixed())
        # Upstream's copy of another's library is not what its advisories are about, unless a patch says so.
        is_borrowed = not self.judged and is_third_party(f"{self.judge.copy.strip}/")
        nearest = () if is_borrowed else self.dating.nearest
        if nearest and all(map(self._affecting, nearest)):
            return self._when_affected(finding, self._affecting(nearest[-1]))
        if nearest and all(map(self._clear_as, self.dating.span)):
            return self._when_clear(finding)
        if finding.status.clean and finding.basis is not Basis.RELEASE and (doubt := self._doubt(self._ranges)):
            return replace(finding, status=Status.UNKNOWN, reason=doubt)
        if finding.status.clean and not self.judged and any(map(self._affecting, self.dating.span)):
            return replace(finding, status=Status.UNKNOWN, reason=self._why_silent())
        if finding.status in (Status.MISSING, Status.PARTIAL) and (holder := self._older_line()):
            reason = f"upstream made the patch for {holder}, and released {self.dating.label} later without it"
            return replace(finding, status=Status.UNKNOWN, reason=reason, basis=Basis.HISTORY)
        if finding.status is Status.UNKNOWN and self._ranges:
            return replace(finding, reason=f"{finding.reason}; {self._why_silent()}")
        return finding

    def _when_affected(self, finding: Finding, ranges: Sequence[TaggedRange]) -> Finding:
        doubt = self._doubt(ranges)
        if finding.status in (Status.MISSING, Status.PARTIAL):
            return replace(finding, reason=f"{finding.reason}; {doubt}") if self._is_too_early(ranges) else finding
        if self._is_edited:
            if not (finding.status.clean and doubt):
                return finding
            if not self._is_too_early(ranges):
                return replace(finding, status=Status.UNKNOWN, reason=doubt)
        elif finding.status.clean and not doubt and self._may_be_clean(finding.status, ranges):
            return finding
        why = (doubt or f"by the code alone, {finding.reason}") if finding.status.clean else finding.reason
        reason = f"the advisory lists {self.dating.label} as affected; {why}"
        if fault := next((span.fault for span in ranges if span.fault), ""):
            reason += f"; its {fault}"
        return replace(finding, status=Status.MISSING, reason=reason, basis=Basis.RELEASE)

    def _when_clear(self, finding: Finding) -> Finding:
        status = self._clear_as(self.dating.nearest[0]) or Status.UNKNOWN
        paths = (hunk.change.path for step in self.judged for hunk in step.hunks)
        agrees = finding.status is status and all(path in self.judge.histories for path in paths)
        is_own = self._is_edited if finding.status.clean else lacks_by_own_edit(self.judge, self.judged, self.dating)
        if agrees or is_own or (status is Status.FIXED and self._lacks_patches(finding)):
            return finding
        if status is Status.ABSENT:
            reason = f"{self.dating.label} is from before the first version that the advisory lists as affected"
        else:
            reason = f"{self.dating.label} is past the versions that the advisory lists as affected"
        if finding.status is Status.PARTIAL:
            reason += f", although it {finding.reason}"
        return replace(finding, status=status, reason=reason, basis=Basis.RELEASE, evidence=(), lacking=())

    def _older_line(self) -> str:
        """A release that has the patches which the copy lacks, if they were made only for a line below the copy's.

        The copy's own line may have had another fix, or none may have been needed there.
        """
        steps = zip(self.fix.steps(self.upstream), self.judged, strict=False)
        holders = [self._holders(step) for step, judged in steps if not judged.status.clean]
        tags, nearest = self.releases.by_name, self.dating.nearest
        if not (holders and all(holders) and nearest) or nearest[0] not in tags:
            return ""
        lower = list(takewhile(lambda tag: tag != nearest[0], tags))
        whole = [tag for tag in lower if all(tag in held for held in holders)]
        if not whole or not all(held.issubset(lower) for held in holders):
            return ""
        is_earlier = tags[whole[0]].time < tags[nearest[0]].time
        return whole[0] if is_earlier and not any(map(self._affecting, self.dating.span)) else ""

    @cached_property
    def _ranges(self) -> list[TaggedRange]:
        return ranges_in(self.releases, self.fix.advisory, self.upstream)

    def _affecting(self, tag: str) -> list[TaggedRange]:
        return [span for span in self._ranges if tag in span.affected]

    def _clear_as(self, tag: str) -> Status | None:
        if any(tag in span.affected or tag in span.undecided for span in self._ranges):
            return None
        if any(tag in span.later for span in self._ranges):
            return Status.FIXED
        return Status.ABSENT if any(tag in span.earlier for span in self._ranges) else None

    @cached_property
    def _is_edited(self) -> bool:
        return is_edited(self.judge, self.judged, self.dating)

    def _doubt(self, ranges: Sequence[TaggedRange]) -> str:
        """Why the patches cannot clear a copy: it takes one that is stated, and that an affected release lacks."""
        steps = self.fix.steps(self.upstream)
        stated = [step for step in steps if step.is_stated]
        if not steps or any(not self._held_by_last(step, ranges) for step in stated):
            return ""
        if self._is_too_early(ranges):
            last = self._held_by_last(steps[0], ranges)
            return f"the known commits are not the whole fix, as {last} has them and is affected"
        inferred = next(step.patch.commit for step in steps if step not in stated)[:10]
        command = f"upfix correct {self.fix.id} --confirm {inferred}"
        return f"{inferred} is only inferred to be the fix; `{command}` confirms it"

    def _is_too_early(self, ranges: Sequence[TaggedRange]) -> bool:
        return all(self._held_by_last(step, ranges) for step in self.fix.steps(self.upstream))

    def _held_by_last(self, step: Step, ranges: Sequence[TaggedRange]) -> str:
        """The last affected release, if that of each range that has an end already holds the step."""
        lasts = list(filter(None, map(self._last_affected, ranges)))
        return lasts[-1] if lasts and self._holders(step).issuperset(lasts) else ""

    def _last_affected(self, span: TaggedRange) -> str:
        """A release of an older line that came out after the fixed one may hold a backport."""
        tags = self.releases.by_name
        earlier = [tag for tag in span.affected if not span.fixed or tags[tag].time <= tags[span.fixed].time]
        return (final_releases(earlier) or earlier or [""])[-1] if span.end else ""

    def _holders(self, step: Step) -> set[str]:
        return {tag for patch in (step.patch, *step.mirrors) for tag in self.releases.holding(patch.commit) or ()}

    def _may_be_clean(self, status: Status, ranges: Sequence[TaggedRange]) -> bool:
        """A range with no end may be out of date. Within one that ends, a release may hold upstream's own backport."""
        lasts = [self.releases.by_name[last] for last in map(self._last_affected, ranges) if last]
        own = self.releases.by_name[self.dating.nearest[-1]]
        steps = self.fix.steps(self.upstream)
        holds = bool(steps) and all(own.name in self._holders(step) for step in steps)
        return not lasts or (status is Status.FIXED and (holds or all(own.time > last.time for last in lasts)))

    def _lacks_patches(self, finding: Finding) -> bool:
        """Does the code show what the advisory leaves open?

        A last affected version may be only the last that was known, and a range's last commit may have a follow-up.
        An advisory may also give just one line of releases, so that a higher release is older than the fix.
        """
        if finding.status not in (Status.MISSING, Status.PARTIAL) or self._doubt(()):
            return False
        own = self.releases.by_name[self.dating.nearest[-1]]
        passed = (span for span in self._ranges if span.end and span.fix_is_stated and own.name in span.later)
        fixed = [self.releases.by_name[span.fixed] for span in passed if span.fixed]
        holders = [self._holders(step) for step in self.fix.steps(self.upstream)]
        return all(own.time < tag.time and all(tag.name in tags for tags in holders) for tag in fixed)

    def _first_fixed(self) -> str:
        """On the copy's own line of releases, as far as that is known."""
        own = self.dating.nearest[-1] if self.dating.nearest else ""
        ended = [span for span in self._ranges if span.fixed and span.fix_is_stated]
        ranges = [span for span in ended if own in span.affected] or [span for span in ended if own in span.later][::-1]
        if ranges or ended:
            return (ranges or ended)[0].fixed
        holders = [self._holders(step) for step in self.fix.steps(self.upstream)]
        whole = [tag for tag in self.releases.by_name if holders and all(tag in tags for tags in holders)]
        return (final_releases(whole) or whole or [""])[0]

    def _why_silent(self) -> str:
        if fault := next((span.fault for span in self._ranges if span.fault), ""):
            return f"the advisory's {fault}"
        tags = [tag for tag in self.releases.by_name if tag in self.dating.span]
        if not tags:
            return "the copy's release is not known"
        return f"the advisory's versions do not decide for {span_label(tags)}"
