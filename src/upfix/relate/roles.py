"""From relations to roles and an order, by the paper's advice on adopting each relation."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from upfix.model import Advisory, Patch, RelationType, Role
from upfix.relate import wording
from upfix.relate.dependence import only_tidies
from upfix.relate.index import ABBREVIATION, Index
from upfix.relate.infer import Inference

Verdict = tuple[Role, str]
"""A role, and the reason for it where the patch's own will not do."""


def assign_roles(
    index: Index, advisory: Advisory, patches: Mapping[str, Patch], listed: set[str], found: Inference
) -> list[Patch]:
    """The patches in order, each with its role. A discovered one that turns out to mirror nothing is left out."""
    verdicts: dict[str, Verdict] = {}
    for change, copies in found.copies.items():
        if role := _claim(patches, listed, found, copies):
            stands_in = change not in listed and patches[change].role is Role.ALTERNATIVE
            verdicts[change] = role, "upstream applied the listed change as this commit" * stands_in
            verdicts |= dict.fromkeys(copies[1:], (Role.ALTERNATIVE, f"the same change as {change[:8]}"))
    for whole, parts in found.squashes.items():
        verdicts[whole] = Role.ALTERNATIVE, f"{', '.join(part[:8] for part in parts)} in one commit"
    verdicts |= _merged(found)
    verdicts |= _reverted(index, found)
    verdicts |= _dispensable(index, advisory, found, verdicts)
    ordered = []
    for commit in dict.fromkeys([*_in_order(found), *patches]):
        if commit in verdicts:
            role, reason = verdicts[commit]
            if not index.is_published(commit):
                role, reason = Role.UNMERGED, "it is on no branch or tag of upstream"
            elif patches[commit].role is Role.ANCILLARY:
                role, reason = Role.ANCILLARY, ""
            patch = replace(patches[commit], role=role, reason=reason or patches[commit].reason)
            is_listed_refinement = role is Role.OPTIONAL and commit in listed
            is_incidental = is_listed_refinement or _is_clean_up(advisory, patch)
            ordered.append(replace(patch, incidental=True) if is_incidental else patch)
    return ordered


def _is_clean_up(advisory: Advisory, patch: Patch) -> bool:
    """Such commits come with a fix's pull request, and make it apply. A backport often leaves them out."""
    if patch.role is not Role.REQUIRED or wording.NAMES_A_FLAW.search(patch.message):
        return False
    is_linked = any(len(link.ref) >= ABBREVIATION and patch.commit.startswith(link.ref) for link in advisory.links)
    return not is_linked and wording.CLEANS_UP.search(patch.subject) is not None


def _claim(patches: Mapping[str, Patch], listed: set[str], found: Inference, copies: tuple[str, ...]) -> Role | None:
    """The strongest role that any commit which makes this change came with."""
    members = [member for merge in found.merges if merge.commit in copies for member in merge.members]
    wholes = [whole for whole, parts in found.squashes.items() if copies[0] in parts]
    kin = [patches[commit] for commit in (*copies, *members, *wholes)]
    if any(
        p.role is Role.REQUIRED or (p.commit in listed and p.role not in (Role.OPTIONAL, Role.ANCILLARY)) for p in kin
    ):
        return Role.REQUIRED
    return next((role for role in (Role.OPTIONAL, Role.ANCILLARY) if any(p.role is role for p in kin)), None)


def _merged(found: Inference) -> dict[str, Verdict]:
    """A merge or its members, never both."""
    verdicts: dict[str, Verdict] = {}
    for merge in found.merges:
        if not merge.stands:
            verdicts[merge.commit] = Role.ALTERNATIVE, f"merges {', '.join(member[:8] for member in merge.members)}"
            continue
        for member in merge.members:
            copies = next((copies for copies in found.copies.values() if member in copies), (member,))
            if merge.commit not in copies:
                verdicts |= dict.fromkeys(copies, (Role.ALTERNATIVE, f"part of the merge {merge.commit[:8]}"))
    return verdicts


def _dispensable(
    index: Index, advisory: Advisory, found: Inference, verdicts: Mapping[str, Verdict]
) -> dict[str, Verdict]:
    """Changes to comments alone, and better solutions that say that behaviour stays, if nothing builds on them."""
    required = [change for change in found.order if change in verdicts and verdicts[change][0] is Role.REQUIRED]
    if len(required) < 2:
        return {}
    spared: dict[str, Verdict] = {}
    refined = {r.objects[0]: r.subject for r in found.relations if r.type is RelationType.BETTER_SOLUTION}
    exhausts = wording.said(wording.EXHAUSTION, advisory.description)
    built_on: set[str] = set()
    for change in reversed(required):
        diff, message = index.diff(change), index.commit(change).message
        words = "" if exhausts and wording.said(wording.SPEEDS_UP, message) else only_tidies(message)
        if diff.only_comments:
            spared[change] = Role.ANCILLARY, "it changes only comments and spacing"
        elif (
            words
            and not any(file.swaps_a_comparison for file in diff.files.values())
            and (earlier := refined.get(change)) in required
            and built_on.isdisjoint(diff.files)
        ):
            spared[change] = Role.OPTIONAL, f'refines {str(earlier)[:8]}, and says "{words}"'
        else:
            built_on.update(diff.files)
    return spared if len(spared) < len(required) else {}


def _reverted(index: Index, found: Inference) -> dict[str, Verdict]:
    """A revert on the default branch withdraws the change; one on another branch, only that branch's copy."""
    verdicts: dict[str, Verdict] = {}
    for commit, revert in found.undone.items():
        copies = next((copies for copies in found.copies.values() if commit in copies), ())
        for copy in copies if index.graph.on_default_branch(revert) else ():
            verdicts[copy] = Role.REVERTED, f"reverted by {revert[:8]}"
    for commit, revert in found.undone.items():
        verdicts[commit] = Role.REVERTED, f"reverted by {revert[:8]}"
        verdicts[revert] = Role.REVERTED, f"reverts {commit[:8]}"
    return verdicts


def _in_order(found: Inference) -> Iterator[str]:
    """Each change with its copies, and a merge or a squash after the last of its parts."""
    wholes = {merge.commit: merge.members for merge in found.merges if not merge.stands} | found.squashes
    done: set[str] = set()
    for change in found.order:
        yield from (
            member for merge in found.merges if merge.stands and merge.commit == change for member in merge.members
        )
        yield from found.copies[change]
        done.update(found.copies[change])
        yield from (whole for whole, parts in wholes.items() if done.issuperset(parts))
