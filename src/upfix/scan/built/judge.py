"""What can be said of any built copy once its release is known."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

from upfix.advisories.ranges import own_tags
from upfix.model import FileChange, Fix, Step
from upfix.releases import Releases
from upfix.results import Basis, Finding, Form, Status
from upfix.scan.dating import Dating
from upfix.scan.judge import Judge, judged_files
from upfix.scan.witness import ReleaseWitness


@dataclass(frozen=True, kw_only=True)
class BuiltJudge(Judge, ABC):
    """The copy's root is a script or a jar. It has no file of upstream's."""

    upstream: str
    form: Form
    judged_by: str
    """The script, or the file in which the jar declares its release."""

    @abstractmethod
    def date(self, releases: Releases) -> Dating: ...

    @abstractmethod
    def finding(self, fix: Fix, dating: Dating) -> Finding: ...

    def by_release(self, fix: Fix, dating: Dating) -> Finding:
        """By the advisory's versions or, where they do not decide, by the releases that hold the fix's commits."""
        dating = dating.among(own_tags(dating.releases, fix.advisory, self.upstream))
        listed = self.weighed(fix, dating, Status.UNKNOWN, f"the code is {self.form}")
        steps = required_steps(fix, self.upstream)
        if not (dating.nearest and steps) or listed.status.clean:
            return listed
        holders = {step.patch.commit: _holders(dating.releases, step) for step in steps}
        lacking = tuple(commit for commit, tags in holders.items() if tags and tags.isdisjoint(dating.nearest))
        if listed.status is Status.MISSING:
            return replace(listed, reason=f"the advisory lists {dating.label} as affected", lacking=lacking)
        if all(tags.issuperset(dating.nearest) for tags in holders.values()):
            found = self.weighed(fix, Dating(dating.releases), Status.FIXED, f"{dating.label} has the fix's commits")
            return replace(found, basis=Basis.RELEASE)
        if lacking and any(self.released_blob(change, dating.nearest[-1]) for change in changes_of(steps)):
            reason = f"{dating.label} is from before {lacking[0][:10]}"
            return replace(listed, status=Status.MISSING, reason=reason, lacking=lacking, basis=Basis.RELEASE)
        return listed

    def weighed(self, fix: Fix, dating: Dating, status: Status, reason: str) -> Finding:
        """A status, after the advisory's versions and the doubts about its patches have had their say."""
        gaps = [gap for gap in fix.gaps if gap.upstream == self.upstream]
        if gaps and status.clean:
            status, reason = Status.UNKNOWN, gaps[0].reason
        found = Finding(fix.advisory, self.upstream, self.root, status, reason, form=self.form)
        return ReleaseWitness(fix, self.upstream, self, (), dating).weigh(found)

    def released_blob(self, change: FileChange, tag: str) -> str | None:
        """The version that a release has of a file that a fix changes."""
        history = self.histories.get(change.path)
        return history.versions[history.releases[tag]].blob if history and tag in history.releases else None


def required_steps(fix: Fix, upstream: str) -> list[Step]:
    return [step for step in fix.steps(upstream) if not step.patch.incidental]


def changes_of(steps: list[Step]) -> list[FileChange]:
    return [change for step in steps for change in judged_files(step.patch)]


def _holders(releases: Releases, step: Step) -> set[str]:
    return {tag for patch in (step.patch, *step.mirrors) for tag in releases.holding(patch.commit) or ()}
