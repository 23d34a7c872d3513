"""What a text means by naming an advisory: that it fixes it, that it mends the fix, or nothing of the kind."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from upfix.advisories.ids import ID, ID_PATTERN, database_of, ids_in, without_markup

_LIST = re.compile(rf"{ID_PATTERN}(?:(?:[\s,/&+()\[\]*`]|and\b)*{ID_PATTERN})*", re.IGNORECASE)
_A_FIX = r"(?:fix(?:es)?|patch(?:es)?|mitigations?|protections?|defen[cs]es?)"

_FOLLOW_UP = re.compile(
    r"regress\w*\b(?! test)|follow[- ]?(up|on)\b|\bgo(es)? further"
    r"|\b(relax|revisit|amend|missed|broke|fix(es|ed)?[- ]?up)\w*( \w+){0,5}$"
    r"|\b(in|by|from|of|to|on|with|after|that|improves?|incomplete|insufficient) ((the|our) (\S+ ){0,2}|\w+ )?"
    rf"{_A_FIX} (for|to|of|(?<=\w[ns] )against)( \[)?$"
    r"|\b(introduced|caused) (by|with|when|in)( \w+){0,2}$",
    re.IGNORECASE,
)
_ABOUT_ITS_FIX = re.compile(
    rf"\b(in|of|from|to|by|with|for|on|improve\w*)( the| our)? @ {_A_FIX}\b"
    rf"|^(the |our )?{_A_FIX} (for|to|of) @ (introduce|cause|broke|break|regress)",
    re.IGNORECASE,
)
_FAULT = re.compile(r"\b(regress|incomplete|insufficient|bypass|broke|missed)", re.IGNORECASE)
_PASSING = re.compile(
    r"\b(similar|related to|akin|such as|see also|reminiscent|variant of|analogous|inspired|part of|same as"
    r"|(found|noticed|discovered) (while|when|during)|backporting)( \w+){0,5} ?[\[`*]*$"
    r"|\b((un)?like|cf|e\.g|than|compare|ex|past)( in)?\W*$|^\W*revert",
    re.IGNORECASE,
)
_AFTERMATH = re.compile(r"\b(since|after)$", re.IGNORECASE)
_NOT_AFFECTED = r"(not|n't|never) (\w+ )?(affect|vulnerab|impact|appl(y|ic)|exploitab)|unaffected|false positive"
_DENIED_BEFORE = re.compile(
    rf"({_NOT_AFFECTED}|(not|n't) (fix|address)|\b(suppress|ignor|allowlist|bogus|disput))\w*( (by|to|for))?\W*$", re.I
)
_DENIED_AFTER = re.compile(
    rf"\W*([\w ]{{0,20}}({_NOT_AFFECTED})|(is|was|has been) (rejected|withdrawn|disputed))", re.I
)
_CLAIMING = re.compile(
    r"\b(fix|address|resolv|clos|mitigat|prevent|assign|patch|protect|vulnerab|backport\b)|\b(is|as|aka|has)$"
    r"|^\W*([\w -]{1,20}:)?\W*(https?://\S*)?$|[(\[]\s*$",
    re.IGNORECASE,
)
_ALSO = re.compile(r"\balso (\w+ ){0,2}(fix|address|resolv|clos|known|assign)\w*( for| as)?\W*$", re.IGNORECASE)
_PREPOSITION = re.compile(r"\b(in|of|by|from|to|with|about|for)( \[)?$", re.IGNORECASE)
_ABOUT_THE_CHANGE = re.compile(r"\W*(this|these|it|see)\b", re.IGNORECASE)
_DEPENDENCY = re.compile(
    r"(\[[^\]]*\] *)*(((build|chore|fix)\(deps|vendor:|go\.mod:|Squashed ')"
    r"|(\S+ ){0,3}?\W*(bump|upgrad|updat|pin|sync|roll)\w* (?!(the )?(version|change|news|release|notes|to v?\d))"
    r"([^\s(]+ ){0,6}?"
    r"(\S*(dependenc|deps\b|submodule|vendored)|(to|from) (version )?(v|go)?\d+\.\d|\S*\d\.\d+\.\d))",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(r"(?<!e\.g)(?<!\bcf)[.!?]\s|\n\s*\n|\n(?=\s*([-*+] |[A-Z][\w-]+: |\W*(CVE|GHSA)-))")
_NEVER_LAST = {"and", "to", "for", "of", "from", "in", "by", "with", "like", "as", "the", "past"}
_LONGEST_SENTENCE = 300


class Meaning(Enum):
    """Strongest first."""

    FIXES = auto()
    CORRECTS = auto()
    """It says that the fix was at fault."""
    FOLLOWS_UP = auto()
    IN_PASSING = auto()
    """A changelog's entry is about something else, and goes on to refer to the advisory."""


class _Mention(NamedTuple):
    id: str
    meaning: Meaning
    is_added: bool
    """The text says that it also fixes this one."""


def updates_dependency(headline: str) -> bool:
    """Does it open by moving something to another version, before it names any advisory?"""
    return _DEPENDENCY.match(ID.split(" ".join(headline[:300].split()))[0]) is not None


def meanings(headline: str, body: str = "") -> dict[str, Meaning]:
    """The ids that a commit is about. In its `body`, a mention must be worded as a claim."""
    headline, body = without_markup(headline), without_markup(body)
    if updates_dependency(headline):
        return {}
    found = [*_mentions(headline, strict=False), *_mentions(body, strict=True)]
    meant: dict[str, Meaning] = {}
    for database in dict.fromkeys(database_of(mention.id) for mention in found):
        meant |= _main_subjects([m for m in found if database_of(m.id) == database], headline, body)
    return meant


def _main_subjects(found: list[_Mention], headline: str, body: str) -> dict[str, Meaning]:
    """Of mentions from one database, since a GHSA beside a CVE is another name for it, and no other subject."""
    # A text that opens with its own id names others as background, unless it lists or claims them too.
    opening = _LIST.match(headline.lstrip("*`[( "))
    leading = ids_in(opening[0]) if opening else []
    if found[0].id in leading and found[0].meaning is Meaning.FIXES:
        found = [m for m in found if m.id in leading or m.is_added or _heads_item(m.id, headline, body)]
    fixed = [mention for mention in found if mention.meaning is Meaning.FIXES]
    return {mention.id: mention.meaning for mention in fixed or sorted(found, key=lambda m: -m.meaning.value)}


def _heads_item(name: str, *texts: str) -> bool:
    return any(re.search(rf"(?im)^\s*([-*+] |CVE: |fixes:? )\W*{name}\b", text) for text in texts)


def _mentions(text: str, *, strict: bool) -> Iterator[_Mention]:
    for mention in _LIST.finditer(text):
        lead = text[max(0, mention.start() - _LONGEST_SENTENCE) : mention.end()]
        start = max((end.end() for end in _SENTENCE_END.finditer(lead) if not _is_wrapped(lead, end)), default=0)
        before = " ".join(lead[start : len(lead) - len(mention[0])].split())
        after = " ".join(_SENTENCE_END.split(text[mention.end() : mention.end() + 80])[0].split())
        meaning = _meaning(before, after, strict=strict)
        if meaning is Meaning.FIXES and start > 0 and _is_aside(before):
            meaning = Meaning.IN_PASSING
        if meaning:
            yield from (_Mention(name, meaning, bool(_ALSO.search(before))) for name in ids_in(mention[0]))


def _meaning(before: str, after: str, *, strict: bool) -> Meaning | None:
    """Of one mention, from the words of its sentence on each side."""
    if _DENIED_BEFORE.search(before) or _DENIED_AFTER.match(after) or _PASSING.search(before):
        return None
    is_label = before.endswith(("(", "[", ":")) and not after.startswith("][")
    if not is_label and (_FOLLOW_UP.search(before) or _ABOUT_ITS_FIX.search(f"{before} @ {after}")):
        return Meaning.CORRECTS if _FAULT.search(f"{before} {after}") else Meaning.FOLLOWS_UP
    if _AFTERMATH.search(before):
        return None if strict else Meaning.FOLLOWS_UP
    return Meaning.FIXES if not strict or _CLAIMING.search(before) else None


def _is_aside(before: str) -> bool:
    """Is the id the object of a preposition, in a sentence that says nothing of a fix or of the change itself?"""
    return bool(_PREPOSITION.search(before)) and not (_CLAIMING.search(before) or _ABOUT_THE_CHANGE.match(before))


def _is_wrapped(text: str, end: re.Match[str]) -> bool:
    """Did a line break put this id at the start of a line in mid-sentence?"""
    last_word = text[: end.start()].rstrip().rpartition(" ")[2].lower()
    return end[0] == "\n" and (last_word in _NEVER_LAST or last_word.endswith(","))
