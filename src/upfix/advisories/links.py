"""What a reference's URL points at: a commit, a pull request, a comparison, or some other page."""

import re
from collections.abc import Iterator
from dataclasses import replace
from enum import StrEnum
from functools import lru_cache
from urllib.parse import unquote

from upfix.advisories.gerrit import read_change
from upfix.git.urls import without_credentials
from upfix.model import Link


class Kind(StrEnum):
    COMMIT = "commit"
    PULL = "pull"
    COMPARE = "compare"
    REVIEW = "review"
    """A change on a Gerrit server."""
    PATCH = "patch"
    """The header of a distribution's patch."""
    FIXED = "fixed"
    """The end of a range of affected commits: the fix, or merely the release that holds it."""
    INTRODUCED = "introduced"
    REPOSITORY = "repository"
    HISTORY = "history"
    """The upstream's own commit messages or changelog name the advisory."""
    BUG_FIX = "bug-fix"
    """An ordinary bug fix, mined as training data."""
    PACKAGE = "package"
    """The home page of the package that the advisory is about."""
    REPORT = "report"
    ADVISORY = "advisory"
    OTHER = "other"


TRACED_KINDS = (Kind.REVIEW, Kind.PATCH)
"""These give no commit's address. A clone has to be searched for the commit."""

_SHA = r"(?P<ref>[0-9a-fA-F]{7,40})(?![0-9A-Za-z])"
_REPO = r"(?P<repo>[^/?#]+(?:/[^/?#]+){2,}?)(?:/-)?"
_PULL = r"/(?:pulls?|merge_requests|pull-requests)/"
_KERNEL = "git.kernel.org/pub/scm/linux/kernel/git"
MAINLINE_KERNEL = f"https://{_KERNEL}/torvalds/linux.git"
STABLE_KERNEL = f"https://{_KERNEL}/stable/linux.git"
_PAGURE = r"(?P<repo>pagure\.[^/]+(?:/[^/?#]+){1,4}?)"
_GITWEB = r"(?=[^#]*[?&;]p=(?P<project>[^&;#]+))(?![^#]*[?&;]a=(?!commit|patch))"
# The first form that fits a URL, less its scheme, gives the kind and the repository.
_FORMS = tuple(
    (re.compile(pattern), kind, repository)
    for pattern, kind, repository in (
        (rf"git\.kernel\.org/(?:stable/c|stable)/{_SHA}", Kind.COMMIT, f"{_KERNEL}/stable/linux.git"),
        (rf"git\.kernel\.org/(?:linus|torvalds/c)/{_SHA}", Kind.COMMIT, f"{_KERNEL}/torvalds/linux.git"),
        (rf"git\.kernel\.org/tip/{_SHA}", Kind.COMMIT, f"{_KERNEL}/tip/tip.git"),
        (rf"kernel\.dance/#?{_SHA}", Kind.COMMIT, f"{_KERNEL}/stable/linux.git"),
        (rf"{_PAGURE}/c/{_SHA}", Kind.COMMIT, "{repo}"),
        (rf"{_PAGURE}/pull-request/(?P<ref>\d+)(?!\w)", Kind.PULL, "{repo}"),
        (rf"git\.kernel\.org/(?P<tree>[\w/-]+)/c/{_SHA}", Kind.COMMIT, _KERNEL + "/{tree}.git"),
        (rf"sourceforge\.net/(?P<repo>p/[^/]+/[^/]+)/ci/{_SHA}(?!/tree)", Kind.COMMIT, "git.code.sf.net/{repo}"),
        (rf"(?P<repo>[\w-]+\.googlesource\.com/[^+?#]+)/\+/{_SHA}(?:\^!.*|/?(?:[?#].*)?)$", Kind.COMMIT, "{repo}"),
        (rf"(?P<repo>[^?#]+?)/(?:commit|patch|diff)(?:/[^?#]*)?\?(?:[^#]*[&;])?id={_SHA}", Kind.COMMIT, "{repo}"),
        (rf"{_GITWEB}(?P<root>[^?#]+?)/?\?(?:[^#]*[&;])?h={_SHA}", Kind.COMMIT, "{root}/{project}"),
        (rf"(?P<repo>[^?#]+\.git)/(?:commit|commitdiff|patch)/{_SHA}", Kind.COMMIT, "{repo}"),
        (r"[^/]+/[^/]+/[^/]+(?:/[^?#]*/-|/-)?/(?:blob|blame|tree|raw|wiki)/", Kind.OTHER, ""),
        (rf"{_REPO}{_PULL}\d+/(?:commits/|changes/|diffs\?(?:[^#]*&)?commit_id=){_SHA}", Kind.COMMIT, "{repo}"),
        (rf"{_REPO}{_PULL}(?P<ref>\d+)(?!\w)", Kind.PULL, "{repo}"),
        (rf"{_REPO}/commits?/{_SHA}", Kind.COMMIT, "{repo}"),
        (
            rf"{_REPO}/compare/(?P<ref>[^?#\s]+?\.\.[^?#\s]+?)(?:\.diff|\.patch)?[/),.]*(?:[?#]|$)",
            Kind.COMPARE,
            "{repo}",
        ),
    )
)
# Where a web view and its repository have different addresses.
_CLONE_ADDRESSES = tuple(
    (re.compile(view), clone)
    for view, clone in (
        (r"^patch-diff\.githubusercontent\.com/raw/", "github.com/"),
        (r"^(?:web\.)?git\.kernel\.org/(?:cgit/|(?=linux/))", "git.kernel.org/pub/scm/"),
        (r"^(git\.savannah\.(?:non)?gnu\.org)/(?:cgit|gitweb)/", r"\1/git/"),
        (r"^(pagure\.[^/]+)/fork/", r"\1/forks/"),
        (r"^cgit\.(?=[^/]+/cgi-bin/)", "git."),
        (r"/(?:cgi-bin/)?(?:cgit\.cgi|gitweb\.cgi|gitweb)(?=/)", ""),
        (r"^(github\.com/[^/]+/[^/]+?)(?:\.git)?(?:/.*)?$", r"\1"),
    )
)
_SCHEME = re.compile(r"\s*[<(]?(?:https?:/+)+(?:www\.)?([^/?#]*)", re.IGNORECASE)
_MAY_NAME_CODE = re.compile(r"[0-9a-fA-F]{7}|/pull|/merge_requests/|/compare/")
_MAY_NAME_REVIEW = re.compile(r"review|gerrit|/cl?/", re.IGNORECASE)
_URL = re.compile(r"https?://[^\s<>()\[\]|]+")
# Where distributions keep their packaging. A commit there adds a patch file, and is not upstream's.
_PACKAGING = re.compile(
    r"https://(src\.fedoraproject\.org/|git\.launchpad\.net/(ubuntu|~ubuntu)|git\.centos\.org/"
    r"|git\.(openembedded|yoctoproject|alpinelinux)\.org/(open|meta-|poky|aports)"
    r"|gitlab\.alpinelinux\.org/alpine/aports|gitlab\.com/redhat/centos-stream/rpms)"
)
_BLAMES = re.compile(r"\b(introduc\w*|caused (by|with))\b", re.IGNORECASE)
_CLAIMS = re.compile(
    r"\b(fix\w*|patch\w*|follow.?ups?|backport\w*|addressed|resolved|upstream commits?)\b", re.IGNORECASE
)
_DISCLAIMS = re.compile(
    r"\b(not|no|pre-?req\w*|requir\w*|depend\w*|related|similar|revert\w*|test\w*|propos\w*|possibl\w*|probabl\w*"
    r"|potential\w*|likely|optional|unofficial|wrong|bogus|introduc\w*)\b|\?",
    re.IGNORECASE,
)
_REPORT = re.compile(r"/issues?/|show_bug|[/.]bugs?[./?]|/tickets?/|/browse/[A-Z]|/reports/\d|crbug\.com")
_ADVISORY = re.compile(r"advisor|/vuln/detail/|/CVERecord|/errata/|/glsa/|/dsa-\d", re.IGNORECASE)
# Tags of OSV, the CVE list and NVD for a rule that detects the flaw, another flaw's page, and a link made in error.
_NO_FIX = re.compile(r"\b(?:detection|signature|related|not.applicable)\b")
_COMMIT_PAGES = (
    (r"(?:github\.com|gitlab\.[\w.-]+|salsa\.debian\.org|codeberg\.org|gitee\.com)/.+", r"\g<0>/commit/"),
    (r"bitbucket\.org/.+", r"\g<0>/commits/"),
    (r"[\w-]+\.googlesource\.com/.+", r"\g<0>/+/"),
    (r"pagure\.io/(?!forks/).+", r"\g<0>/c/"),
    (r"git\.kernel\.org/pub/.+", r"\g<0>.git/commit/?id="),
    (r"(git\.savannah\.(?:non)?gnu\.org)/git/(.+)", r"\1/cgit/\2.git/commit/?id="),
)
_LONGEST_URL = 1000


def read_link(url: str, tags: tuple[str, ...] | list[str] = ()) -> Link:
    """The link, with its repository as it is written. `tags` are what the advisory says of it."""
    url = without_credentials(url.strip())
    said = " ".join(tags).lower()
    if (link := _link_to_code(url)) and not (_NO_FIX.search(said) and "patch" not in said):
        if "introduced" not in said:
            return link
        return replace(link, kind=(Kind.INTRODUCED if link.kind == Kind.COMMIT else Kind.OTHER).value)
    if said == "package":
        return Link(url, Kind.PACKAGE.value)
    if "issue" in said or "report" in said or _REPORT.search(url):
        return Link(url, Kind.REPORT.value)
    return Link(url, (Kind.ADVISORY if "advisory" in said or _ADVISORY.search(url) else Kind.OTHER).value)


def upstream_links(text: str, tags: tuple[str, ...] | list[str] = ()) -> list[Link]:
    """The links in a distribution's text, but for those to commits of some distribution's packaging."""
    links = (read_link(url.rstrip(".,;:"), tags) for url in _URL.findall(text))
    return [link for link in links if not _PACKAGING.match(link.upstream)]


def annotated_links(note: str, cve: str) -> Iterator[Link]:
    """The links in a tracker's note: `Fixed by: URL`, `Introduced with URL`, `URL (test)`. A bare one is the fix."""
    label = ""
    texts = _URL.split(note)
    for before, url, after in zip(texts, _URL.findall(note), texts[1:], strict=False):
        before = re.sub(r"^\s*\([^)]*\)", "", before) if label else before
        label = before if re.search(r"\b(?!and\b)[a-z]{2}", before, re.IGNORECASE) else label or "fix"
        remark = "".join(re.findall(r"^\s*\(([^)]*)\)", after))
        yield from upstream_links(url, _tags_of(label, remark, cve))


def _tags_of(label: str, remark: str, cve: str) -> list[str]:
    said = f"{label} {remark}"
    if set(re.findall(r"CVE-\d+-\d+", said.upper())) - {cve}:
        return ["related"]
    if _BLAMES.search(said) and not re.search(r"regress", said, re.IGNORECASE):
        return ["introduced"]
    return [] if _CLAIMS.search(label) and not _DISCLAIMS.search(said) else ["related"]


def commit_link(repository: str, commit: str, kind: Kind) -> Link:
    """A link to a commit that a record gives beside its repository, or to the repository where it is no git commit."""
    repository = without_credentials(repository.strip()).rstrip("/")
    if repository.startswith("http://"):
        repository = "https://" + repository.removeprefix("http://")
    if re.search(r"[/.](svn|hg)[./]", repository):
        return Link(repository, Kind.OTHER.value)
    if re.fullmatch(_SHA, commit):
        return Link(f"{repository.removesuffix('.git')}/commit/{commit}", kind.value, repository, commit.lower())
    return Link(repository, Kind.REPOSITORY.value, repository)


def commit_page(upstream: str, commit: str) -> str:
    """The address of a commit's web page. It is empty on a host whose addresses are not known."""
    if upstream.startswith("https://") and upstream.isprintable() and " " not in upstream:
        for pattern, page in _COMMIT_PAGES:
            if found := re.fullmatch(pattern, upstream.removeprefix("https://")):
                return f"https://{found.expand(page)}{commit}"
    return ""


def _link_to_code(url: str) -> Link | None:
    may_name_review = _MAY_NAME_REVIEW.search(url)
    if len(url) > _LONGEST_URL or not (may_name_review or _MAY_NAME_CODE.search(url)):
        return None
    if not (start := _SCHEME.match(url)):
        return None
    address = start[1].lower() + unquote(url[start.end() :])
    if may_name_review and (change := read_change(address)):
        return Link(url, Kind.REVIEW.value, change.repository, change.name)
    for form, kind, template in _FORMS:
        if found := form.match(address):
            if kind is Kind.OTHER:
                return None
            ref = found["ref"] if kind is Kind.COMPARE else found["ref"].lower()
            # A server on a port of its own speaks only the scheme that the link gives.
            scheme = "http" if ":" in start[1] and "https:" not in start[0].lower() else "https"
            return Link(url, kind.value, f"{scheme}://{_clone_address(template.format_map(found))}", ref)
    return None


@lru_cache(maxsize=4096)
def _clone_address(view: str) -> str:
    for pattern, replacement in _CLONE_ADDRESSES:
        view = pattern.sub(replacement, view)
    return view
