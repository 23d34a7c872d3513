"""The fix of a CVE that upstream names without its commit. In doubt, none: a wrong patch gives a wrong all-clear."""

import re
from collections.abc import Iterator
from functools import lru_cache

from upfix.advisories.ids import ID, cves_in, ids_in, without_markup
from upfix.collect.changelog import Entry
from upfix.collect.claims import Claim, claims_of
from upfix.collect.mentions import Meaning
from upfix.collect.messages import Messages, headline_and_body
from upfix.collect.notes import Notes
from upfix.collect.patches import PatchReader
from upfix.collect.pulls import Pulls
from upfix.git.graph import DAY, Commit, Graph
from upfix.git.releases import makes_release

_SMALL_PULL = 10
_FEWEST_WORDS = 4
_ONE_ROUND_OF_RELEASES = 7 * DAY
_CREDITS_AND_NUMBERS = re.compile(r"\[[^\]]*\]\W*$|#\d+")
_TELLING_WORD = re.compile(r"\b(?!fix|add|this|that|with|when|from)(?:cve|\w{4,})")
_FILLER = frozenset({"a", "an", "the", "in", "of", "for", "to", "and", "fix", "fixe", "fixed"})


class Clues:
    def __init__(self, graph: Graph, notes: Notes, messages: Messages, pulls: Pulls, reader: PatchReader) -> None:
        self._graph, self._notes, self._messages, self._pulls, self._reader = graph, notes, messages, pulls, reader

    def by_bug_number(self, cve: str) -> Iterator[Claim]:
        for entry in self._notes.fixing(cve):
            found = self._notes.references(entry)
            for number in (*found.numbers, *found.bugs):
                naming = self._messages.by_number.get(number, ())
                timely = [commit.id for commit in naming if self._notes.is_timely(cve, entry, number, commit)]
                commits = [commit for commit in timely if commit not in self._pulls.merged(number)]
                if len(commits) <= _SMALL_PULL:
                    yield from claims_of(commits, f"it names bug {number}, which the changelog gives for {cve}")

    def beside_the_note(self, cve: str) -> Iterator[Claim]:
        """The commit, or the small pull request, that added the changelog's entry or a test for this CVE alone."""
        entries = self._notes.fixing(cve)
        notes = [commit for entry in entries if (commit := self._notes.author_of(cve, entry))]
        named = self._messages.by_id.get(cve, ())
        notes += [naming.commit.id for naming in named if naming.in_headline and naming.meaning is Meaning.FIXES]
        tags = [self._graph.tags[tag] for entry in entries if (tag := self._notes.tag(entry))]
        for note in dict.fromkeys(notes):
            # What was written once the fix was out did not come with it.
            if tags and not any(self._graph.is_ancestor(note, tag) for tag in tags):
                continue
            work = self._work_with(note)
            if not self._reader.changes_code(note) or self._speaks_of(entries, work):
                yield from self._if_sure(cve, work, f"it came with upstream's note of {cve}")

    def by_subject(self, cve: str) -> Iterator[Claim]:
        """The one change of a release whose subject the entry repeats."""
        entries = self._notes.fixing(cve)
        first_release = min(filter(None, map(self._notes.released, entries)), default=0)
        for entry in entries:
            news = (self._graph.commits[commit] for commit in self._notes.new_in(entry))
            repeated = [commit for commit in news if _repeats(entry, commit) and self._reader.changes_code(commit.id)]
            # A pull request and its commit may bear one title. Two changes that do are told apart by nothing.
            changes = {commit.id for commit in repeated} - {
                member for commit in repeated for member in self._pulls.with_members(commit.id) if member != commit.id
            }
            if (
                len(changes) == 1
                and self._is_its_own(cve, entry)
                and not self._was_released_before(entry, first_release)
            ):
                reason = f"the changelog's entry for {cve} repeats its subject"
                yield from self._if_sure(cve, self._pulls.with_members(changes.pop()), reason)

    def _work_with(self, note: str) -> list[str]:
        """A note's pull request. Where the note comes with code, only the work there on the same files."""
        merge = self._graph.merged_by.get(note)
        pull = self._pulls.with_members(merge) if merge else []
        if not self._reader.changes_code(note):
            return pull
        commits, files = self._graph.commits, self._reader.shipped_paths(note)
        if len(pull) > _SMALL_PULL:  # it joins the work of many
            pull = [commit for commit in pull if commits[commit].author == commits[note].author]
        return [commit for commit in pull if commit != merge and files & self._reader.shipped_paths(commit)] or [note]

    def _speaks_of(self, entries: list[Entry], commits: list[str]) -> bool:
        """A note may be swept into a commit that does something else. Then their words have nothing in common."""
        noted = set(_TELLING_WORD.findall(" ".join(entry.text for entry in entries).lower()))
        said = set(_TELLING_WORD.findall(" ".join(self._graph.commits[commit].message for commit in commits).lower()))
        return bool(said & {"cve", "ghsa", *noted})

    def _if_sure(self, cve: str, members: list[str], reason: str) -> list[Claim]:
        """Nothing where the commits are many, change no code, or are about a release or another CVE."""
        commits = [self._graph.commits[member] for member in members]
        mixed = any(makes_release(c.subject) or set(cves_in(c.message)) - {cve} for c in commits)
        is_sure = len(members) <= _SMALL_PULL and not mixed and any(map(self._reader.changes_code, members))
        return claims_of(members, reason) if is_sure else []

    def _is_its_own(self, cve: str, entry: Entry) -> bool:
        """Does no entry of that release, for other CVEs, open with the same words?"""
        beside = (e for name in self._notes.by_id for e in self._notes.fixing(name) if e.version == entry.version)
        return all(cve in ids_in(other.text) for other in beside if _words(other.text) == _words(entry.text))

    def _was_released_before(self, entry: Entry, release: int) -> bool:
        """A fix that mends an earlier one may be announced in its words. That one was out already, on some branch."""
        graph = self._graph
        start = min(graph.commits[commit].committed for commit in self._notes.new_in(entry))
        namesakes = (c for c in graph.commits.values() if start <= c.committed <= release and _repeats(entry, c))
        tags = (tag for commit in namesakes if (tag := graph.release_of(commit.id)))
        return any(graph.commits[graph.tags[tag]].committed < release - _ONE_ROUND_OF_RELEASES for tag in tags)


def _repeats(entry: Entry, commit: Commit) -> bool:
    """Of every eight words, one may be on one side only."""
    ours, theirs = _words(entry.text), _words(headline_and_body(commit)[0])
    shared = len(ours & theirs)
    return shared >= _FEWEST_WORDS and (ours <= theirs or theirs <= ours) and 8 * len(ours ^ theirs) <= shared


@lru_cache(maxsize=8192)
def _words(text: str) -> frozenset[str]:
    """Of the first sentence, without CVEs, numbers, credits, filler and plural endings."""
    sentence = re.split(r"\.\s|\n\n", ID.sub("", without_markup(text)), maxsplit=1)[0]
    words = re.findall(r"\w+", _CREDITS_AND_NUMBERS.sub("", sentence).lower())
    return frozenset(word.removesuffix("s") for word in words) - _FILLER
