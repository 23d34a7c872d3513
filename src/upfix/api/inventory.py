"""Joins what the tree says that it holds with what a scan found, so that every copy is judged or is listed as not.

Content has the last word. Where it confirms no copy, the declared release can still show that a fix is missing. It
clears only what a package manager downloaded, since a note beside copied code is often out of date.
"""

import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from upfix.advisories.versions import version_in_tag
from upfix.api.leads import Lead, is_copy_of
from upfix.code.paths import in_ancillary_folder
from upfix.config import Config
from upfix.git.urls import public_name, upstream_name
from upfix.identify.catalogue import Catalogue, name_key
from upfix.identify.files import upward
from upfix.identify.purls import package_url, registry_packages
from upfix.model import Advisory
from upfix.releases import Package
from upfix.results import Basis, Checked, Copy, Finding, Scan, Status, Unread
from upfix.scan.declared_release import judge_declared

_NO_CLONE = "no clone of that is at hand: scan online, or give one with --mirror or --upstream"


@dataclass
class _Report:
    """The parts of a scan, as they grow."""

    copies: list[Copy] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    unread: list[Unread] = field(default_factory=list)


def with_inventory(scan: Scan, leads: Mapping[Lead, Sequence[Advisory]], catalogue: Catalogue, config: Config) -> Scan:
    """`scan` with a copy for each lead. Each comes with the advisories that concern it."""
    confirming = _confirming_copies(scan.copies, leads, catalogue)
    scan = _without_false_absence(scan, {lead.upstream for lead in leads if lead not in confirming})
    scan = _without_absence_from_packages(scan, leads, confirming)
    scan = _without_other_addresses(scan, confirming)
    matched = {place for copy in scan.copies for path in copy.files for place in upward(path)}
    judged: defaultdict[tuple[str, str | None], set[str]] = defaultdict(set)
    for finding in scan.findings:
        judged[finding.upstream, finding.root].add(finding.id)

    added = _Report()
    for lead, advisories in leads.items():
        if copies := confirming.get(lead):
            ids = {name for copy in copies for name in judged[copy.upstream, copy.root]}
            _add_confirmed(added, lead, copies, [advisory for advisory in advisories if advisory.id not in ids])
        elif lead.upstream or advisories or lead.copy.root not in matched:
            _add_unconfirmed(added, lead, advisories, config)

    described = {(copy.upstream, copy.root) for copy in added.copies}
    added.copies += [_described(copy, catalogue) for copy in scan.copies if (copy.upstream, copy.root) not in described]
    by_code = {(finding.id, finding.upstream, finding.root) for finding in scan.findings}
    unread = {file.path for file in scan.unread}
    present = {upstream_name(address) for lead in leads for address in catalogue.addresses(lead.copy.upstream or "")}
    return replace(
        scan,
        copies=tuple(sorted(added.copies, key=lambda copy: (copy.path, copy.upstream, copy.root))),
        findings=(*scan.findings, *(f for f in added.findings if (f.id, f.upstream, f.root) not in by_code)),
        unread=(*scan.unread, *(file for file in added.unread if file.path not in unread)),
        other_upstreams=tuple(name for name in scan.other_upstreams if name not in present),
        unsought_upstreams=tuple(name for name in scan.unsought_upstreams if name not in present),
    )


def _without_false_absence(scan: Scan, upstreams: Collection[str]) -> Scan:
    """For upstreams with a copy whose code was not found. That does not show that the tree is without it."""
    has_code = {(copy.upstream, copy.root) for copy in scan.copies if copy.files}
    has_code |= {(f.upstream, f.root or "") for f in scan.findings if f.status not in (Status.ABSENT, Status.UNKNOWN)}

    def stays(item: Copy | Finding) -> bool:
        return item.upstream not in upstreams or (item.upstream, item.root) in has_code

    return replace(
        scan,
        copies=tuple(filter(stays, scan.copies)),
        findings=tuple(filter(stays, scan.findings)),
    )


def _without_absence_from_packages(
    scan: Scan, leads: Mapping[Lead, Sequence[Advisory]], confirming: Mapping[Lead, Sequence[Copy]]
) -> Scan:
    """A downloaded package that OSV lists as affected has the flaw, in whatever form its build has left the code."""
    not_found = {
        (f.id, f.upstream, f.root) for f in scan.findings if (f.status, f.basis) == (Status.ABSENT, Basis.CODE)
    }
    wrong = set()
    for lead, copies in confirming.items():
        is_whole = lead.copy.installed and not lead.copy.packages[0].startswith("Go:")  # Go keeps only what is imported
        for advisory in leads[lead] if is_whole and lead.listed else ():
            if (keys := {(advisory.id, copy.upstream, copy.root) for copy in copies}) <= not_found:
                wrong |= keys
    return replace(scan, findings=tuple(f for f in scan.findings if (f.id, f.upstream, f.root) not in wrong))


def _without_other_addresses(scan: Scan, confirming: Mapping[Lead, Sequence[Copy]]) -> Scan:
    """A tree may declare a project's former address. That has no copy, but its fixes were judged under the new one."""
    declared = {(copy.upstream, copy.root): lead.upstream for lead, copies in confirming.items() for copy in copies}
    judged = {(f.id, declared.get((f.upstream, f.root))) for f in scan.findings if f.root}
    return replace(scan, findings=tuple(f for f in scan.findings if f.root or (f.id, f.upstream) not in judged))


def _confirming_copies(copies: Sequence[Copy], leads: Collection[Lead], catalogue: Catalogue) -> dict[Lead, list[Copy]]:
    """Each copy that was found by its content confirms the innermost lead of its project that has one of its files."""
    at: defaultdict[str, list[Lead]] = defaultdict(list)
    for lead in leads:
        at["" if lead.copy.root == "." else lead.copy.root].append(lead)
    confirming: defaultdict[Lead, list[Copy]] = defaultdict(list)
    for copy in copies:
        holders = (next(_leads_above(path, copy, at, catalogue), None) for path in copy.files)
        for lead in dict.fromkeys(filter(None, holders)):
            confirming[lead].append(copy)
    return dict(confirming)


def _leads_above(path: str, copy: Copy, at: Mapping[str, list[Lead]], catalogue: Catalogue) -> Iterator[Lead]:
    for place in upward(path):
        for lead in at.get(place, ()):
            # A fork, or a mirror that the catalogue lacks, has the project's name.
            is_namesake = name_key(posixpath.basename(lead.upstream)) == name_key(posixpath.basename(copy.upstream))
            if is_namesake or is_copy_of(lead.copy, copy.upstream, catalogue):
                yield lead


def _add_confirmed(report: _Report, lead: Lead, copies: Sequence[Copy], unjudged: Sequence[Advisory]) -> None:
    """`unjudged` are the advisories that a feed lists for the copy, and that could not be tied to its upstream."""
    main = max(copies, key=lambda copy: len(copy.files))
    for copy in copies:
        is_part = copy is not main  # such as a bundle, which may be of another release than the tree declares
        report.copies.append(_named(copy, lead, is_part=is_part))
    if unjudged:
        findings, _ = judge_declared(_named(main, lead), _packages(lead), unjudged)
        report.findings += findings
    if lead.failure:
        reason = f"may lack fixes that the store does not have: {lead.failure}"
        report.unread.append(Unread(lead.copy.root, reason, public_name(main.upstream)))


def _add_unconfirmed(report: _Report, lead: Lead, advisories: Sequence[Advisory], config: Config) -> None:
    copy = _named(Copy(lead.upstream, lead.copy.root), lead)
    findings, upgrade = judge_declared(copy, _packages(lead), advisories) if advisories else ([], None)
    checked, reason = _how_checked(lead, has_advisories=bool(advisories))
    if checked.is_open:
        unread = Unread(copy.root, reason, public_name(lead.upstream))
        report.unread.append(unread)
        findings = [finding if finding.status is Status.MISSING else _unconfirmed(finding) for finding in findings]
        if any(rule.covers(unread) for rule in config.unread):
            findings = [finding for finding in findings if finding.status is Status.MISSING]
    report.copies.append(replace(copy, checked=checked, reason=reason, upgrade=upgrade))
    report.findings += findings


def _unconfirmed(finding: Finding) -> Finding:
    return replace(finding, status=Status.UNKNOWN, reason=f"the copy's code was not matched; {finding.reason}")


def _how_checked(lead: Lead, *, has_advisories: bool) -> tuple[Checked, str]:
    """For a copy that no content confirmed. The reason follows the copy's path."""
    copy = lead.copy
    what = public_name(lead.upstream) or copy.name
    if lead.is_own and not has_advisories and not lead.listed:
        if lead.listed is None:
            return Checked.SKIPPED, "is the tree's own project, as far as is known; if it is a fork, give --upstream"
        return Checked.NO_ADVISORY, ""
    if lead.failure:
        return Checked.NO, f"is a copy of {what}, which could not be collected: {lead.failure}"
    if has_advisories:
        if copy.installed:
            return Checked.DECLARED_RELEASE, ""
        why = "its code could not be matched to upstream's" if lead.has_clone or not lead.upstream else _NO_CLONE
        return Checked.NO, f"is declared or named as {what}, but {why}"
    if lead.listed is not None:
        return Checked.NO_ADVISORY, ""
    is_only_pinned = all(posixpath.basename(clue.path) == ".gitmodules" for clue in copy.evidence)
    if in_ancillary_folder(f"{copy.root}/") and (is_only_pinned or not lead.upstream):
        return Checked.SKIPPED, "lies among tests or documents, and its code names no known project"
    if lead.can_be_asked_about:
        return Checked.OFFLINE, f"is a copy of {what}, whose advisories are not in the store"
    if lead.upstream:
        return Checked.NO, f"is a copy of {what}, which is not a public address: give it with --upstream"
    return Checked.NO, "looks like a copy, of unknown origin: name its upstream in upfix.toml, or excuse it there"


def _packages(lead: Lead) -> list[Package]:
    return [Package(*package) for package in registry_packages(lead.copy.packages)]


def _named(copy: Copy, lead: Lead, *, is_part: bool = False) -> Copy:
    """With what the tree says of it."""
    declared = lead.copy.release or ""
    version = (_version(copy) if is_part else "") or declared or _version(copy)
    return replace(
        copy,
        path=copy.root if is_part else lead.copy.root,
        name=lead.copy.name or "",
        declared_release="" if is_part else declared,
        version=version,
        purl=package_url(lead.copy.packages, lead.copy.upstream or "", version),
        cpe=lead.copy.cpe or "",
    )


def _described(copy: Copy, catalogue: Catalogue) -> Copy:
    """For one that only its content gave away."""
    name = catalogue.by_url.get(copy.upstream, "")
    packages, cpe = (catalogue.projects[name].packages, catalogue.projects[name].cpe) if name else ((), "")
    purl = package_url(packages, copy.upstream, _version(copy))
    name = name or posixpath.basename(copy.upstream)
    return replace(copy, path=copy.root, name=name, version=_version(copy), purl=purl, cpe=cpe)


def _version(copy: Copy) -> str:
    """Empty where the files fit several releases."""
    return "" if " " in copy.release else version_in_tag(copy.release)
