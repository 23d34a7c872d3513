"""A CVE's description in plain words, from what upstream wrote of it."""

import re
from collections.abc import Sequence

from upfix.advisories.ids import ID, cves_in, with_ids_in_full

_MARKDOWN_LINK = re.compile(r"\[([^\]\n]{0,300})\]\(https?://[^)\s]*\)")
_NOISE = re.compile(
    r"^([\w-]+-by|Change-Id|git-svn-id):.*|^\(cherry picked from .*|^\W*([\w-]+: *)?https?://\S+$|\\(?=[^\w\s]|_)",
    re.IGNORECASE | re.MULTILINE,
)
# The tags with which changelogs in HTML and XML are set. What is quoted as code is matched too, to be passed over.
_FORMATTING = re.compile(
    r"`[^`\n]*`|<(/?)(a|action|add|b|br|bug|code|cve|em|fix|i|li|p|pr|rev|scode|span|strong|tt|ul|update)(\s[^<>]*|/)?>"
)
_FEWEST_WORDS = 3


def description(cve: str, texts: Sequence[str]) -> str:
    """The first of the texts that says something, and of this CVE alone; or else the first."""
    plain = [_NOISE.sub("", with_ids_in_full(_without_formatting(text))).strip() for text in texts]
    own = (text for text in plain if len(ID.sub("", text).split()) >= _FEWEST_WORDS and _is_about(cve, text))
    unwrapped = re.sub(r"(?<!\n)\n(?![\n*-])", " ", next(own, plain[0]))
    return re.sub(rf"\A\W*{cve}\W*?(?: --?|:|\)) +", "", unwrapped)


def _without_formatting(text: str) -> str:
    """Other text in angle brackets stays, such as the element that an advisory is about."""
    text = _MARKDOWN_LINK.sub(r"\1", text)

    def kept(tag: re.Match[str]) -> str:
        closing, name, rest = tag.groups()
        opens_line = not text[text.rfind("\n", 0, tag.start()) + 1 : tag.start()].strip()
        return "" if name and (closing or rest == "/" or opens_line or f"</{name}>" in text) else tag[0]

    return _FORMATTING.sub(kept, text)


def _is_about(cve: str, text: str) -> bool:
    return set(cves_in(text.partition("\n")[0])) <= {cve}
