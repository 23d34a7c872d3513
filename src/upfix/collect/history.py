"""The advisories that an upstream's own commit messages and changelogs name, and the commits that fix them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime

from upfix.advisories.ids import cves_in, database_of, ids_of
from upfix.advisories.links import Kind
from upfix.advisories.merging import HISTORY
from upfix.advisories.record import Record, Score, is_cve, make_record
from upfix.collect.bundles import share_of
from upfix.collect.changelog import Entry
from upfix.collect.claims import Claim, claims_of
from upfix.collect.clues import Clues
from upfix.collect.descriptions import description
from upfix.collect.mentions import Meaning, meanings
from upfix.collect.messages import Messages, headline_and_body
from upfix.collect.notes import Notes
from upfix.collect.patches import PatchReader
from upfix.collect.pulls import Pulls
from upfix.errors import GitError
from upfix.git.graph import Commit, graph_of
from upfix.git.releases import makes_release, tags_holding
from upfix.git.repository import Repository
from upfix.git.urls import is_url
from upfix.model import Advisory, Link

_LARGEST_NAMED_MERGE = 60
_MOST_CVES_A_FUNCTION = 3
"""One function's flaw may get an id for each of a few symptoms."""
_OWN_DATABASES = ("CVE", "GHSA")
"""Ids such as RUSTSEC's mostly stand for a dependency's flaw. They are sought only where an advisory bears them."""
_GHSA_PAGES = "security/advisories"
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
        """A record for each of the upstream's own CVEs and GHSAs, in its own words."""
        aliases = self._ghsas_by_cve()
        second_names = {ghsa for ghsas in aliases.values() for ghsa in ghsas}
        for name in sorted({*self._notes.by_id, *self._messages.by_id} - second_names):
            if database_of(name) in _OWN_DATABASES and self._is_own(name):
                yield self._record(name, aliases.get(name, ()))

    def stated(self, advisory: Advisory) -> list[Claim]:
        """What upstream says outright, by any of the advisory's ids."""
        claims: list[Claim] = []
        for name in ids_of(advisory):
            claims += [claim for claim in self._stated(name) if not self._is_for_other_cve(claim, name, advisory)]
        return claims

    def inferred(self, advisory: Advisory, stated: list[Claim]) -> list[Claim]:
        """What upstream's habits suggest, only where what it says outright changes no code."""
        claims: list[Claim] = []
        for clue in (self._clues.by_bug_number, self._clues.beside_the_note, self._clues.by_subject):
            for name in ids_of(advisory):
                if self._mends(stated + claims):
                    return claims
                claims += clue(name)
        return claims

    def notes(self, advisory: Advisory) -> tuple[str, ...]:
        """The changelog's entries for the fix."""
        entries = dict.fromkeys(entry for name in ids_of(advisory) for entry in self._notes.fixing(name))
        return tuple(f"{entry.numbers} {entry.text}" for entry in entries)

    def only_refers_to(self, advisory: Advisory) -> bool:
        """Is it named only in passing? Then the entry's words and release are those of some other change."""
        names = ids_of(advisory)
        meant = {meaning for name in names for _, meaning in self._notes.by_id.get(name, ())}
        return meant == {Meaning.IN_PASSING} and self._messages.by_id.keys().isdisjoint(names)

    def releases(self, advisory: Advisory) -> tuple[str, ...]:
        """The releases that have the fix, by upstream's word."""
        return tags_holding(self._graph, [commit for name in ids_of(advisory) for commit in self._announcing(name)])

    def _announcing(self, name: str) -> list[str]:
        """The commits that name the advisory, and those of the releases whose changelog does."""
        entries = [entry for entry, _ in self._notes.by_id.get(name, ())]
        # A release from long before the CVE's year is a version that the prose names, misread as a heading.
        earliest = datetime(max(int(name[4:8]) - 1, 1), 1, 1, tzinfo=UTC).timestamp() if is_cve(name) else 0
        tagged = [self._graph.tags[tag] for entry in entries if (tag := self._notes.tag(entry))]
        tagged = [commit for commit in tagged if self._graph.commits[commit].committed >= earliest]
        noted = [edit.commit for edit in self._notes.written_by.get(name, ())] if entries and not tagged else []
        return [*tagged, *noted, *(naming.commit.id for naming in self._messages.by_id.get(name, ()))]

    def _record(self, name: str, aliases: Iterable[str]) -> Record:
        entries = [entry for entry, _ in sorted(self._notes.by_id.get(name, ()), key=lambda pair: pair[1].value)]
        named = sorted(self._messages.by_id.get(name, ()), key=lambda n: (n.meaning.value, not n.changes_source))
        messages = ["\n\n".join(headline_and_body(n.commit)) for n in named if n.changes_source or not entries]
        texts = [*(entry.text for entry in entries), *messages]
        times = [*(naming.commit.committed for naming in named), *map(self._notes.released, entries)]
        first = min(filter(None, times), default=0)
        return make_record(
            HISTORY + self._upstream,
            name,
            aliases=aliases,
            description=description(name, texts),
            scores=[Score((prefix or "CVSS:3.1/") + vector) for prefix, vector in _VECTOR.findall(texts[0])],
            cwes=texts[:1],
            links=[Link(self._upstream, Kind.HISTORY.value, self._upstream)],
            published=datetime.fromtimestamp(first, UTC).isoformat() if first else None,
        )

    def _ghsas_by_cve(self) -> dict[str, set[str]]:
        """The GHSAs that are second names of CVEs."""
        ghsas_by_cve = defaultdict(set)
        for cve, ghsa in (*self._named_together(), *self._merged_together()):
            ghsas_by_cve[cve].add(ghsa)
        return ghsas_by_cve

    def _named_together(self) -> Iterator[tuple[str, str]]:
        """A text that claims as many GHSAs as CVEs gives two names for each flaw, in the same order."""
        entries = {entry for listed in self._notes.by_id.values() for entry, _ in listed}
        commits = {naming.commit for listed in self._messages.by_id.values() for naming in listed}
        texts = [*((entry.text, "") for entry in entries), *map(headline_and_body, commits)]
        for headline, body in texts:
            if "ghsa" not in (headline + body).lower():
                continue
            claimed = [name for name, meaning in meanings(headline, body).items() if meaning is Meaning.FIXES]
            cves, ghsas = ([name for name in claimed if database_of(name) == wanted] for wanted in _OWN_DATABASES)
            if len(cves) == len(ghsas):
                yield from zip(cves, ghsas, strict=True)

    def _merged_together(self) -> Iterator[tuple[str, str]]:
        """GitHub titles the merge of a private fork by its GHSA. The commits in it may claim the CVE."""
        for ghsa, namings in self._messages.by_id.items():
            merges = [n.commit.id for n in namings if database_of(ghsa) == "GHSA" and n.in_headline]
            members = [self._graph.commits[member] for merge in merges for member in self._pulls.with_members(merge)]
            meant = (pair for commit in members for pair in meanings(*headline_and_body(commit)).items())
            cves = {name for name, meaning in meant if is_cve(name) and meaning is Meaning.FIXES}
            if len(cves) == 1:
                yield cves.pop(), ghsa

    def _is_own(self, name: str) -> bool:
        """Histories also name the advisories of their dependencies."""
        named = self._messages.by_id.get(name, ())
        if any(naming.changes_source and not makes_release(naming.commit.subject) for naming in named):
            return True
        is_of_others = name in self._messages.of_dependencies or self._is_published_by_others(name)
        return not is_of_others or self._may_be_own(name)

    def _is_published_by_others(self, name: str) -> bool:
        """The address of a GHSA tells whose it is."""
        texts = (entry.text for entry, _ in self._notes.by_id.get(name, ()))
        owners = {project for text in texts for project in re.findall(rf"(?i)/([\w.-]+)/{_GHSA_PAGES}/{name}", text)}
        own_name = self._upstream.rpartition("/")[2].lower()
        return bool(owners) and is_url(self._upstream) and own_name not in map(str.lower, owners)

    def _stated(self, name: str) -> list[Claim]:
        claims: list[Claim] = []
        for entry, meaning in self._notes.by_id.get(name, ()):
            if meaning is not Meaning.IN_PASSING:
                claims += self._with_doubt(entry, list(self._listed(name, entry, meaning)))
        naming = {commit.id for commit, *_ in self._messages.by_id.get(name, ())}
        for commit, meaning, *_ in self._messages.by_id.get(name, ()):
            members = self._pulls.with_members(commit.id)
            only_announces = self._only_announces(commit)
            # A merge of several CVEs' fixes is not the fix of one, where a member says that it is.
            is_bundle = len(cves_in(commit.message)) > 1 and naming.intersection(members) - {commit.id}
            if len(members) <= _LARGEST_NAMED_MERGE and not (only_announces or is_bundle):
                claims += claims_of(
                    members, f"its {'pull request' if len(members) > 1 else 'message'} names {name}", meaning
                )
        return claims

    def _with_doubt(self, entry: Entry, claims: list[Claim]) -> list[Claim]:
        """Commits that name no CVE, and are far too small for all that the entry lists, come of a mistyped number."""
        cves = set(cves_in(entry.text))
        commits = [self._graph.commits.get(claim.commit) for claim in claims]
        if len(cves) <= _MOST_CVES_A_FUNCTION or any(not commit or cves_in(commit.message) for commit in commits):
            return claims
        patches = [self._reader.read(claim.commit) for claim in claims]
        functions = {name for patch in patches for name in patch.functions}
        if not functions or len(cves) <= _MOST_CVES_A_FUNCTION * len(functions):
            return claims
        doubt = f"it changes too little for the {len(cves)} CVEs of that entry, and names none"
        return [replace(claim, doubt=doubt) for claim in claims]

    def _released_before(self, commit: str, given: Iterable[str | None]) -> str:
        """An entry is about one release. A commit of an earlier one is what its fix follows, and often the bug."""
        graph = self._graph
        if release := graph.release_of(commit):
            for later in filter(None, given):
                if graph.is_ancestor(commit, later) and not graph.is_ancestor(later, graph.tags[release]):
                    return f"it was released in {release}, before the entry's {later[:10]}"
        return ""

    def _is_for_other_cve(self, claim: Claim, name: str, advisory: Advisory) -> bool:
        """One GHSA may cover several CVEs, each with a commit of its own."""
        if name == advisory.id or not is_cve(advisory.id) or claim.commit not in self._graph.commits:
            return False
        cves = cves_in(self._graph.commits[claim.commit].message)
        return bool(cves) and advisory.id not in cves

    def _may_be_own(self, name: str) -> bool:
        """Where that cannot be read, the advisory is kept, and its fix gets the gap."""
        try:
            return self._mends(self._stated(name))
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

    def _listed(self, name: str, entry: Entry, meaning: Meaning) -> Iterator[Claim]:
        if len(_FOOTNOTE.findall(entry.text)) > 1:  # a table of links, whose rows have nothing to do with each other
            return
        found = self._notes.references(entry)
        says = "the changelog gives" if meaning is Meaning.FIXES else "the changelog says that the fix was mended by"
        given = {ref: self._repository.find(ref) for ref in found.commits}
        for ref, commit in given.items():
            if commit in self._graph.commits:
                doubt, reason = self._released_before(commit, given.values()), f"{says} commit {ref[:10]}"
                yield from (Claim(member, reason, meaning, doubt) for member in self._pulls.with_members(commit))
            elif commit is None and len(ref) == 40:
                yield Claim(ref, f"{says} it", meaning)
        if _EXACT_COMMIT.search(entry.text) and all(map(self._repository.find, found.commits)):
            return
        members = {number: self._pulls.sharing_number(number) for number in found.numbers}
        members |= {number: self._pulls.commits(number) for number in found.merge_requests}
        pulls = {n: [self._graph.commits[c] for c in pull if c in self._graph.commits] for n, pull in members.items()}
        # One entry may cover a CVE, and a second that its fix brought in. Each pull request then names its own.
        titled = {n: set(cves_in(headline_and_body(commits[-1])[0])) for n, commits in pulls.items() if commits}
        own = [pulls[number][-1].committed for number, cves in titled.items() if name in cves]
        for number, cves in titled.items():
            is_earlier_fix = cves and name not in cves and own and pulls[number][-1].committed < min(own)
            if not is_earlier_fix and (
                name in cves or any(self._notes.is_timely(name, entry, number, c) for c in pulls[number])
            ):
                share = share_of(name, [commit.id for commit in pulls[number]], self._graph, self._reader)
                yield from claims_of(share, f"{says} pull request {number}", meaning)
