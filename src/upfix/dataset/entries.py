"""A fix as it is exported, and the fields that its rows share."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from upfix.dataset.records import ChangedFile
from upfix.dataset.rows import Package, Range
from upfix.dataset.selection import commit_time, date_of
from upfix.git.urls import public_name
from upfix.model import Affected, Fix, Patch
from upfix.store.explanations import Explanation

_BUG_REPORT = re.compile(
    r"/issues/\d|show_bug\.cgi|/bugs?/\d|/browse/\w+-\d|//(bugs|issues)\.|hackerone\.com/reports|huntr\."
)


@dataclass(frozen=True)
class Entry:
    fix: Fix
    patches: list[Patch]
    side: str | None
    explanation: Explanation | None
    """The stored one."""
    licenses: Callable[[str, str], list[str]]
    """Of an upstream, at a commit."""

    def shared(self, patch: Patch, language: str) -> dict[str, Any]:
        return self._by_commit[patch.upstream, patch.commit] | {"language": language}

    def placed(self, patch: Patch, file: ChangedFile) -> dict[str, Any]:
        return self.shared(patch, file.language.name) | {"path": as_text(file.change.path)}

    def described(self, patch: Patch, language: str) -> dict[str, Any]:
        return self.shared(patch, language) | self._of_advisory | {"release": as_text(patch.release)}

    @cached_property
    def _by_commit(self) -> dict[tuple[str, str], dict[str, Any]]:
        advisory, day = self.fix.advisory, date_of(self.fix)
        return {
            (patch.upstream, patch.commit): {
                "cve_id": advisory.id,
                "project": as_text(public_name(patch.upstream)),
                "commit": patch.commit,
                "role": patch.role.value,
                "certainty": patch.certainty,
                "cvss": advisory.cvss,
                "cwes": list(advisory.cwes),
                "date": day,
                "split": self.side,
                "parent": "".join(patch.parents[:1]),
                "authored": patch.authored if patch.committed else "",
                "committed": commit_time(patch),
                "published": advisory.published,
                "cvss_vector": as_text(advisory.cvss_vector),
                "licenses": self.licenses(patch.upstream, patch.commit),
            }
            for patch in self.patches
        }

    @cached_property
    def _of_advisory(self) -> dict[str, Any]:
        advisory = self.fix.advisory
        # A link that upfix made for a local clone holds that clone's path.
        links = [link for link in advisory.links if link.url.startswith(("https://", "http://"))]
        return {
            "description": as_text(advisory.description),
            "links": list(dict.fromkeys(as_text(link.url) for link in links)),
            "bug_reports": list(dict.fromkeys(as_text(link.url) for link in links if _BUG_REPORT.search(link.url))),
            "affected": [_package(affected) for affected in advisory.affected if affected.ranges or affected.versions],
        }


def as_text(value: str | bytes) -> str:
    """Valid Unicode, which JSON and Parquet need."""
    return value.decode(errors="replace") if isinstance(value, bytes) else value.encode(errors="replace").decode()


def _package(affected: Affected) -> Package:
    """Single versions are listed only where there is no range, since they may run to thousands."""
    ranges = [Range(*map(as_text, (r.introduced, r.fixed, r.last_affected))) for r in affected.ranges]
    versions = [] if ranges else [as_text(version) for version in affected.versions]
    return Package(as_text(affected.ecosystem), as_text(affected.name), ranges, versions)
