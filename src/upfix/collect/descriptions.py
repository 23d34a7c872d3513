"""A CVE's description in plain words, from what upstream wrote of it."""

import re
from collections.abc import Sequence

from upfix.collect.ids import ID, cves_in, without_markup

_MARKDOWN_LINK = re.compile(r"\[([^\]\n]{0,300})\]\(https?://[^)\s]*\)")
_NOISE = re.compile(
    r"^([\w-]+-by|Change-Id|git-svn-id):.*|^\(cherry picked from .*|^\W*([\w-]+: *)?https?://\S+$|\\(?=[^\w\s]|_)",
    re.IGNORECASE | re.MULTILINE,
)
_FEWEST_WORDS = 3


def description(cve: str, texts: Sequence[str]) -> str:
    """The first of the texts that says something, and of this CVE alone; or else the first."""
    plain = [_NOISE.sub("", without_markup(_MARKDOWN_LINK.sub(r"\1", text))).strip() for text in texts]
    own = (text for text in plain if len(ID.sub("", text).split()) >= _FEWEST_WORDS and _is_about(cve, text))
    unwrapped = re.sub(r"(?<!\n)\n(?![\n*-])", " ", next(own, plain[0]))
    return re.sub(rf"\A\W*{cve}\W*?(?: --?|:|\)) +", "", unwrapped)


def _is_about(cve: str, text: str) -> bool:
    return set(cves_in(text.partition("\n")[0])) <= {cve}
