"""The release that a copy is to move from, and the one that it is to move to."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from upfix.advisories.versions import version_of_tag
from upfix.errors import InputError
from upfix.git.repository import Repository
from upfix.git.urls import public_name
from upfix.model import Fix
from upfix.releases import Releases, Tag
from upfix.results import Finding, Form
from upfix.scan.dating import date_copy
from upfix.scan.judge import Judge
from upfix.scan.upgrades import FixedReleases
from upfix.upgrade.layout import kept_files
from upfix.upgrade.release import Release
from upfix.upgrade.snapshot import snapshot_before


class NoRouteError(Exception):
    """Why a copy cannot be upgraded."""


class Route(NamedTuple):
    old: Release
    new: Release
    kept: dict[str, str]
    """The tree's path for each file of `old` that the copy has."""


def route_of(
    judge: Judge, clone: Repository | None, fixes: Mapping[str, Fix], findings: Sequence[Finding], release: str = ""
) -> Route:
    """`findings` are the copy's. With no `release`, the goal is the first that has the most of their fixes."""
    upstream = findings[0].upstream
    if findings[0].form is not Form.SOURCE:
        raise NoRouteError(f"{findings[0].obstacle}: {next(filter(None, (f.remedy for f in findings)), 'replace it')}")
    if clone is None:
        raise NoRouteError(f"an upgrade needs a clone of {public_name(upstream)}: give --upstream")
    dating = date_copy(judge, upstream, fixes.values())
    releases = dating.releases
    if not (own := [name for name in dating.nearest if name in releases.by_name]):
        raise NoRouteError("the copy is not near to any of upstream's releases")
    if release:
        goal = named_tag(releases, release)
    elif upgrade := FixedReleases(releases, upstream, fixes).upgrade(findings, own):
        goal = releases.by_name[upgrade.release]
    else:
        raise NoRouteError("no release is known to have the fix")
    if goal is None:
        raise NoRouteError(f"{public_name(upstream)} has no release {release}")
    earlier = [tag for tag in releases.tags[: releases.tags.index(goal)] if tag.name in own]
    no_later = NoRouteError(f"the copy is nearest to {own[0]}, and {goal.name} is no later release")
    if not earlier and goal.name not in own:
        raise no_later
    nearest = Release(clone, earlier[-1] if earlier else goal)
    kept = kept_files(judge, nearest)
    contents = {name: judge.tree.read(path) or b"" for name, path in kept.items()}
    old = snapshot_before(clone, nearest, contents, {tag.commit for tag in releases.tags})
    if old.commit == goal.commit:
        raise no_later
    if old is not nearest:
        kept = kept_files(judge, old)
    others = (path for name, path in judge.copy.files.items() if name in old.files and path not in kept.values())
    if (other := next(others, "")) or not kept:
        raise NoRouteError(f"{other or judge.root} is not one of {old.name}'s files, but a bundle or a rewrite")
    return Route(old, Release(clone, goal), kept)


def named_tag(releases: Releases, name: str) -> Tag | None:
    """By its tag, or by its version alone."""
    if name in releases.by_name:
        return releases.by_name[name]
    version = version_of_tag(name)
    alike = {tag.commit: tag for tag in releases.tags if version and version_of_tag(tag.name) == version}
    if len(alike) > 1:
        raise InputError(f"{name} may be any of {', '.join(tag.name for tag in alike.values())}: give the tag")
    return next(iter(alike.values()), None)
