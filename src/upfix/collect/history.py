"""The CVEs that an upstream's own commit messages and changelogs name, and the commits that fix them."""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

from upfix.advisories.links import Kind
from upfix.advisories.merging import HISTORY
from upfix.advisories.record import Record, Score, make_record
from upfix.collect.bundles import share_of
from upfix.collect.changelog import Entry
from upfix.collect.mentions import Meaning, cves_in
from upfix.collect.messages import Messages, headline_and_body
from upfix.collect.notes import Notes
from upfix.collect.patches import PatchReader
from upfix.collect.pulls import Pulls
from upfix.collect.references import References, references
from upfix.git.graph import Commit, graph_of
from upfix.git.releases import makes_release, tag_of, tags_holding
from upfix.git.repository import Repository
from upfix.model import Link

_DAY_S = 86_400
_LONGEST_RELEASE_CYCLE_S = 550 * _DAY_S
_SMALL_PULL = 10
_LARGEST_NAMED_MERGE = 60
_UNIQUE_NUMBER_DIGITS = 6
_VECTOR = re.compile(r"(CVSS:3\.[01]/)?(AV:[NALP]/AC:[LH]/PR:[NLH]/UI:[NR]/S:[UC]/C:[NLH]/I:[NLH]/A:[NLH])")
_FOOTNOTE = re.compile(r"\[[\w.-]+\] ?[=:] https?://")
_EXACT_COMMIT = re.compile(r"\(commit\s+[0-9a-f]{7,40}\)")
"""Picks the fix out of a pull request that did more."""


@dataclass(frozen=True, slots=True)
class Claim:
    """A commit that is said to belong to a fix. The clone may lack it."""

    commit: str
    reason: str
    meaning: Meaning = Meaning.FIXES


class History:
    def __init__(self, repository: Repository, upstream: str, pulls: Pulls, reader: PatchReader) -> None:
        self._repository, self._upstream, self._pulls, self._reader = repository, upstream, pulls, reader
        self._graph = graph_of(repository)
        self._notes = Notes(repository, upstream)
        self._messages = Messages(repository)

    def records(self) -> Iterator[Record]:
        """A record for each of the upstream's own CVEs, in its own words."""
        for cve in sorted({*self._notes.by_cve, *self._messages.by_cve}):
            entries = [entry for entry, _ in sorted(self._notes.by_cve.get(cve, ()), key=lambda pair: pair[1].value)]
            named = sorted(self._messages.by_cve.get(cve, ()), key=lambda n: (n.meaning.value, not n.changes_source))
            mended_here = any(n.changes_source and not makes_release(n.commit.subject) for n in named)
            if cve in self._messages.of_dependencies and not mended_here and not self._mends(self.stated(cve)):
                continue
            text = entries[0].text if entries else "\n\n".join(headline_and_body(named[0].commit))
            first = min(filter(None, [*(n.commit.committed for n in named), *map(self._released, entries)]), default=0)
            yield make_record(
                HISTORY + self._upstream,
                cve,
                description=re.sub(rf"\A\W*{cve}\W*?(?: --?|:|\)) +", "", re.sub(r"(?<!\n)\n(?![\n*-])", " ", text)),
                scores=[Score((prefix or "CVSS:3.1/") + vector) for prefix, vector in _VECTOR.findall(text)],
                cwes=[text],
                links=[Link(self._upstream, Kind.HISTORY.value, self._upstream)],
                published=datetime.fromtimestamp(first, UTC).isoformat() if first else None,
            )

    def stated(self, cve: str) -> list[Claim]:
        """What upstream says outright."""
        claims: list[Claim] = []
        for entry, meaning in self._notes.by_cve.get(cve, ()):
            claims += self._listed(cve, entry, meaning)
        naming = {commit.id for commit, *_ in self._messages.by_cve.get(cve, ())}
        for commit, meaning, *_ in self._messages.by_cve.get(cve, ()):
            members = self._pulls.with_members(commit.id)
            only_announces = makes_release(headline_and_body(commit)[0]) and not self._reader.read(commit.id).functions
            # A merge of several CVEs' fixes is not the fix of one, where a member says that it is.
            is_bundle = len(cves_in(commit.message)) > 1 and naming.intersection(members) - {commit.id}
            if len(members) <= _LARGEST_NAMED_MERGE and not (only_announces or is_bundle):
                claims += _each(
                    members, f"its {'pull request' if len(members) > 1 else 'message'} names {cve}", meaning
                )
        return claims

    def guessed(self, cve: str, stated: list[Claim]) -> list[Claim]:
        """What upstream's habits suggest, only where what it says outright changes no code."""
        claims: list[Claim] = []
        for guess in (self._by_bug_number, self._beside_the_note):
            if self._mends(stated + claims):
                break
            claims += guess(cve)
        return claims

    def releases(self, cve: str) -> tuple[str, ...]:
        """The releases that have the fix, by upstream's word."""
        versions = [entry.version for entry, _ in self._notes.by_cve.get(cve, ())]
        tagged = [self._graph.tags[tag] for version in versions if (tag := tag_of(self._graph, version))]
        noted = [commit for commit, _ in self._notes.written_by.get(cve, ())] if versions and not tagged else []
        return tags_holding(self._graph, [*tagged, *noted, *(n.commit.id for n in self._messages.by_cve.get(cve, ()))])

    def _mends(self, claims: Iterable[Claim]) -> bool:
        own = [
            claim.commit for claim in claims if claim.meaning is Meaning.FIXES and claim.commit in self._graph.commits
        ]
        self._reader.prefetch(own)
        return any(map(self._reader.changes_code, own))

    def _references(self, entry: Entry) -> References:
        return references(f"{entry.numbers} {entry.text}", self._notes.own_names)

    def _listed(self, cve: str, entry: Entry, meaning: Meaning) -> Iterator[Claim]:
        if len(_FOOTNOTE.findall(entry.text)) > 1:  # a table of links, whose rows have nothing to do with each other
            return
        found = self._references(entry)
        says = "the changelog gives" if meaning is Meaning.FIXES else "the changelog says that the fix was mended by"
        for ref in found.commits:
            commit = self._repository.find(ref)
            if commit in self._graph.commits:
                yield from _each(self._pulls.with_members(commit), f"{says} commit {ref[:10]}", meaning)
            elif commit is None and len(ref) == 40:
                yield Claim(ref, f"{says} it", meaning)
        if _EXACT_COMMIT.search(entry.text) and all(map(self._repository.find, found.commits)):
            return
        pulls = {
            n: [self._graph.commits[c] for c in self._pulls.commits(n) if c in self._graph.commits]
            for n in found.numbers
        }
        # One entry may cover a CVE, and a second that its fix brought in. Each pull request then names its own.
        titled = {n: set(cves_in(headline_and_body(commits[-1])[0])) for n, commits in pulls.items() if commits}
        own = [pulls[number][-1].committed for number, cves in titled.items() if cve in cves]
        for number, cves in titled.items():
            is_earlier_fix = cves and cve not in cves and own and pulls[number][-1].committed < min(own)
            if not is_earlier_fix and (
                cve in cves or any(self._is_timely(cve, entry, number, c) for c in pulls[number])
            ):
                share = share_of(cve, [commit.id for commit in pulls[number]], self._graph, self._reader)
                yield from _each(share, f"{says} pull request {number}", meaning)

    def _by_bug_number(self, cve: str) -> Iterator[Claim]:
        for entry, meaning in self._notes.by_cve.get(cve, ()):
            found = self._references(entry)
            for number in (*found.numbers, *found.bugs) if meaning is Meaning.FIXES else ():
                naming = [c for c in self._messages.by_number.get(number, ()) if self._is_timely(cve, entry, number, c)]
                commits = [commit.id for commit in naming if commit.id not in self._pulls.merged(number)]
                if len(commits) <= _SMALL_PULL:
                    yield from _each(commits, f"it names bug {number}, which the changelog gives for {cve}")

    def _beside_the_note(self, cve: str) -> Iterator[Claim]:
        """The commit, or the small pull request, that added the changelog's entry or a test for this CVE alone."""
        entries = [entry for entry, meaning in self._notes.by_cve.get(cve, ()) if meaning is Meaning.FIXES]
        notes = [commit for entry in entries if (commit := self._notes.fragment_author(entry))]
        notes += [
            commit for commit, added in (self._notes.written_by.get(cve, [])[:1] if entries else ()) if added == 1
        ]
        notes += [
            n.commit.id for n in self._messages.by_cve.get(cve, ()) if n.in_headline and n.meaning is Meaning.FIXES
        ]
        for commit in dict.fromkeys(notes):
            members = [commit]
            if not self._reader.changes_code(commit) and (merge := self._pulls.enclosing_merge(commit)):
                members = self._pulls.with_members(merge)
            commits = [self._graph.commits[member] for member in members]
            mixed = any(makes_release(c.subject) or set(cves_in(c.message)) - {cve} for c in commits)
            if len(members) <= _SMALL_PULL and not mixed and any(map(self._reader.changes_code, members)):
                yield from _each(members, f"it came with upstream's note of {cve}")

    def _is_timely(self, cve: str, entry: Entry, number: str, commit: Commit) -> bool:
        """A number from an older tracker may equal that of an unrelated pull request, years before or after."""
        if released := self._released(entry):
            times, slack = [released], _DAY_S
        else:
            times = [self._graph.commits[note].committed for note, _ in self._notes.written_by.get(cve, ())]
            slack = 90 * _DAY_S
        lead = math.inf if len(number) >= _UNIQUE_NUMBER_DIGITS else _LONGEST_RELEASE_CYCLE_S
        return not times or any(time - lead <= commit.committed <= time + slack for time in times)

    def _released(self, entry: Entry) -> int | None:
        tag = tag_of(self._graph, entry.version)
        return self._graph.commits[self._graph.tags[tag]].committed if tag else None


def _each(commits: Iterable[str], reason: str, meaning: Meaning = Meaning.FIXES) -> list[Claim]:
    return [Claim(commit, reason, meaning) for commit in commits]
