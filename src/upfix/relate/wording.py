"""What a commit message says about other commits: the explicit cues of the paper's first phase."""

import re
from dataclasses import dataclass
from functools import lru_cache

from upfix.git.graph import subject_of


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{pattern})\b", re.IGNORECASE | re.VERBOSE)


MENDS = _words(
    r"""regress\w*(?![- ](?:test|proof|suite)) | follow[- ]?up | fix[- ]?up | oops | whoops | broke | breakage
    | amend\w* | incomplete | insufficient | fix\ (?:the\ |for\ (?:the\ )?)?fix | re-?fix\w* | fix\w*\ (?:\w+\ )?again
    | (?:previous|last|earlier|prior|recent|original)\ (?:\w+\ )?(?:commit|fix|patch|change)
    | introduced\ (?:in|by|with|while) | (?:really|actually|properly|correctly|fully)\ fix\w*
    | too\ (?:strict|eager|aggressive)\w* | overly | overzealous | forgot\w*"""
)
"""Says that an earlier change was at fault."""

PREVIOUS_COMMIT = _words(r"(?:previous|last|prior|preceding)\ (?:commit|fix|patch|change)")

CORRECTS = _words(
    r"""fix\w* | bug\w* | correct\w* | wrong\w* | errors? | mistake | crash\w* | leak\w* | bypass\w* | revers\w+
    | relax\w*"""
)

FAULTS = _words(
    r"""regress\w* | bugs? | broke\w* | wrong\w* | incorrect\w* | incomplete | crash\w* | leak\w* | bypass\w*
    | correct(?:s|ed)? | missing | attack\w* | exploit\w* | denial | quadratic | exponential | prevent\w*"""
)

TIDIES = _words(
    r"""refactor\w* | clean[- ]?ups? | clean(?:s|ed)?\ up | simplif\w+ | readab\w+ | maintainab\w+ | tid(?:y|ied|ies)
    | cosmetic\w* | (?:re)?format(?:ting)?\ (?:code|only) | reformat\w* | (?:code|coding)\ style | indentation
    | renam\w+ | de-?duplicat\w+ | performance | faster | speed[- ]?up | speeds?\ up | optimi[sz]\w+ | cheaper
    | clearer | redundant | no\ (?:functional|behaviou?r\w*)\ change\w* | no\w?\ longer\ (?:necessary|needed|used)
    | unneeded | unnecessary | unused | dead\ code | (?:compiler|build|lint\w*)\ warnings?
    | (?:silence|fix)\ (?:\w+\ )?warnings? | lint(?:er|ing)? | flake8 | pep8
    | correct\w*\ (?:the\ )?(?:indentation|formatting|whitespace)"""
)
"""Says that behaviour stays as it is."""

MENDS_BUILD = _words(
    r"""(?:fix\w*|unbreak|repair)\ (?:[\w.+-]+\ ){0,2}(?:build|builds|compil(?:ation|ing|e)|link(?:ing|er))
      (?=\W*$|\ (?:on|with|without|for|under|when|after|in|errors?|failures?|breakage|issues?|problems?)\b)
    | (?:build|compil\w+|linker)\ (?:errors?|failures?|fix(?:es)?|break(?:age)?) | (?<=\ -)(?-i:W)[a-z][\w-]+
    | missing\ include | syntax\ error\ (?:on|with|under)"""
)
"""Says that the code did not compile, on some platform or with some flags."""

CLEANS_UP = re.compile(
    r"^(tests?|docs?|ci|style|chore|refactor)\b[^:]*:|\b(drop|remove) (unused|unneeded|redundant|dead)\b"
    r"|(^|: )(inline|rename|refactor|reformat)\b|\b(debugging|(debug|stderr) output)\b",
    re.IGNORECASE,
)
"""Of a subject."""
NAMES_A_FLAW = re.compile(
    r"CVE-|GHSA-|\bfix|secur|vulnerab|overflow|crash|leak|after.free|inject|regression", re.IGNORECASE
)

SPEEDS_UP = _words(r"performance | faster | speed\w* | optimi[sz]\w+ | cheaper")
EXHAUSTION = _words(r"(?:re)?dos | denial | exhaust\w+ | consum\w+ | complexity | quadratic | exponential | cpu")

IMPROVES = _words(
    r"""better | nicer | cleaner | more\ (?:reasonable|robust|elegant|efficient) | further\ work | rework\w*
    | instead\ of | rather\ than | rely(?:ing)?\ on | always\ use"""
)

CONTINUES = _words(
    r"""as\ well | continu(?:ation|es?|ed) | part\ (?:\d|two|ii) | remaining | the\ rest | second\ (?:part|half)
    | complet(?:es?|ing) | extend\w* | also"""
)

SECURITY = _words(
    r"""secur\w+ | vulnerab\w+ | exploit\w* | attack\w* | overflow\w* | underflow\w* | over-?read\w*
    | out[- ]of[- ]bounds? | oob | use[- ]after[- ]free | double[- ]free | inject\w+ | xss | csrf | ssrf | xxe
    | (?:re)?dos | denial | traversal | saniti[sz]\w+ | escap\w+ | bypass\w* | unsafe | malicious | untrusted
    | validat\w+"""
)

FIXES = _words(r"fix\w* | correct\w* | revers\w+ | relax\w*")
PROSE = _words(
    r"docs? | typos? | spelling | wording | grammar | comments? | messages? | style | format\w* | whitespace"
)
REVERTS = _words(r"revert\w* | back(?:ed|s)?[- ]?out | roll[- ]?back | undo")
BACKPORTS = _words(r"back-?port\w* | cherry[- ]?pick\w*")

_ADVISORY = re.compile(r"\b(?:CVE-\d{4}-\d{4,}|GHSA(?:-\w{4}){3})\b", re.IGNORECASE)
_HASH = r"(?<![\w-])(?=[a-f]*\d)[0-9a-f]{7,64}(?![\w-])"
_COMMIT = re.compile(_HASH)
_LINK = r"(?:\S{0,200}/)?"
_COPIED = re.compile(
    rf"(?:cherry[- ]?pick\w*|back-?port\w*|upstream[- ]commit)(?:[ :]+(?:of|from|commit))*[ :]+{_LINK}({_HASH})"
    rf"|commit ({_HASH}) upstream",
    re.IGNORECASE,
)
_REVERTED = re.compile(rf"\brevert\w*(?:\s+(?:of|commit))*\s+{_LINK}({_HASH})", re.IGNORECASE)
_BLAMED = re.compile(
    r"(?:^fixes:|(?:introduced|caused|broken|regress\w+)\s+(?:in|by|with|from|since)(?:\s+commit)?)"
    rf"\s+{_LINK}({_HASH})",
    re.IGNORECASE | re.MULTILINE,
)
_TICKET = re.compile(
    r"(?:#|\bgh-|/issues/|/pull/|\b(?:bug|bz|ticket|issue)[ :#=]{1,3}|bug\.cgi\?id=)([1-9]\d*)\b"
    r"|\b(?!CVE|CWE|SHA|UTF|ISO|RFC|GH-)((?-i:[A-Z]{3,})-\d{2,})\b",
    re.IGNORECASE,
)
_CAUSE = re.compile(
    r"\b(?:follow[- ]?up|fix[- ]?up|regress\w+|introduced|broken|revert\w*)\s+(?:(?:to|for|in|by|from|of|on|PR)\s+)*"
    r"(?:#|r(?=\d{4})|\S{0,200}/pull/)(\d+)\b",
    re.IGNORECASE,
)
_SVN_REVISION = re.compile(r"^git-svn-id: \S+@(\d+)", re.MULTILINE)
_TRAILER = re.compile(r"^(?:[\w-]+-by|git-svn-id|change-id|cc|FossilOrigin-Name):.*", re.IGNORECASE | re.MULTILINE)
_DECORATION = re.compile(
    r"^(?:\s*(?:\[[^\]]*\]|backport\b[^:]*:))+|(?:\s*\((?:#\d+|backport[^)]*)\))+\s*$", re.IGNORECASE
)
_PULL = re.compile(r"\(#(\d+)\)|^Merge pull request #(\d+)")
_TERM = re.compile(r"[A-Z]?[a-z]{3,}|[A-Z]{3,}(?![a-z])")
_ENDING = re.compile(r"(?<=...)(?:ing|ion|ed|es|e|s)$")
_COMMON = frozenset(
    [
        "and",
        "are",
        "before",
        "can",
        "com",
        "fix",
        "fixed",
        "for",
        "from",
        "github",
        "has",
        "https",
        "not",
        "that",
        "the",
        "this",
        "via",
        "when",
        "which",
        "with",
    ]
)


@dataclass(frozen=True, slots=True)
class Cues:
    """Commits are abbreviated as the message has them."""

    prose: str
    commits: tuple[str, ...]
    copied: tuple[str, ...]
    reverted: tuple[str, ...]
    blamed: tuple[str, ...]
    tickets: frozenset[str]
    advisories: frozenset[str]
    numbers: frozenset[str]
    """The pull request or Subversion revision that this commit is."""
    causes: frozenset[str]
    """Those that it says it follows up or mends."""


@lru_cache(maxsize=4096)
def cues(message: str) -> Cues:
    prose = _TRAILER.sub("", message)
    return Cues(
        prose=" ".join(prose.split()),
        commits=tuple(_COMMIT.findall(prose)),
        copied=tuple(map("".join, _COPIED.findall(prose))),
        reverted=tuple(_REVERTED.findall(prose)),
        blamed=tuple(_BLAMED.findall(prose)),
        tickets=frozenset(map("".join, _TICKET.findall(prose))),
        advisories=frozenset(map(str.upper, _ADVISORY.findall(prose))),
        numbers=frozenset([*pull_numbers(subject_of(message)), *_SVN_REVISION.findall(message)]),
        causes=frozenset(_CAUSE.findall(prose)),
    )


def names(abbreviations: tuple[str, ...], commit: str) -> bool:
    return commit.startswith(abbreviations)


def said(pattern: re.Pattern[str], text: str) -> str:
    """The first words of this kind in `text`, or an empty string."""
    return match[0].lower() if (match := pattern.search(text)) else ""


def plain_subject(subject: str) -> str:
    """A subject without the branch tags and pull request numbers that a backport adds."""
    return _DECORATION.sub("", subject).strip(" .").lower()


def pull_numbers(subject: str) -> list[str]:
    return list(map("".join, _PULL.findall(subject)))


def terms(text: str) -> list[str]:
    """The words of prose or code, with identifiers cut into theirs and endings dropped."""
    words = map(str.lower, _TERM.findall(text))
    return [_ENDING.sub("", word) for word in words if word not in _COMMON]


def agreement(one: str, other: str) -> float:
    """From 0, no word in common, to 1, the same words. One shared word says little."""
    a, b = set(terms(one)), set(terms(other))
    shared = len(a & b)
    return min(shared, 2) * shared / max(len(a) + len(b), 1)
