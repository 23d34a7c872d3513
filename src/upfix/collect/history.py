"""The CVEs that an upstream's own commit messages and changelogs name, and the commits that fix them."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property

from upfix.advisories.links import Kind
from upfix.advisories.merging import HISTORY
from upfix.advisories.record import Record, Score, make_record
from upfix.collect.changelog import Entry
from upfix.collect.mentions import CVE, Meaning, cves_in, meanings
from upfix.collect.notes import Notes
from upfix.collect.pulls import Pulls
from upfix.collect.references import references
from upfix.collect.releases import tag_of, tags_holding
from upfix.git.graph import Commit, graph_of
from upfix.git.repository import Repository
from upfix.git.trees import differences
from upfix.model import Link

_DAY_S = 86_400
_SMALL_PULL = 10
_LARGEST_NAMED_MERGE = 60
_UNIQUE_NUMBER_DIGITS = 6
_VECTOR = re.compile(r"(CVSS:3\.[01]/)?(AV:[NALP]/AC:[LH]/PR:[NLH]/UI:[NR]/S:[UC]/C:[NLH]/I:[NLH]/A:[NLH])")
_NUMBER = re.compile(r"(?:(?<![\w/])#|\b(?:bug|issue|ticket|patch)s?(?: id)?\W{1,3}|/issues/)(\d+)\b", re.IGNORECASE)
_EXACT_COMMIT = re.compile(r"\(commit\s+[0-9a-f]{7,40}\)")
"""Picks the fix out of a pull request that did more."""
_OTHERS_VERSIONS = re.compile(
    r"(^|/)(\.\w[^/]*/.*|\.[^/]*|vendor/.*|node_modules/.*|go\.(mod|sum)|package(-lock)?\.json|[^/]*[.-]lock(\.\w+)?"
    r"|[^/]*(requirements|constraints)[^/]*(/[^/]*)?\.(txt|in)|pom\.xml|[^/]*\.gradle(\.kts)?|Cargo\.toml|Gemfile"
    r"|pyproject\.toml|setup\.cfg|composer\.json|[^/]*\.csproj|Dockerfile[^/]*)$"
)
RELEASE = re.compile(r"\b(releas|prepar|bump|tag)\w*\b.*\d\.\d|^\W*(\w+ ){0,2}v?\d+\.\d+[\w.-]*\W*$", re.IGNORECASE)
"""The subject of a commit that makes a release."""


@dataclass(frozen=True, slots=True)
class Claim:
    """A commit that is said to belong to a fix. The clone may lack it."""

    commit: str
    reason: str
    meaning: Meaning = Meaning.FIXES


class History:
    def __init__(
        self, repository: Repository, upstream: str, pulls: Pulls, changes_code: Callable[[str], bool]
    ) -> None:
        self._repository, self._upstream, self._pulls, self._changes_code = repository, upstream, pulls, changes_code
        self._graph = graph_of(repository)
        self._notes = Notes(repository, upstream)

    def records(self) -> Iterator[Record]:
        """A record for each CVE, in upstream's own words."""
        for cve in sorted({*self._notes.by_cve, *self._naming}):
            listed = sorted(self._notes.by_cve.get(cve, ()), key=lambda pair: pair[1] is not Meaning.FIXES)
            commits = [commit for commit, _ in self._commits_naming(cve)]
            if not (listed or commits):
                continue
            text = listed[0][0].text if listed else "\n\n".join(filter(None, _headline_and_body(commits[0])))
            times = [commit.committed for commit in commits] or [self._released(entry) or 0 for entry, _ in listed]
            first = min(filter(None, times), default=None)
            yield make_record(
                HISTORY + self._upstream,
                cve,
                description=re.sub(rf"\A\W*{cve}\W*?(?: --?|:) +", "", re.sub(r"(?<!\n)\n(?![\n*-])", " ", text)),
                scores=[Score((prefix or "CVSS:3.1/") + vector) for prefix, vector in _VECTOR.findall(text)],
                cwes=[text],
                links=[Link(self._upstream, Kind.HISTORY.value, self._upstream)],
                published=datetime.fromtimestamp(first, UTC).isoformat() if first else None,
            )

    def claims(self, cve: str) -> list[Claim]:
        """What upstream says outright and, only where that changes no code, what its habits suggest."""
        claims = [
            claim for entry, meaning in self._notes.by_cve.get(cve, ()) for claim in self._listed(cve, entry, meaning)
        ]
        for commit, meaning in self._commits_naming(cve):
            members = self._pulls.with_members(commit.id)
            reason = f"its {'pull request' if len(members) > 1 else 'message'} names {cve}"
            claims += [Claim(member, reason, meaning) for member in members if len(members) <= _LARGEST_NAMED_MERGE]
        for guess in (self._by_bug_number, self._beside_the_note):
            if any(
                c.meaning is Meaning.FIXES and c.commit in self._graph.commits and self._changes_code(c.commit)
                for c in claims
            ):
                break
            claims += guess(cve)
        return claims

    def releases(self, cve: str) -> tuple[str, ...]:
        """The releases that have the fix, by upstream's word."""
        versions = [entry.version for entry, _ in self._notes.by_cve.get(cve, ())]
        tagged = [self._graph.tags[tag] for version in versions if (tag := tag_of(self._graph, version))]
        noted = [commit for commit, _ in self._notes.written_by.get(cve, ())] if versions and not tagged else []
        return tags_holding(self._graph, [*tagged, *noted, *(commit.id for commit, _ in self._commits_naming(cve))])

    def _listed(self, cve: str, entry: Entry, meaning: Meaning) -> Iterator[Claim]:
        found = references(f"{entry.numbers} {entry.text}", self._notes.own_names)
        verb = "gives" if meaning is Meaning.FIXES else "says that the fix was mended by"
        for ref in found.commits:
            commit = self._repository.find(ref)
            if commit in self._graph.commits:
                yield from (
                    Claim(c, f"the changelog {verb} commit {ref[:10]}", meaning)
                    for c in self._pulls.with_members(commit)
                )
            elif commit is None and len(ref) == 40:
                yield Claim(ref, "the changelog names it", meaning)
        if found.commits and _EXACT_COMMIT.search(entry.text) and all(map(self._repository.find, found.commits)):
            return
        for number in found.numbers:
            commits = [self._graph.commits[c] for c in self._pulls.commits(number) if c in self._graph.commits]
            named = any(cve in cves_in(commit.message) for commit in commits)
            if commits and (named or any(self._is_timely(cve, entry, number, commit) for commit in commits)):
                yield from (Claim(c.id, f"the changelog {verb} pull request {number}", meaning) for c in commits)

    def _by_bug_number(self, cve: str) -> Iterator[Claim]:
        for entry, meaning in self._notes.by_cve.get(cve, ()):
            found = references(f"{entry.numbers} {entry.text}", self._notes.own_names)
            for number in (*found.numbers, *found.bugs) if meaning is Meaning.FIXES else ():
                landed = self._pulls.merged(number)
                commits = [
                    c
                    for c in self._by_number.get(number, ())
                    if c.id not in landed and self._is_timely(cve, entry, number, c)
                ]
                if len(commits) <= _SMALL_PULL:
                    yield from (
                        Claim(c.id, f"it names bug {number}, which the changelog gives for {cve}") for c in commits
                    )

    def _beside_the_note(self, cve: str) -> Iterator[Claim]:
        """The commit, or the small pull request, that added the changelog's entry or a test for this CVE alone."""
        written = self._notes.written_by.get(cve, ()) if cve in self._notes.by_cve else ()
        named = [commit.id for commit, meaning in self._commits_naming(cve) if meaning is Meaning.FIXES]
        for commit in dict.fromkeys([*(commit for commit, added in written[:1] if added == 1), *named]):
            members = [commit]
            if not self._changes_code(commit) and (merge := self._pulls.enclosing_merge(commit)):
                members = self._pulls.with_members(merge)
            commits = [self._graph.commits[member] for member in members]
            mixed = any(RELEASE.search(c.subject) or set(cves_in(c.message)) - {cve} for c in commits)
            if len(members) <= _SMALL_PULL and not mixed and any(map(self._changes_code, members)):
                yield from (Claim(member, f"it came with upstream's note of {cve}") for member in members)

    def _is_timely(self, cve: str, entry: Entry, number: str, commit: Commit) -> bool:
        """A number from an older tracker may equal that of an unrelated pull request, years before or after."""
        if noted := self._released(entry):
            slack = _DAY_S
        elif written := self._notes.written_by.get(cve):
            noted, slack = self._graph.commits[written[0][0]].committed, 90 * _DAY_S
        else:
            return True
        recent = len(number) >= _UNIQUE_NUMBER_DIGITS or commit.committed >= noted - 550 * _DAY_S
        return recent and commit.committed <= noted + slack

    def _released(self, entry: Entry) -> int | None:
        tag = tag_of(self._graph, entry.version)
        return self._graph.commits[self._graph.tags[tag]].committed if tag else None

    def _commits_naming(self, cve: str) -> list[tuple[Commit, Meaning]]:
        """Less those that only move the versions of other people's code."""

        def is_own(commit: Commit) -> bool:
            changed = differences(self._repository, self._repository.commit(commit.id))
            return not all(_OTHERS_VERSIONS.search(difference.path) for difference in changed)

        return [(commit, meaning) for commit, meaning in self._naming.get(cve, ()) if is_own(commit)]

    @cached_property
    def _naming(self) -> dict[str, list[tuple[Commit, Meaning]]]:
        naming = defaultdict(list)
        for commit in reversed(self._graph.commits.values()):
            if "cve" in commit.message.lower() and CVE.search(commit.message):
                for cve, meaning in meanings(*_headline_and_body(commit)).items():
                    naming[cve].append((commit, meaning))
        return dict(naming)

    @cached_property
    def _by_number(self) -> dict[str, list[Commit]]:
        commits = defaultdict(list)
        for commit in reversed(self._graph.commits.values()):
            for number in set(_NUMBER.findall(commit.message)) if len(commit.parents) == 1 else ():
                commits[number].append(commit)
        return commits


def _headline_and_body(commit: Commit) -> tuple[str, str]:
    """A forge's merge commit has the pull request's title in its body."""
    headline, _, body = commit.message.strip().partition("\n")
    if len(commit.parents) > 1 and re.match(r"Merge (pull request|branch '.*' into ')", headline) and body.strip():
        headline, _, body = body.strip().partition("\n")
    return headline, body.strip()
