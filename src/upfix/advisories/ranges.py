"""An advisory's affected versions, as an upstream's release tags."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from upfix.advisories.packages import own_packages
from upfix.advisories.versions import commit_in, parse_version, prefix_of_tag, ranges_of, version_of_tag
from upfix.model import Advisory, Affected, CommitRange, VersionRange
from upfix.releases import Releases

if TYPE_CHECKING:
    from packaging.version import Version

_NO_TAG = "version {} matches no tag"
_OF_ONE_PACKAGE = re.compile(r"(?!(?:releases?|rel|tags|versions?|upstream)/)(.+)[/@]v?\d[^/@]*")


@dataclass(frozen=True, slots=True)
class TaggedRange:
    """One range of an advisory. Its tags are in the order of their versions."""

    affected: tuple[str, ...] = ()
    """It may be empty: the flaw came and went between two releases, or the old releases have no tags."""
    earlier: tuple[str, ...] = ()
    """Those before a stated first affected version."""
    later: tuple[str, ...] = ()
    """Those past its end."""
    fixed: str = ""
    """The first of `later`."""
    end: str = ""
    """The fixed or last affected version. Empty where the range has none, or is one of commits or a mere list."""
    fix_is_stated: bool = False
    """False where the advisory gives only the last affected version, so that `fixed` is merely the next."""
    undecided: tuple[str, ...] = ()
    """Those that may be affected: past its limit, within reach of its fault, or previews of its first version."""
    fault: str = ""
    """Why it does not fit upstream's releases, such as a version that has no tag. It then has no `later` ones."""

    @property
    def first_affected(self) -> str:
        return self.affected[0] if self.affected else ""

    @property
    def last_affected(self) -> str:
        """Pre-releases of the fixed version are passed over, as they mostly have the fix."""
        return (final_releases(self.affected) or self.affected or ("",))[-1]


def final_releases(tags: Sequence[str]) -> list[str]:
    return [tag for tag in tags if (version := version_of_tag(tag)) and not version.is_prerelease]


def commits_named(advisory: Advisory) -> set[str]:
    """Those of which `Releases.holders` must tell, for `ranges_in` to place them."""
    commits: set[str] = set()
    for package in advisory.affected:
        for span in package.ranges:
            commits.update(map(commit_in, (span.introduced, span.fixed, span.last_affected, span.limit)))
        for by_commit in package.commit_ranges:
            commits.update(by_commit.introduced, by_commit.fixed, by_commit.last_affected, by_commit.limit)
    return commits - {""}


def ranges_in(releases: Releases, advisory: Advisory, upstream: str) -> list[TaggedRange]:
    """Ranges of commits, and the lists made from them, count only where the advisory has no sound range of versions."""
    packages = own_packages(advisory, upstream, releases.packages)
    tagged = [(package, _Tags(releases, package, packages)) for package in packages]
    ranges = [tags.by_version(span) for package, tags in tagged for span in package.ranges]
    if all(span.fault for span in ranges):
        ranges += [
            found for package, tags in tagged for span in package.commit_ranges for found in tags.by_commit(span)
        ]
    if all(span.fault for span in ranges):
        ranges += [tags.listed(package.versions) for package, tags in tagged if package.versions]
    else:
        covered = {tag for span in ranges for tag in span.affected}
        lists = (tags.listed(package.versions) for package, tags in tagged if not package.commit_ranges)
        further = [tag for listed in lists for tag in listed.affected if tag not in covered]
        ranges += [TaggedRange(tuple(dict.fromkeys(further)))] if further else []
    return list(dict.fromkeys(ranges))


def own_tags(releases: Releases, advisory: Advisory, upstream: str) -> set[str]:
    """Those that are releases of the advisory's packages, where a repository publishes several."""
    packages = own_packages(advisory, upstream, releases.packages)
    return {tag for name in {package.name for package in packages} for tag in _tags_of(name, list(releases.by_name))}


class _Tags:
    """The releases of one package."""

    def __init__(self, releases: Releases, package: Affected, siblings: Sequence[Affected]) -> None:
        self._releases = releases
        # Each major version of a Go module is a package of its own.
        of_others = {_go_major(other) for other in siblings} - {_go_major(package)} if _go_major(package) else set()
        versions = ((tag, version_of_tag(tag)) for tag in _tags_of(package.name, list(releases.by_name)))
        self._known = {tag: version for tag, version in versions if version}
        self._versions = {tag: own for tag, own in self._known.items() if max(own.major, 1) not in of_others}

    def by_version(self, span: VersionRange) -> TaggedRange:
        end = span.fixed or span.last_affected or span.limit
        started = self._from(span.introduced) if span.introduced else set(self._versions)
        ended = self._from(end, inclusive=not span.last_affected) if end else set()
        if started is None or ended is None:
            possible = (set(self._versions) if started is None else started) - (ended or set())
            fault = _NO_TAG.format(span.introduced if started is None else end)
            return TaggedRange(undecided=tuple(tag for tag in self._versions if tag in possible), fault=fault)
        first, last = parse_version(span.introduced), parse_version(end)
        if first and last and not commit_in(end) and (first > last or (first == last and not span.last_affected)):
            possible = started if first > last else set()
            fault = f"range from {span.introduced} to {end} is empty"
            return TaggedRange(undecided=tuple(tag for tag in self._versions if tag in possible), fault=fault)
        found = self._range(started, ended - self._only_seem_later(end), parse_version(span.fixed))
        previews = tuple(tag for tag in found.earlier if first and _same_numbers(self._versions[tag], first))
        previews += self._only_seem_earlier(found.earlier, span.introduced)
        if not self._is_release(end or span.introduced):
            # The clone may be older than the fix. A version far beyond its tags is of another numbering.
            is_near = last is None or any(own.major + 1 >= last.major for own in self._known.values())
            earlier = found.earlier if is_near and self._is_release(span.introduced) else ()
            fault = _NO_TAG.format(end or span.introduced)
            return TaggedRange(found.affected if is_near else (), earlier, undecided=previews, fault=fault)
        if span.limit:
            return TaggedRange(found.affected, found.earlier, undecided=previews + found.later)
        return replace(found, end=end, fix_is_stated=bool(span.fixed), undecided=previews)

    def by_commit(self, span: CommitRange) -> Iterator[TaggedRange]:
        events = {"introduced": span.introduced, "fixed": span.fixed, "last_affected": span.last_affected}
        named = [(kind, commit) for kind, commits in events.items() for commit in commits]
        holders = {commit: self._releases.holding(commit) for commit in (*span.limit, *(c for _, c in named))}
        if unknown := [commit for commit, tags in holders.items() if tags is None]:
            yield TaggedRange(fault=f"commit {unknown[0][:12]} is not in the clone")
        elif len(span.fixed + span.last_affected) > 1 and all(self._version_at(commit) for _, commit in named):
            # It was made from versions. Ancestry would not show that a later line of releases has the fix.
            versions = [(kind, self._version_at(commit)) for kind, commit in named]
            yield from map(self.by_version, ranges_of(versions))
        elif named:
            started = {tag for commit in span.introduced for tag in holders[commit] or ()}
            ended = {tag for commit in span.fixed + span.last_affected for tag in holders[commit] or ()}
            ended -= {tag.name for tag in self._releases.tags if tag.commit.startswith(span.last_affected)}
            found = self._range(started if span.introduced else set(self._versions), ended, None)
            beyond = {tag for commit in span.limit for tag in holders[commit] or ()}
            # What came out on another line after the last affected commit, the range says nothing of.
            times = [tag.time for tag in self._releases.tags if tag.commit.startswith(span.last_affected)]
            beyond.update(tag.name for tag in self._releases.tags if times and tag.time > max(times))
            affected = tuple(tag for tag in found.affected if tag not in beyond)
            # A line that forked before the flaw came in may have been given it since.
            earlier = found.earlier[: list(self._versions).index(affected[0])] if affected else found.earlier
            yield replace(found, affected=affected, earlier=earlier, fix_is_stated=bool(span.fixed))

    def listed(self, names: Sequence[str]) -> TaggedRange:
        versions = {parse_version(name) or version_of_tag(name) for name in names}
        affected = tuple(tag for tag, version in self._versions.items() if version in versions)
        return TaggedRange(affected, fault=_NO_TAG.format(names[0]) if names and not affected else "")

    def _only_seem_later(self, end: str) -> set[str]:
        """Tags that are older than a range's end, and whose names do not prove that they are higher.

        `2.0.0-1` and `1.0b` precede their release in one project and follow it in another. A tag with another prefix
        may have another package's numbers.
        """
        if not (bound := self._tag_of(end)):
            return set()
        older = (tag for tag in self._versions if self._time(tag) < self._time(bound))
        return {
            tag
            for tag in older
            if _same_numbers(self._versions[tag], self._versions[bound]) or prefix_of_tag(tag) != prefix_of_tag(bound)
        }

    def _only_seem_earlier(self, earlier: Sequence[str], start: str) -> tuple[str, ...]:
        if not (bound := self._tag_of(start)):
            return ()
        newer = (tag for tag in earlier if self._time(tag) >= self._time(bound))
        return tuple(tag for tag in newer if prefix_of_tag(tag) != prefix_of_tag(bound))

    def _tag_of(self, name: str) -> str:
        """Of several with that version, the one that spells it alike."""
        wanted = parse_version(name)
        tags = (tag for tag, version in self._versions.items() if version == wanted)
        return min(tags, key=lambda tag: not tag.endswith(name), default="")

    def _time(self, tag: str) -> int:
        return self._releases.by_name[tag].time

    def _range(self, started: set[str], ended: set[str], fixed: "Version | None") -> TaggedRange:
        affected = tuple(tag for tag in self._versions if tag in started and tag not in ended)
        earlier = tuple(tag for tag in self._versions if tag not in started and tag not in ended)
        later = tuple(tag for tag in self._versions if tag in ended)
        exact = [tag for tag in later if self._versions[tag] == fixed]
        return TaggedRange(affected, earlier, later, (exact or final_releases(later) or [""])[0])

    def _from(self, bound: str, *, inclusive: bool = True) -> set[str] | None:
        if (lowest := parse_version(bound)) is None:
            return None
        if holding := self._releases.holding(commit_in(bound)):  # one on a side branch is in no release
            return set(holding)
        return {tag for tag, own in self._versions.items() if own > lowest or (inclusive and own == lowest)}

    def _is_release(self, name: str) -> bool:
        if not name or self._releases.holding(commit_in(name)) is not None:
            return True
        wanted = parse_version(name)
        return wanted in self._known.values() or wanted in map(parse_version, self._releases.untagged)

    def _version_at(self, commit: str) -> str:
        tags = (tag.name for tag in self._releases.tags if tag.commit.startswith(commit))
        return next((str(self._versions[tag]) for tag in tags if tag in self._versions), "")


def _tags_of(package: str, tags: Sequence[str]) -> Sequence[str]:
    """In a repository of many packages, tags such as `name@1.2`, `name/v1.2` and `name-1.2` are of one."""
    owners = {tag: found[1].lower() if (found := _OF_ONE_PACKAGE.fullmatch(tag)) else "" for tag in tags}
    name = "/" + re.sub(r"/v\d+$", "", package.lower())
    own = [tag for tag, owner in owners.items() if owner and name.endswith(f"/{owner}")]
    plain = [tag for tag, owner in owners.items() if not owner]
    prefix = re.sub(r"[\W_]", "", re.split("[/:]", name)[-1])
    if prefix and prefix in map(prefix_of_tag, plain):  # tags with no prefix may be its earlier or later style
        plain = [tag for tag in plain if prefix_of_tag(tag) in (prefix, "")]
    is_only_package = len(set(owners.values()) - {""}) == 1 and "@" in "".join(own)
    return tags if is_only_package else own or plain or tags


def _go_major(package: Affected) -> int:
    """0 for what is no Go module."""
    found = re.search(r"[/.]v(\d{1,4})$", package.name)
    return 0 if package.ecosystem != "Go" else max(int(found[1]), 1) if found else 1


def _same_numbers(one: "Version", other: "Version") -> bool:
    return one.major == other.major and parse_version(one.base_version) == parse_version(other.base_version)
