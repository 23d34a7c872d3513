"""A fix has a part for each upstream. Each is collected on its own, and replaced on its own."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from upfix.advisories.links import TRACED_KINDS, Kind
from upfix.collect.ties import Ties
from upfix.collect.traces import SURE_ABBREVIATION, traced_commits
from upfix.git.repository import Repository
from upfix.git.urls import is_url, upstream_name
from upfix.model import Advisory, Fix, Link


def part_of(fix: Fix, upstream: str) -> Fix:
    patches = tuple(patch for patch in fix.patches if patch.upstream == upstream)
    commits = {patch.commit for patch in patches}
    first = fix.upstreams[0] if fix.upstreams else ""
    return Fix(
        fix.advisory,
        patches,
        tuple(relation for relation in fix.relations if commits.issuperset(relation.objects[:1])),
        tuple(suggestion for suggestion in fix.suggestions if (suggestion.upstream or first) == upstream),
        tuple(gap for gap in fix.gaps if gap.upstream == upstream),
        tuple(introduction for introduction in fix.introduced if introduction.upstream == upstream),
    )


def joined(advisory: Advisory, parts: Mapping[str, Fix]) -> Fix:
    ordered = [parts[upstream] for upstream in sorted(parts)]
    return Fix(
        advisory,
        tuple(patch for part in ordered for patch in part.patches),
        tuple(dict.fromkeys(relation for part in ordered for relation in part.relations)),
        tuple(suggestion for part in ordered for suggestion in part.suggestions),
        tuple(gap for part in ordered for gap in part.gaps),
        tuple(introduction for part in ordered for introduction in part.introduced),
    )


def with_part(fix: Fix, upstream: str, part: Fix) -> Fix:
    return joined(fix.advisory, {name: part_of(fix, name) for name in fix.upstreams} | {upstream: part})


def routes(
    advisory: Advisory, named: Mapping[str, Repository], stored: Fix | None, ties: Ties
) -> dict[str, list[Link]]:
    """The advisory's links, by the upstream that serves them.

    A clone that the user named also serves a fork's, a mirror's or a former name's links, where it holds their commits.
    """
    by_name = defaultdict(list)
    homeless = []
    for link in advisory.links:
        if name := _tracer(link, named) or upstream_name(link.upstream):
            by_name[name].append(link)
        elif link.kind in TRACED_KINDS:
            homeless.append(link)
    served: dict[str, list[Link]] = defaultdict(list)
    for name, links in by_name.items():
        served[name if name in named else _holder(name, links, named, stored)] += links
    for name in ties.upstreams(advisory, served, stored.upstreams if stored else ()):
        served[name].append(Link(name, Kind.REPOSITORY.value, name))
    # These name no repository. Any of the advisory's upstreams that is not at hand here may hold their commits.
    for name in dict.fromkeys([*served, *(stored.upstreams if stored else ())]) if homeless else ():
        if name not in named:
            served[name] += homeless
    return dict(served)


def _tracer(link: Link, named: Mapping[str, Repository]) -> str:
    """The named clone that holds the commit behind a review or a distribution's patch, if any does."""
    holders = (name for name, repository in named.items() if traced_commits(repository, link))
    return next(holders, "") if link.kind in TRACED_KINDS else ""


def _holder(name: str, links: Sequence[Link], named: Mapping[str, Repository], stored: Fix | None) -> str:
    refs = [link.ref for link in links if link.kind in (Kind.COMMIT, Kind.FIXED)]
    for upstream, repository in named.items():
        if any(repository.find(ref) for ref in refs if len(ref) >= SURE_ABBREVIATION or not is_url(upstream)):
            return upstream
    holders = [patch.upstream for patch in (stored.patches if stored else ()) if patch.commit.startswith(tuple(refs))]
    return name if name in holders or not holders else holders[0]


def covers(part: Fix, links: Iterable[Link]) -> bool:
    """Was the part collected from these links, or from more?"""
    known = {(link.kind, link.ref or link.url) for link in part.advisory.links}
    new = [
        link
        for link in links
        if (link.kind, link.ref or link.url) not in known and link.kind not in (Kind.REPOSITORY, Kind.INTRODUCED)
    ]
    held = all(
        link.ref and link.kind != Kind.PULL and any(p.commit.startswith(link.ref) for p in part.patches) for link in new
    )
    return held and bool(part.patches or part.gaps)
