"""Compiled classes are judged by the release that their jar declares."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from upfix.advisories.packages import keys_of, own_packages, package_key
from upfix.advisories.versions import parse_version, version_of_tag
from upfix.code.languages import language_of
from upfix.forms.jars import Declaration
from upfix.forms.names import source_stem
from upfix.model import Fix
from upfix.releases import Releases
from upfix.results import Basis, Evidence, Finding, Status
from upfix.scan.built.judge import BuiltJudge, changes_of, required_steps
from upfix.scan.dating import Dating


@dataclass(frozen=True, kw_only=True)
class ClassesJudge(BuiltJudge):
    declaration: Declaration
    classes: frozenset[str]
    """The names of all those in the jar, without their packages, which shading changes."""

    def date(self, releases: Releases) -> Dating:
        return Dating(releases, tags_of(self.declaration, releases))

    def finding(self, fix: Fix, dating: Dating) -> Finding:
        found = self.by_release(fix, dating)
        if not found.status.clean and self._is_in_other_jar(fix, dating):
            reason = f"the classes of {dating.label} that the fix changes are not in this jar"
            found = replace(found, status=Status.ABSENT, reason=reason, lacking=(), basis=Basis.RELEASE)
        note = f"declares release {self.declaration.version}"
        return replace(found, evidence=(Evidence(self.declaration.path, 1, found.status, note),))

    def _is_in_other_jar(self, fix: Fix, dating: Dating) -> bool:
        """A project may publish many. Only Java names each class's file after it."""
        changes = [change for change in changes_of(required_steps(fix, self.upstream)) if change.old_blob]
        if not (changes and fix.has_stated_patch(self.upstream)) or fix.gaps or self._is_named_by(fix):
            return False
        for change in changes:
            if language_of(change.path).name != "Java" or not self.released_blob(change, dating.nearest[-1]):
                return False
            names = (change.path, *(path.decode(errors="replace") for path in self.histories[change.path].paths))
            if not self.classes.isdisjoint(map(source_stem, names)):
                return False
        return True

    def _is_named_by(self, fix: Fix) -> bool:
        """Does the advisory name this very package? Its classes may then have been renamed."""
        named = (package.name for package in fix.advisory.affected if package.ecosystem == "Maven")
        return not _keys(self.declaration).isdisjoint(package_key("Maven", name) for name in named)


def own_declarations(
    declared: Iterable[Declaration], upstream: str, releases: Releases, fixes: Sequence[Fix]
) -> list[Declaration]:
    """Those of upstream's packages. The version of an application that took them in says nothing."""
    keys = keys_of(upstream, releases.packages)
    for fix in fixes:
        keys |= {package_key("Maven", own.name) for own in own_packages(fix.advisory, upstream, releases.packages)}
    return [declaration for declaration in declared if not keys.isdisjoint(_keys(declaration))]


def tags_of(declaration: Declaration, releases: Releases) -> tuple[str, ...]:
    version = parse_version(declaration.version)
    return tuple(tag for tag in releases.by_name if version and version_of_tag(tag) == version)


def _keys(declaration: Declaration) -> set[str]:
    return {package_key(ecosystem, name) for name in declaration.names for ecosystem in ("Maven", "")}
