"""Which files of a project are not its shipped code."""

import re

_ANCILLARY = re.compile(
    r"""
      (^|/)( tests?|testing|unit_?tests?|test[-_]?suites?|test[-_]?data|__tests__|specs?|e2e|integration|regress
           | fuzz\w*|fixtures|examples?|samples?|docs?|documentation|benchmarks?|website
           | change(log|s)(\.d)?|news(\.d|fragments)?|release[-_]?notes|\.github|\.circleci|\.ci
           | (?-i:\w+Tests?) )/
    | (^|/)( tests?(_[^/]*|\.\w+) | (?-i:t_[^/]*|test[A-Z][^/]*|Test[A-Z]\w*\.java) | conftest\.py
           | (change(s|log)|news|history|readme|authors|thanks|credits|contributors|copying|licen[cs]e|todo|version
              |release[-_]?notes)([-_.][\w.-]*)?(?<!\.c)(?<!\.h)(?<!\.py)(?<!\.go)(?<!\.js)(?<!\.ts)(?<!\.cs)(?<!\.rb)
              (?<!\.rs)(?<!\.cc)(?<!\.cpp)(?<!\.hpp)(?<!\.php)(?<!\.java)
           | \.(git\w+|travis\.yml|mailmap|editorconfig) )$
    | ( _(unit)?test\.\w+ | _spec\.rb | \.(test|spec)\.\w+ | (?-i:Tests?\.(java|cs|kt|php))
      | \.(md|rst|adoc|texi|pod|[1-8]) )$
    """,
    re.VERBOSE | re.IGNORECASE,
)

_BUILD = re.compile(
    r"""
      (^|/)( (gnu)?makefile[^/]* | cmakelists\.txt | configure[^/]* | meson[^/]* | build(\.xml|\.properties[^/]*)? | pom\.xml
           | setup\.(py|cfg) | pyproject\.toml | manifest\.in | requirements[^/]*\.txt | go\.(mod|sum) | modules\.txt
           | package(-lock)?\.json | cargo\.toml | composer\.json | gemfile )$
    | \.(am|ac|m4|mk|mak|cmake|gradle|bazel|bzl|gypi?|gn|lock|vcx?proj|filters|csproj|sln|def|map|sym)(\.in)?$
    """,
    re.VERBOSE | re.IGNORECASE,
)


def is_build_file(path: str) -> bool:
    """Does this say how to build the code? A copy often has its own."""
    return _BUILD.search(path) is not None


def is_ancillary(path: str) -> bool:
    """Is this a test, an example, a document or a changelog?"""
    return _ANCILLARY.search(path) is not None
