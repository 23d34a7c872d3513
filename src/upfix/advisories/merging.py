"""Records that are aliases of one another become one advisory. Two CVEs never do."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from upfix.advisories.record import Record, RecordHead, is_cve
from upfix.model import Advisory

HISTORY = "history:"
"""Starts the source of a record made from an upstream's own history; the upstream's name follows."""
_CVE_AUTHORITIES = ("cve5", "nvd")


def group(heads: Iterable[RecordHead]) -> dict[str, list[RecordHead]]:
    """The records of each advisory, by its id. One that lists several CVEs as aliases belongs to each."""
    groups: dict[str, list[RecordHead]] = defaultdict(list)
    cves_of: dict[str, set[str]] = defaultdict(set)
    without_cve: dict[str, list[RecordHead]] = defaultdict(list)
    for head in heads:
        cves = head.names[:1] if is_cve(head.names[0]) else [name for name in head.names if is_cve(name)]
        for cve in cves:
            groups[cve].append(head)
        for name in head.names if len(head.names) > len(cves) else ():
            cves_of[name.upper()].update(cves)
            if not cves:
                without_cve[name.upper()].append(head)
    while without_cve:
        members = _take_connected(without_cve)
        cves = sorted({cve for head in members for name in head.names for cve in cves_of[name.upper()]})
        preferred = min((head.names[0] for head in members), key=lambda name: (not name.startswith("GHSA"), name))
        for name in cves or [preferred]:
            groups[name] += members
    return dict(groups)


def _take_connected(by_name: dict[str, list[RecordHead]]) -> set[RecordHead]:
    members: set[RecordHead] = set()
    pending = by_name.popitem()[1]
    while pending:
        members.add(head := pending.pop())
        pending += [other for name in head.names for other in by_name.pop(name.upper(), ())]
    return members


def merge(name: str, records: Sequence[Record]) -> Advisory:
    """One advisory from its records. Where they differ, the newest wins, and history is the last resort."""
    if len(records) == 1 and records[0].advisory.id == name and not records[0].advisory.aliases:
        return records[0].advisory
    records = sorted(records, key=_weight, reverse=True)
    everything = [record.advisory for record in records]
    live = [advisory for advisory in everything if not advisory.withdrawn] or everything
    scored = next((advisory for advisory in live if advisory.cvss is not None), live[0])
    names = {alias for advisory in everything for alias in (advisory.id, *advisory.aliases)}
    return replace(
        scored,
        id=name,
        aliases=tuple(sorted(alias for alias in names if alias != name and not is_cve(alias))),
        description=next((advisory.description for advisory in live if advisory.description), ""),
        cwes=tuple(dict.fromkeys(cwe for advisory in live for cwe in advisory.cwes)),
        links=tuple(dict.fromkeys(link for advisory in live for link in advisory.links)),
        published=min((advisory.published for advisory in live if advisory.published), default=""),
        modified=max(advisory.modified for advisory in everything),
        withdrawn=_is_withdrawn(name, records),
        fixed_versions=tuple(dict.fromkeys(version for advisory in live for version in advisory.fixed_versions)),
        affected=tuple(dict.fromkeys(package for advisory in live for package in advisory.affected)),
    )


def successors_of(advisory: Advisory) -> list[str]:
    """The CVEs to use in place of a rejected one. Its description names them, also those of its `replacedBy`."""
    named = re.findall(r"CVE-\d{4}-\d{4,}", advisory.description.upper()) if advisory.withdrawn else []
    return sorted(set(named) - {advisory.id})


def outlives(advisory: Advisory, rejection: Advisory) -> bool:
    """Does `advisory` stand although its CVE was rejected?

    A CVE that is rejected as a duplicate named a real flaw. An advisory that has a name of its own, such as a GHSA,
    then stands, unless it already counts under the CVE that takes the place of the rejected one.
    """
    names = {advisory.id, *advisory.aliases}
    successors = successors_of(rejection)
    is_duplicate = rejection.withdrawn and bool(successors or "duplicat" in rejection.description.lower())
    has_own_name = not all(map(is_cve, names))
    return is_duplicate and has_own_name and not advisory.withdrawn and names.isdisjoint(successors)


def _is_withdrawn(name: str, newest_first: Sequence[Record]) -> bool:
    """Only the CVE list and NVD withdraw a vulnerability. OSV withdraws one entry, often just as a duplicate."""
    entries = [record for record in newest_first if record.source == "osv"]
    if verdicts := [record.advisory for record in newest_first if record.source in _CVE_AUTHORITIES]:
        # OSV's entry of the CVE itself only repeats the CVE list.
        others = [record.advisory for record in newest_first if (record.source, record.advisory.id) != ("osv", name)]
        return verdicts[0].withdrawn and not any(outlives(other, verdict) for other in others for verdict in verdicts)
    # History and users' lists know nothing of withdrawals, so they yield to an entry of the id itself.
    deciding = entries if any(entry.advisory.id == name for entry in entries) else newest_first
    return all(record.advisory.withdrawn for record in deciding)


def _weight(record: Record) -> tuple[bool, str, str, str]:
    return not record.source.startswith(HISTORY), record.advisory.modified, record.source, record.advisory.id
