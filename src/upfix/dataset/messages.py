"""REEF's test of a commit message's quality."""

import re
from typing import Literal

MessageQuality = Literal["ok", "short", "auto-filled"]

_SHORTEST = 20
_AUTO_FILLED = re.compile(
    r"(?:(?:Update|Create|Delete) \S+|Rename \S+ to \S+|Add files via upload|Apply suggestions? from code review"
    r"|Merge (?:pull request|branch|remote-tracking branch|commit from fork)\b.*)(?: \(#\d+\))?"
)
_TRAILERS = re.compile(r"^(?:[\w-]+-by|Change-Id|git-svn-id):.*", re.MULTILINE | re.IGNORECASE)


def message_quality(message: str) -> MessageQuality:
    """A forge's own subject is poor unless a real text follows it. Sign-offs count for nothing."""
    text = _TRAILERS.sub("", message).strip()
    subject, _, body = text.partition("\n")
    if _AUTO_FILLED.fullmatch(subject.strip()) and len(body.strip()) < _SHORTEST:
        return "auto-filled"
    return "short" if len(text) < _SHORTEST else "ok"
