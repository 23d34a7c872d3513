"""What a text means by naming a CVE: that it fixes it, that it mends the fix, or nothing of the kind."""

import re
from collections.abc import Iterator
from enum import Enum, auto

_ONE = r"(?<![a-z])CVE[-_ \u2010-\u2013]?(\d{4})[-_ \u2010-\u2013](\d{4,7})(?!\d)"
CVE = re.compile(_ONE, re.IGNORECASE)
_RANGE = re.compile(rf"{_ONE}\s*(?:to|through|thru|\.\.\.?|\u2013)\s*(?:CVE-\1-|-)(\d{{4,7}})(?!\d)", re.IGNORECASE)
_LIST = re.compile(rf"{_ONE}(?:(?:[\s,/&+()\[\]*`]|and\b)*{_ONE})*", re.IGNORECASE)
_MARKUP = re.compile(r"\]\(https?://[^)\s]*\)|</?\w+[^<>]*>|:cve:`(\d{4}-\d+)`", re.IGNORECASE)
_LONGEST_RANGE = 50

_FOLLOW_UP = re.compile(
    r"regress\w*\b(?! test)|follow[- ]?(up|on)\b|\bgo(es)? further"
    r"|\b(relax|revisit|amend|missed|broke|fix(es|ed)?[- ]?up)\w*( \w+){0,5}$"
    r"|\b(in|by|from|of|to|on|with|after|that|improves?|incomplete|insufficient) (the |our )?(\w+ )?"
    r"(fix|patch|mitigation)(es)? (for|to|of)$"
    r"|\b(introduced|caused) (by|with|when|in)( \w+){0,2}$",
    re.IGNORECASE,
)
_ABOUT_ITS_FIX = re.compile(
    r"\b(in|of|from|to|by|with|for|on|improve\w*)( the)? @ (fix|patch|mitigation|protection)\b", re.I
)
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
    r"\b(fix|address|resolv|clos|mitigat|prevent|assign|patch|protect|vulnerab)|\b(is|as|aka|has)$"
    r"|^\W*([\w -]{1,20}:)?\W*(https?://\S*)?$|[(\[]\s*$",
    re.IGNORECASE,
)
_DEPENDENCY = re.compile(
    r"(\[[^\]]*\] *)*(((build|chore|fix)\(deps|vendor:|go\.mod:|Squashed ')"
    r"|(\S+ ){0,3}?\W*(bump|upgrad|updat|pin|sync|roll)\w* (?!(the )?(version|change|news|release|notes|to v?\d))"
    r"([^\s(]+ ){0,6}?"
    r"(\S*(dependenc|deps\b|submodule|vendored)|(to|from) (version )?(v|go)?\d+\.\d|\S*\d\.\d+\.\d))",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(r"(?<!e\.g)(?<!\bcf)[.!?]\s|\n\s*\n|\n(?=\s*([-*+] |[A-Z][\w-]+: |\W*CVE-))")


class Meaning(Enum):
    FIXES = auto()
    FOLLOWS_UP = auto()


def cves_in(text: str) -> list[str]:
    """Every CVE that the text names, also within a range such as `CVE-a to CVE-b`."""
    found = CVE.findall(without_markup(text)) if "cve" in text.lower() else ()
    return list(dict.fromkeys(f"CVE-{year}-{number}" for year, number in found))


def updates_dependency(headline: str) -> bool:
    """Does it open by moving something to another version, before it names any CVE?"""
    return _DEPENDENCY.match(CVE.split(" ".join(headline[:300].split()))[0]) is not None


def meanings(headline: str, body: str = "") -> dict[str, Meaning]:
    """The CVEs that a commit or a changelog entry is about. In a `body`, a mention must be worded as a claim."""
    headline = without_markup(headline)
    if updates_dependency(headline):
        return {}
    found = [*_mentions(headline, strict=False), *_mentions(without_markup(body), strict=True)]
    # A text that opens with its own CVE names others as background, unless it lists them too.
    if (leading := _LIST.match(headline.lstrip("*`[( "))) and found and found[0][1] is Meaning.FIXES:
        found = [pair for pair in found if pair[0] in cves_in(leading[0]) or _heads_item(pair[0], headline, body)]
    fixed: dict[str, Meaning] = {cve: meaning for cve, meaning in found if meaning is Meaning.FIXES}
    return fixed or dict(found)


def _heads_item(cve: str, *texts: str) -> bool:
    return any(re.search(rf"(?im)^\s*([-*+] |CVE: |fixes:? )\W*{cve}\b", text) for text in texts)


def _mentions(text: str, *, strict: bool) -> Iterator[tuple[str, Meaning]]:
    for mention in _LIST.finditer(text):
        lead = text[max(0, mention.start() - 200) : mention.end()]
        start = max((end.end() for end in _SENTENCE_END.finditer(lead) if not _is_wrapped(lead, end)), default=0)
        before = " ".join(lead[start : len(lead) - len(mention[0])].split())
        after = " ".join(_SENTENCE_END.split(text[mention.end() : mention.end() + 80])[0].split())
        if meaning := _meaning(before, after, strict=strict):
            yield from ((cve, meaning) for cve in cves_in(mention[0]))


def _meaning(before: str, after: str, *, strict: bool) -> Meaning | None:
    """Of one mention, from the words of its sentence on each side."""
    if _DENIED_BEFORE.search(before) or _DENIED_AFTER.match(after) or _PASSING.search(before):
        return None
    is_label = before.endswith(("(", "[", ":"))
    if not is_label and (_FOLLOW_UP.search(before) or _ABOUT_ITS_FIX.search(f"{before} @ {after}")):
        return Meaning.FOLLOWS_UP
    if _AFTERMATH.search(before):
        return None if strict else Meaning.FOLLOWS_UP
    return Meaning.FIXES if not strict or _CLAIMING.search(before) else None


def _is_wrapped(text: str, end: re.Match[str]) -> bool:
    """Did a line break put this CVE at the start of a line in mid-sentence?"""
    last_word = text[: end.start()].rstrip().rpartition(" ")[2].lower()
    return end[0] == "\n" and last_word in {"to", "for", "of", "from", "in", "by", "with", "like", "as", "the", "past"}


def without_markup(text: str) -> str:
    """Without links' markup, and with each range spelled out."""

    def spell_out(found: re.Match[str]) -> str:
        year, first, last = found[1], int(found[2]), int(found[3])
        numbers = range(first, last + 1) if 0 < last - first <= _LONGEST_RANGE else (first, last)
        return " ".join(f"CVE-{year}-{number:04}" for number in numbers)

    text = _MARKUP.sub(lambda found: f"CVE-{found[1]}" if found[1] else "]" * found[0].startswith("]"), text)
    return _RANGE.sub(spell_out, text)
