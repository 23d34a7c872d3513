"""The evidence that a commit is an advisory's fix, in points.

A point stands for a factor of about e in the odds. So points add up, and a lead of two is sevenfold.
"""

import math
import posixpath
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from upfix.git.graph import Graph
from upfix.git.releases import makes_release
from upfix.relate import wording
from upfix.relate.finder.changes import SECURITY_FORK, Change
from upfix.relate.finder.query import Query, stems
from upfix.relate.wording import cues, said

_MESSAGES_SAMPLED = 2000
_WORDS_SHOWN = 4
_REASONS_SHOWN = 3
_GUARDS = re.compile(
    r"\b(fix|prevent|avoid|reject|check|validat|saniti|escap|limit|ensur|disallow|forbid|restrict|guard|harden|protect"
    r"|don.?t|do not)",
    re.IGNORECASE,
)
_CHORE = re.compile(r"^\W*(docs?|tests?|chore|build|ci|style|feat)\b|\b(typos?|lint\w*|bump\w*|changelog)\b", re.I)
_KINDS_OF_FLAW = tuple(
    re.compile(rf"\b({words})\b", re.IGNORECASE)
    for words in (
        r"redos|backtrack\w*|regular expression|regexp?|quadratic|exponential",
        r"dos|denial|limit\w*|exhaust\w*|infinite|unbounded|bombs?|amplification",
        r"xss|cross.site scripting|escap\w+|saniti[sz]\w+",
        r"inject\w+|escap\w+|quot\w+",
        r"overflow\w*|overrun\w*|bounds?|oob|over-?read",
        r"panic\w*|crash\w*|nil|null|segfault",
        r"pollution|__proto__|prototype",
        r"traversal|symlink\w*|zip.?slip",
        r"csrf|request forgery",
    )
)
"""An advisory names the flaw, and a commit often only the remedy."""


class Rarity:
    """How seldom a project's commit messages use each word: from 0, always, to 1, never."""

    def __init__(self, graph: Graph) -> None:
        # By id, so that the sample does not depend on the order in which a clone lists its commits.
        sample = [graph.commits[name] for name in sorted(graph.commits)[:_MESSAGES_SAMPLED]]
        self._total = len(sample)
        self._uses = Counter(stem for commit in sample for stem in stems(commit.message))

    def of(self, stem: str) -> float:
        return 1 - math.log(self._uses[stem] + 1) / math.log(self._total + 2)

    def similarity(self, one: frozenset[str], other: frozenset[str]) -> float:
        """Their cosine. Each side is padded by one rare word, so that a single shared word is no full match."""
        return self._mass(one & other) / math.sqrt((self._mass(one) + 1) * (self._mass(other) + 1))

    def coverage(self, part: frozenset[str], whole: frozenset[str]) -> float:
        """How much of `part` is in `whole`, padded likewise."""
        return self._mass(part & whole) / (self._mass(part) + 1)

    def _mass(self, words: Iterable[str]) -> float:
        return math.fsum(self.of(stem) ** 2 for stem in words)


class Evidence(NamedTuple):
    strength: float
    """Mostly from 0 to 1."""
    reason: str = ""


class Matcher:
    """Weighs each of an advisory's candidates against the others.

    `pinned` are the commits that it gives as fixed versions. `backported` are in several of its fixed releases.
    """

    def __init__(
        self,
        query: Query,
        rarity: Rarity,
        changes: Sequence[Change],
        pinned: Collection[str],
        backported: Collection[str],
    ) -> None:
        self.query, self._rarity, self._pinned, self._backported = query, rarity, pinned, backported
        # A change that is on several branches counts once.
        distinct = {(change.commit.author, change.commit.authored, change.title): change for change in changes}
        changes = list(distinct.values())
        self._stem_uses = Counter(stem for change in changes for stem in change.all_stems & query.stems)
        self._name_uses = Counter(name for change in changes for name in change.identifiers & query.names)
        self._places = query.names | query.symbols
        self._place_uses = Counter(name for change in changes for name in change.place_names & self._places)
        words = dict.fromkeys(re.findall(r"\w+", query.text))
        self._spellings = {stem: word for word in reversed(words) for stem in stems(word)}
        self._flaws = [kind for kind in _KINDS_OF_FLAW if kind.search(query.text)]

    def points(self, change: Change) -> float:
        return math.fsum(points * signal(self, change).strength for signal, points in POINTS.items())

    def reasons(self, change: Change) -> list[str]:
        """What speaks for it, the strongest first."""
        found = ((points, signal(self, change)) for signal, points in POINTS.items())
        weighed = sorted(((points * strength, reason) for points, (strength, reason) in found), reverse=True)
        return [reason for points, reason in weighed if points > 0 and reason][:_REASONS_SHOWN]

    def similar_message(self, change: Change) -> Evidence:
        strength = self._rarity.similarity(self.query.stems, change.message_stems)
        return Evidence(strength, f"like the advisory, it says {self._shared_words(change.message_stems)}")

    def subject_in_advisory(self, change: Change) -> Evidence:
        """A long description has little in common with a short subject, even where it holds all of its words."""
        return Evidence(self._rarity.coverage(stems(change.commit.subject), self.query.stems))

    def similar_place(self, change: Change) -> Evidence:
        strength = self._rarity.similarity(self.query.stems, change.place_stems)
        return Evidence(strength, f"its files or functions are named for {self._shared_words(change.place_stems)}")

    def distinctive_words(self, change: Change) -> Evidence:
        """The advisory's words that few other candidates have, in the message, the code or new tests."""
        shared = change.all_stems & self.query.stems
        strength = math.log1p(math.fsum(self._rarity.of(stem) / max(self._stem_uses[stem], 1) for stem in shared))
        return Evidence(strength, "it has words of the advisory that other commits lack" if strength > 1 else "")

    def distinctive_names(self, change: Change) -> Evidence:
        shared = sorted(change.identifiers & self.query.names, key=lambda name: (self._name_uses[name], name))
        strength = math.log1p(math.fsum(1 / max(self._name_uses[name], 1) for name in shared))
        return Evidence(strength, f"like the advisory, it names {', '.join(shared[:_WORDS_SHOWN])}")

    def named_place(self, change: Change) -> Evidence:
        named = sorted(change.place_names & self._places, key=lambda name: (self._place_uses[name], name))
        strength = max(self._place_uses[named[0]], 1) ** -0.5 if named else 0
        return Evidence(strength, f"it changes {', '.join(named[:_WORDS_SHOWN])}")

    def named_file(self, change: Change) -> Evidence:
        named = [path for path in change.sources if posixpath.basename(path) in self.query.files]
        return Evidence(bool(named), f"it changes {', '.join(named[:_WORDS_SHOWN])}, which the advisory names")

    def same_kind_of_flaw(self, change: Change) -> Evidence:
        return Evidence(any(kind.search(change.message) for kind in self._flaws), "it speaks of that kind of flaw")

    def speaks_of_security(self, change: Change) -> Evidence:
        word = said(wording.SECURITY, change.message)
        return Evidence(bool(word), f'it says "{word}"')

    def guards(self, change: Change) -> Evidence:
        return Evidence(bool(_GUARDS.search(change.commit.subject)))

    def from_security_fork(self, change: Change) -> Evidence:
        is_merge = SECURITY_FORK.search(change.message) and not self.query.is_about_another(change.message)
        return Evidence(bool(is_merge), "it came from an advisory's private fork")

    def names_advisory(self, change: Change) -> Evidence:
        text = " ".join([change.message, change.lines.code, change.lines.tests]).upper()
        named = sorted(name for name in self.query.ids if re.search(rf"{re.escape(name)}(?!\d)", text))
        return Evidence(bool(named), f"it names {', '.join(named)}")

    def names_ticket(self, change: Change) -> Evidence:
        shared = sorted(cues(change.message).tickets & self.query.tickets)
        return Evidence(bool(shared), f"like the advisory, it names ticket {', '.join(shared)}")

    def is_fixed_version(self, change: Change) -> Evidence:
        is_pinned = any(commit.id in self._pinned for commit in (change.commit, change.merge) if commit)
        return Evidence(is_pinned, "the advisory's fixed version is this commit")

    def was_backported(self, change: Change) -> Evidence:
        return Evidence(change.commit.id in self._backported, "the fixed releases of several branches have it")

    def names_other_advisory(self, change: Change) -> Evidence:
        return Evidence(self.query.is_about_another(change.message))

    def is_chore(self, change: Change) -> Evidence:
        subject = change.commit.subject
        return Evidence(bool(_CHORE.search(subject) or said(wording.TIDIES, subject)))

    def is_release(self, change: Change) -> Evidence:
        return Evidence(makes_release(change.commit.subject))

    def changes_no_source(self, change: Change) -> Evidence:
        return Evidence(not change.sources)

    def _shared_words(self, own: frozenset[str]) -> str:
        """The rarest of them, as the advisory spells them."""
        shared = sorted(own & self.query.stems, key=lambda stem: (-self._rarity.of(stem), stem))
        return ", ".join(dict.fromkeys(self._spellings.get(stem, stem) for stem in shared[:_WORDS_SHOWN]))


POINTS: dict[Callable[[Matcher, Change], Evidence], float] = {
    # Words. A good match has a cosine of about a quarter, and so gets two or three points.
    Matcher.similar_message: 10,
    Matcher.similar_place: 10,
    Matcher.subject_in_advisory: 4,
    Matcher.distinctive_words: 1,
    Matcher.distinctive_names: 1,
    Matcher.named_place: 2,
    Matcher.named_file: 2,
    Matcher.same_kind_of_flaw: 1.5,
    # Marks of any security fix.
    Matcher.speaks_of_security: 1,
    Matcher.guards: 1,
    Matcher.was_backported: 1,
    # Ties that are seldom chance.
    Matcher.from_security_fork: 4,
    Matcher.names_advisory: 4,
    Matcher.names_ticket: 4,
    Matcher.is_fixed_version: 4,
    # Marks of other work.
    Matcher.is_chore: -1,
    Matcher.is_release: -2,
    Matcher.changes_no_source: -2,
    Matcher.names_other_advisory: -2,
}
"""What each signal is worth at a strength of 1."""
