"""Which files of a project are not its shipped code."""

import posixpath
import re

from upfix.code.languages import PLAIN, language_of

NOT_THE_TREE = frozenset((".git", ".hg", ".svn", ".pc"))
"""The folders of version control and quilt."""

_TEST_FOLDER = re.compile(
    r"(^|/)(tests?|unit_?tests?|test[-_]?suites?|test[-_]?data|__tests__|fuzz(ers?|ing)?|(?-i:\w+Tests?))/",
    re.IGNORECASE,
)
# Deeper down, these are as likely the names of packages.
_TOP_FOLDER = re.compile(
    r"""((?!src/|lib/)[^/]+/)?
        ( testing|specs?|e2e|integration|regress|fixtures|examples?|samples?|docs?|documentation|benchmarks?|website
        | change(log|s)(\.d)?|news(\.d|fragments)?|release[-_]?notes|\.github|\.circleci|\.ci )/""",
    re.VERBOSE | re.IGNORECASE,
)
_AMBIGUOUS_FOLDER = re.compile(r"^([^/]+/)(testing|specs?|integration)/", re.IGNORECASE)
_SOURCE_FOLDER = re.compile(r"(^|/)src/main/|^(com|org|net|io)/")
_OUTPUT_FOLDER = re.compile(r"(^|/)(dist|bundles?|single[-_]?(include|header)|amalgamat(ed|ion))/")
_THIRD_PARTY_FOLDER = re.compile(r"(^|/)(_?vendor(ed)?|(third|3rd)[-_]?party|deps|extern(al)?s?|node_modules)/")
_TEST_FILE = re.compile(
    r"(^|/)(tests?(_[^/]*|\.\w+)|Test[A-Z]\w*\.java|conftest\.py)$"
    r"|(_(unit)?test\.\w+|_spec\.rb|\.(test|spec)\.[cm]?[jt]sx?|Tests?\.(java|cs|kt|php))$"
)
_TEMPLATE = re.compile(r"(?<!changelog)(?<!changes)\.(html?|vue|svelte|jspx?|erb|twig|tmpl|tpl|j2|hbs|ejs|cshtml|sql)$")
_DOCUMENT = re.compile(
    r"""
      (^|/)( [\d-]*( change(s|log)|news|history|readme|authors|thanks|credits|contributors|copying|licen[cs]e|todo
                   | version|(release[-_]?)?notes )([-_.][\w.-]*)?
           | \.(git\w+|travis\.yml|mailmap|editorconfig) )$
    | [-_.](licen[cs]e|notice)(\.txt)?$
    | (^|/)( newsfragments | (changelog|changes|news)\.d )/
    | \.(md|rst|adoc|texi|pod|[1-8])$
    """,
    re.VERBOSE | re.IGNORECASE,
)
_NOTE = re.compile(r"(^|/)(releases?/v?\d+\.\d[^/]*|(CVE|GHSA)-[\w-]+)\.(toml|ya?ml|txt|html?)$")
"""A page that is named for the release or the advisory that it announces."""
_BUILD = re.compile(
    r"""
      (^|/)( (gnu)?makefile[^/]* | cmakelists\.txt | configure[^/]* | meson[^/]* | build(\.xml|\.properties[^/]*)?
           | pom\.xml | setup\.(py|cfg) | pyproject\.toml | manifest\.in | requirements[^/]*\.txt | go\.(mod|sum)
           | modules\.txt | package(-lock)?\.json | cargo\.toml | composer\.json | gemfile
           | ltmain\.sh | libtool | config\.(guess|sub) | depcomp | install-sh | ylwrap )$
    | \.(am|ac|m4|mk|mak|cmake|gradle|bazel|bzl|gypi?|gn|lock|vcx?proj|filters|csproj|sln|def|map|sym)(\.in)?$
    """,
    re.VERBOSE | re.IGNORECASE,
)


def is_build_file(path: str) -> bool:
    """Does this say how to build the code? A copy often has its own."""
    is_named_like_code = path.endswith(("setup.py", "Makefile.inc"))
    is_code = language_of(path).name not in ("Text", "Settings", "Shell", "Groovy") and not is_named_like_code
    return not is_code and _BUILD.search(path) is not None


def is_program_text(path: str) -> bool:
    """Is this in a programming language, and not text, settings or a shell script?"""
    return language_of(path).name not in (PLAIN.name, "Settings", "Shell")


def is_code(path: str) -> bool:
    return language_of(path).name not in (PLAIN.name, "Settings") and not is_ancillary(path) and not is_build_file(path)


def is_scaffolding(path: str) -> bool:
    """Is this a build file, a tool's settings or a document? Unrelated projects have nearly the same ones."""
    is_hidden = posixpath.basename(path).startswith(".")
    return is_hidden or is_build_file(path) or (language_of(path) is PLAIN and is_ancillary(path))


def is_build_output(path: str) -> bool:
    """Is this where a project keeps what it makes from its sources, such as a bundle?"""
    return _OUTPUT_FOLDER.search(path) is not None


def is_generated_path(path: str) -> bool:
    """Is it in a folder of build output, or named as a minified file is?"""
    return is_build_output(path) or ".min." in path


def is_third_party(path: str) -> bool:
    """Is this where a project keeps its copies of others' code?"""
    return _THIRD_PARTY_FOLDER.search(path) is not None


def is_ancillary(path: str) -> bool:
    """Is this the path of a test, an example, a document or a changelog? `collect/shipping.py` has the last word."""
    if _SOURCE_FOLDER.search(path):
        return False
    is_document = language_of(path) is PLAIN and _DOCUMENT.search(path) and not _TEMPLATE.search(path)
    is_test = _TEST_FOLDER.search(path) or _TEST_FILE.search(path)
    return bool(is_document or is_test or _TOP_FOLDER.match(path) or _NOTE.search(path))


def is_ambiguous(path: str) -> bool:
    """Is this path ancillary only by the file's own name, or by a name that a part of a package often has too?"""
    return not in_ancillary_folder(_AMBIGUOUS_FOLDER.sub(r"\1code/", path))


def in_ancillary_folder(path: str) -> bool:
    """Whatever the file's own name says."""
    return is_ancillary(f"{posixpath.dirname(path)}/file".lstrip("/"))
