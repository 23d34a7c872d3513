"""The commits, pull requests and bug numbers that a changelog entry gives for its change."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

from upfix.advisories.links import Kind, read_link
from upfix.git.urls import upstream_name

URL = re.compile(r"https?://[^\s<>)\]\"'`]+")
MERGE_REQUEST = re.compile(r"/(merge_requests|pull-requests)/\d")
_REFERENCE = re.compile(
    rf"(?:\[[^\]\n]{{0,300}}+\]\()?(?P<url>{URL.pattern})"
    r"|(?P<ticket>\b(?:bug|issue|ticket|security)s?(?::`| ?#| )|<bug>|\bbpo-|\(SF[\w.]*\) +#)(?P<bug>\d+)\b(?![.-]\d)"
    r"|(?:(?<![\w/&])!|\b(?:mr|merge request) ?[!#]?|:(?:mr|merge[-_]?request):`!?)(?P<merge_request>\d+)\b"
    r"|(?:(?<![\w/&])#|\b(?:gh-|pr ?#?|pull request )|:(?:pr|pull|gh):`|<pr>)(?P<number>\d+)\b"
    r"|(?<![\w/-])(?P<commit>(?=\d*[a-f])[0-9a-f]{7,40})(?![\w-])",
    re.IGNORECASE,
)
_ELSEWHERE = re.compile(
    r"\b((introduced|caused|broken|added) (by|in|with)|regress\w* (from|in|of|by)|since|related to|similar to|see also)"
    r"( (commit|pull request|PR))?\W*$",
    re.IGNORECASE,
)


@dataclass(slots=True)
class References:
    commits: list[str] = field(default_factory=list)
    numbers: list[str] = field(default_factory=list)
    """Each is an issue or, on a forge that counts both in one series, a pull request."""
    merge_requests: list[str] = field(default_factory=list)
    """Of a forge that counts them apart from issues, as GitLab and Bitbucket do."""
    bugs: list[str] = field(default_factory=list)
    """Said to be issues or tickets. Another tracker's number may equal that of a pull request."""


def references(text: str, own_names: Collection[str]) -> References:
    """Leaves out links to other repositories, and what the text blames for the bug."""
    found = References()
    for match in _REFERENCE.finditer(text):
        if _ELSEWHERE.search(" ".join(text[max(0, match.start() - 80) : match.start()].split())):
            continue
        if match["url"]:
            link = read_link(match["url"])
            issue = re.fullmatch(r"(.*?)(?:/-)?/issues/(\d+)\W*", match["url"])
            is_own = upstream_name(link.upstream) in own_names
            if is_own and link.kind == Kind.COMMIT:
                found.commits.append(link.ref)
            elif is_own and link.kind == Kind.PULL:
                (found.merge_requests if MERGE_REQUEST.search(link.url) else found.numbers).append(link.ref)
            elif issue and upstream_name(issue[1]) in own_names:
                found.numbers.append(issue[2])
        elif match["ticket"]:
            # Changelog tools write `:issue:` for pull requests too.
            (found.numbers if match["ticket"].endswith("`") else found.bugs).append(match["bug"])
        elif match["merge_request"]:
            found.merge_requests.append(match["merge_request"])
        elif match["number"]:
            found.numbers.append(match["number"])
        else:
            found.commits.append(match["commit"].lower())
    return found
