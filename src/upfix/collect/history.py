"""The CVEs that an upstream's own commit messages and changelogs name, and the commits that fix them."""

import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

from upfix.advisories.links import Kind
from upfix.advisories.merging import HISTORY
from upfix.advisories.record import Record, Score, make_record
from upfix.collect.bundles import share_of
from upfix.collect.changelog import Entry
from upfix.collect.claims import Claim, claims_of
from upfix.collect.clues import Clues
from upfix.collect.descriptions import description
from upfix.collect.mentions import Meaning, cves_in
from upfix.collect.messages import Messages, headline_and_body
from upfix.collect.notes import Notes
from upfix.collect.patches import PatchReader
from upfix.collect.pulls import Pulls
from upfix.errors import GitError
from upfix.git.graph import Commit, graph_of
from upfix.git.releases import makes_release, tags_holding
from upfix.git.repository import Repository
from upfix.model import Advisory, Link

_LARGEST_NAMED_MERGE = 60
_VECTOR = re.compile(r"(CVSS:3\.[01]/)?(AV:[NALP]/AC:[LH]/PR:[NLH]/UI:[NR]/S:[UC]/C:[NLH]/I:[NLH]/A:[NLH])")
_FOOTNOTE = re.compile(r"\[[\w.-]+\] ?[=:] https?://")
_EXACT_COMMIT = re.compile(r"\(commit\s+[0-9a-f]{7,40}\)")
"""Picks the fix out of a pull request that did more."""


class History:
    def __init__(self, repository: Repository, upstream: str, pulls: Pulls, reader: PatchReader) -> None:
        self._repository, self._upstream, self._pulls, self._reader = repository, upstream, pulls, reader
        self._graph = graph_of(repository)
        self._notes = Notes(repository, upstream)
        self._messages = Messages(repository)
        self._clues = Clues(self._graph, self._notes, self._messages, pulls, reader)

    def records(self) -> Iterator[Record]:
        """A record for each of the upstream's own CVEs, in its own words."""
        for cve in sorted({*self._notes.by_cve, *self._messages.by_cve}):
            entries = [entry for entry, _ in sorted(self._notes.by_cve.get(cve, ()), key=lambda pair: pair[1].value)]
            named = sorted(self._messages.by_cve.get(cve, ()), key=lambda n: (n.meaning.value, not n.changes_source))
            mended_here = any(n.changes_source and not makes_release(n.commit.subject) for n in named)
            if cve in self._messages.of_dependencies and not mended_here and not self._may_be_own(cve):
                continue
            messages = ["\n\n".join(headline_and_body(n.commit)) for n in named if n.changes_source or not entries]
            texts = [*(entry.text for entry in entries), *messages]
            first = min(
                filter(None, [*(n.commit.committed for n in named), *map(self._notes.released, entries)]), default=0
            )
            yield make_record(
                HISTORY + self._upstream,
                cve,
                description=description(cve, texts),
                scores=[Score((prefix or "CVSS:3.1/") + vector) for prefix, vector in _VECTOR.findall(texts[0])],
                cwes=texts[:1],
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
            only_announces = self._only_announces(commit)
            # A merge of several CVEs' fixes is not the fix of one, where a member says that it is.
            is_bundle = len(cves_in(commit.message)) > 1 and naming.intersection(members) - {commit.id}
            if len(members) <= _LARGEST_NAMED_MERGE and not (only_announces or is_bundle):
                claims += claims_of(
                    members, f"its {'pull request' if len(members) > 1 else 'message'} names {cve}", meaning
                )
        return claims

    def inferred(self, cve: str, stated: list[Claim]) -> list[Claim]:
        """What upstream's habits suggest, only where what it says outright changes no code."""
        claims: list[Claim] = []
        for clue in (self._clues.by_bug_number, self._clues.beside_the_note, self._clues.by_subject):
            if self._mends(stated + claims):
                break
            claims += clue(cve)
        return claims

    def naming_ghsa(self, advisory: Advisory) -> list[Claim]:
        """The changes of code that claim the advisory by its GHSA id, and name no other CVE."""
        return [
            Claim(commit.id, f"its message names {name}")
            for name in (advisory.id, *advisory.aliases)
            for commit in self._messages.by_ghsa.get(name, ())
            if set(cves_in(commit.message)) <= {advisory.id} and self._reader.changes_code(commit.id)
        ]

    def releases(self, cve: str) -> tuple[str, ...]:
        """The releases that have the fix, by upstream's word."""
        entries = [entry for entry, _ in self._notes.by_cve.get(cve, ())]
        # A release from long before the CVE's year is a version that the prose names, misread as a heading.
        earliest = datetime(max(int(cve[4:8]) - 1, 1), 1, 1, tzinfo=UTC).timestamp()
        tagged = [self._graph.tags[tag] for entry in entries if (tag := self._notes.tag(entry))]
        tagged = [commit for commit in tagged if self._graph.commits[commit].committed >= earliest]
        noted = [edit.commit for edit in self._notes.written_by.get(cve, ())] if entries and not tagged else []
        return tags_holding(self._graph, [*tagged, *noted, *(n.commit.id for n in self._messages.by_cve.get(cve, ()))])

    def _may_be_own(self, cve: str) -> bool:
        """Where that cannot be read, the CVE is kept, and its fix gets the gap."""
        try:
            return self._mends(self.stated(cve))
        except GitError:
            return True

    def _only_announces(self, commit: Commit) -> bool:
        if not makes_release(headline_and_body(commit)[0]):
            return False
        patch = self._reader.read(commit.id)
        return not patch.functions and not self._reader.lacking(patch)

    def _mends(self, claims: Iterable[Claim]) -> bool:
        own = [
            claim.commit for claim in claims if claim.meaning is Meaning.FIXES and claim.commit in self._graph.commits
        ]
        self._reader.prefetch(own)
        return any(map(self._reader.changes_code, own))

    def _listed(self, cve: str, entry: Entry, meaning: Meaning) -> Iterator[Claim]:
        if len(_FOOTNOTE.findall(entry.text)) > 1:  # a table of links, whose rows have nothing to do with each other
            return
        found = self._notes.references(entry)
        says = "the changelog gives" if meaning is Meaning.FIXES else "the changelog says that the fix was mended by"
        for ref in found.commits:
            commit = self._repository.find(ref)
            if commit in self._graph.commits:
                yield from claims_of(self._pulls.with_members(commit), f"{says} commit {ref[:10]}", meaning)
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
                cve in cves or any(self._notes.is_timely(cve, entry, number, c) for c in pulls[number])
            ):
                share = share_of(cve, [commit.id for commit in pulls[number]], self._graph, self._reader)
                yield from claims_of(share, f"{says} pull request {number}", meaning)
