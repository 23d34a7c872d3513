"""Judges a copy by the release that the tree declares for it, as a version scanner would. It needs no clone."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from upfix.advisories.packages import named_packages
from upfix.advisories.ranges import ranges_in
from upfix.advisories.versions import version_of_tag
from upfix.model import Advisory, Fix
from upfix.releases import Package, Releases, Tag
from upfix.results import Basis, Copy, Finding, Status, Upgrade
from upfix.scan.upgrades import FixedReleases


def judge_declared(
    copy: Copy, packages: Sequence[Package], advisories: Sequence[Advisory]
) -> tuple[list[Finding], Upgrade | None]:
    """A finding for each advisory, and the version to move to."""
    own = [_about(advisory, copy.upstream, packages) for advisory in advisories]
    releases = _releases(copy.declared_release, packages, own)
    findings = [
        Finding(advisory, copy.upstream, copy.root, status, reason, basis=Basis.RELEASE, fixed_in=fixed_in)
        for advisory, (status, reason, fixed_in) in zip(
            advisories, (_verdict(copy.declared_release, releases, advisory) for advisory in own), strict=True
        )
    ]
    if copy.declared_release not in releases.by_name:
        return findings, None
    fixed_releases = FixedReleases(releases, "", {advisory.id: Fix(advisory) for advisory in own})
    return findings, fixed_releases.upgrade(findings, [copy.declared_release])


def _about(advisory: Advisory, upstream: str, packages: Sequence[Package]) -> Advisory:
    """Without the other packages that it names, whose versions are not the copy's."""
    named = named_packages(advisory, upstream or "unknown", packages)
    return replace(advisory, affected=tuple(named))


def _releases(declared: str, packages: Sequence[Package], advisories: Sequence[Advisory]) -> Releases:
    """The versions that the tree and the advisories name stand in for upstream's tags."""
    versions = {version_of_tag(name): name for advisory in advisories for name in _bounds(advisory)}
    versions[version_of_tag(declared)] = declared
    ordered = sorted((version, name) for version, name in versions.items() if version)
    return Releases(tuple(Tag(name, "", time) for time, (_, name) in enumerate(ordered)), tuple(packages))


def _bounds(advisory: Advisory) -> Iterator[str]:
    for package in advisory.affected:
        for span in package.ranges:
            yield from (span.introduced, span.fixed, span.last_affected, span.limit)


def _verdict(declared: str, releases: Releases, advisory: Advisory) -> tuple[Status, str, str]:
    """The status, its reason, and the version that has the fix."""
    if declared not in releases.by_name:
        return Status.UNKNOWN, "the tree declares no release of the copy to go by", ""
    ranges = ranges_in(releases, advisory, "")
    if affecting := [span for span in ranges if declared in span.affected]:
        fixed = next((span.fixed for span in affecting if span.fix_is_stated), "")
        return Status.MISSING, f"the advisory lists the declared release, {declared}, as affected", fixed
    if not any(declared in span.undecided for span in ranges):
        if any(declared in span.later for span in ranges):
            return Status.FIXED, f"the declared release, {declared}, is past the affected versions", ""
        if any(declared in span.earlier for span in ranges):
            return Status.ABSENT, f"the declared release, {declared}, is from before the affected versions", ""
    return Status.UNKNOWN, f"the advisory's versions do not decide for the declared release, {declared}", ""
