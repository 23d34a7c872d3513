"""The patches that a distribution carries, by their headers: DEP-3, Yocto's and Alpine's tags, and git's own.

A patch counts for the CVEs in its file's name or in its tags. It leads to upstream's commit by a link or an id or,
failing those, by the subject and the author's time, which a backport keeps.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePath
from typing import NamedTuple, Self
from urllib.parse import parse_qsl, urlencode

from upfix.advisories.ids import cves_in
from upfix.advisories.links import Kind, upstream_links
from upfix.advisories.record import Record, make_record
from upfix.model import Link

SUFFIXES = (".patch", ".diff", ".dpatch")

_MAIL_START = re.compile(r"^(?=From [0-9a-f]{40} Mon Sep 17)", re.MULTILINE)
_DIFF_START = re.compile(r"^(?:diff -|Index: |--- .*\n\+\+\+ )", re.MULTILINE)
_COMMENT_MARK = re.compile(r"^#+ ?(DP: ?)?", re.MULTILINE)
_FIELD = re.compile(r"^([A-Za-z][\w-]*):(.*(?:\n[ \t]+\S.*)*)", re.MULTILINE)
_NAMES_CVES = re.compile(r"cves?|security|bug(-.+)?")
_NAMES_ORIGIN = re.compile(r"origin|applied-upstream|upstream(-status|-commit|-patch)?|patch-source")
_NOT_UPSTREAMS = re.compile(r"(vendor|inappropriate|pending|denied)\b", re.IGNORECASE)
_COMMIT_ID = re.compile(r"(?<![\w/=.-])(?:commit[: ]\s*([0-9a-f]{7,40})|([0-9a-f]{40}))\b")
_COPIED_FROM = re.compile(r"(?:cherry.picked|backported) from commit ([0-9a-f]{40})|commit ([0-9a-f]{40}) upstream")
_PREREQUISITE = re.compile(r"[-_.](pre|prereq\w*|dep|depend\w*)[-_]?\d*\.\w+$", re.IGNORECASE)
_MAIL_TAGS = re.compile(r"^\[[^\]]*PATCH[^\]]*\]\s*")
_SCHEME = "patch:?"
_LONGEST_SUBJECT = 2000
"""The time that decoding takes grows with the square of the length."""


class PatchHeader(NamedTuple):
    """What a patch says of the commit that it was made from. Any part may be empty."""

    commit: str
    subject: str
    authored: int
    """Seconds since 1970."""

    def link(self) -> Link:
        """It names no repository: the one that holds such a commit is its upstream."""
        query = urlencode({"subject": self.subject, "authored": self.authored})
        return Link(_SCHEME + query, Kind.PATCH.value, ref=self.commit)

    @classmethod
    def of(cls, link: Link) -> Self:
        query = dict(parse_qsl(link.url.removeprefix(_SCHEME)))
        authored = query.get("authored", "")
        return cls(link.ref, query.get("subject", ""), int(authored) if authored.isdecimal() else 0)


class _Header:
    """The text above one diff. A file may hold several, as `git format-patch --stdout` writes them."""

    def __init__(self, text: str) -> None:
        self._text = _COMMENT_MARK.sub("", _DIFF_START.split(text, maxsplit=1)[0])
        self._fields = [(name.lower(), value.strip()) for name, value in _FIELD.findall(self._text)]

    @property
    def tagged_cves(self) -> list[str]:
        return cves_in(" ".join(self._values(_NAMES_CVES)))

    @property
    def subject(self) -> str:
        from email.policy import default

        if not (subject := self._first("subject")):
            return self._first("description").partition("\n")[0]
        return _MAIL_TAGS.sub("", str(default.header_factory("subject", " ".join(subject[:_LONGEST_SUBJECT].split()))))

    def links(self) -> Iterator[Link]:
        origins = " ".join(value for value in self._values(_NAMES_ORIGIN) if not _NOT_UPSTREAMS.match(value))
        linked = upstream_links(origins)
        yield from linked
        commits = [link.ref for link in linked if link.kind == Kind.COMMIT]
        commits = commits or list(map("".join, _COMMIT_ID.findall(origins) or _COPIED_FROM.findall(self._text)))
        if len(commits) > 1:  # they were squashed, and the subject is that of only one
            yield from (PatchHeader(commit, "", 0).link() for commit in commits)
            return
        commits = commits or re.findall(r"\AFrom (?!0{40})([0-9a-f]{40}) ", self._text)
        if commits or self.subject:
            yield PatchHeader("".join(commits), self.subject, self._authored).link()

    @property
    def _authored(self) -> int:
        from email.utils import parsedate_to_datetime

        with suppress(ValueError, OverflowError):
            return max(int(parsedate_to_datetime(self._first("date")).timestamp()), 0)
        return 0

    def _first(self, wanted: str) -> str:
        return next((value for name, value in self._fields if name == wanted), "")

    def _values(self, names: re.Pattern[str]) -> list[str]:
        return [value for name, value in self._fields if names.fullmatch(name)]


def recognises(text: str, address: str) -> bool:
    return address.lower().endswith(SUFFIXES) or ("\n+++ " in text and "\n@@ -" in text)


def read(text: str, address: str) -> list[Record]:
    """A record for each CVE. Each file is a source of its own, so the patches of one CVE add up."""
    path = PurePath(address)
    headers = [_Header(mail) for mail in _MAIL_START.split(text) if mail.strip()]
    named = cves_in(path.name) or cves_in(path.parent.name)
    tagged = [cve for header in headers for cve in header.tagged_cves]
    by_cve: dict[str, list[_Header]] = defaultdict(list)
    for header in headers:
        for cve in dict.fromkeys([*named, *(header.tagged_cves or tagged)] or cves_in(header.subject)):
            by_cve[cve].append(header)
    # What only makes the fix apply to the distribution's version is no part of it.
    is_prerequisite = _PREREQUISITE.search(path.name) is not None
    return [_record(cve, [] if is_prerequisite else own, address) for cve, own in by_cve.items()]


def _record(cve: str, headers: list[_Header], address: str) -> Record:
    return make_record(
        f"patch:{address!a}",
        cve,
        description=next((header.subject for header in headers if header.subject), ""),
        links=[link for header in headers for link in header.links()],
    )
