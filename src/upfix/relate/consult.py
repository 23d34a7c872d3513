"""The paper's pipeline with a language model. Git's findings are its first phase, and what git proves stands."""

from dataclasses import dataclass, replace

from upfix.llm import Client
from upfix.model import Fix, Patch, Relation, RelationType, Role
from upfix.relate import prompts
from upfix.relate.prompts import Analysis, Prediction, Read
from upfix.relate.relations import DEPENDENT, faults, members, pairs
from upfix.relate.wording import cues, names

_BUDGET = 18_000
"""Characters of patches in one question."""
_MOST_PATCHES = 12


@dataclass(frozen=True, slots=True)
class Variant:
    """The parts of the pipeline that are in use. The paper's ablations each leave some out."""

    examples: bool = True
    analysis_and_validation: bool = True
    guidance: bool = True
    """The hierarchy of types, and git's findings."""


VARIANTS = {
    "llm": Variant(),
    "no-examples": Variant(examples=False),
    "phase-3-only": Variant(analysis_and_validation=False),
    "bare": Variant(examples=False, analysis_and_validation=False, guidance=False),
}


def consult(client: Client, fix: Fix, read: Read, variant: Variant = VARIANTS["llm"]) -> Fix:
    """`fix`, of one upstream, with the model's relations in place of those that git only suggests.

    The model can bring an optional patch into the plan. It cannot take one out, since its reply is untrusted.
    """
    proven = [relation for relation in fix.relations if variant.guidance and _is_proven(fix, relation)]
    copies = {commit for r in proven if r.type is RelationType.MIRROR for commit in r.objects}
    copies |= {r.subject or "" for r in proven if r.type is RelationType.MERGE}
    asked = [patch for patch in fix.patches if patch.commit not in copies or patch.role is Role.REQUIRED]
    settled = {pair for relation in proven for pair in pairs(relation)}
    if len(asked) > _MOST_PATCHES or all({a.commit, b.commit} in settled for a in asked for b in asked if a != b):
        return fix
    found = _Consultation(client, fix, asked, proven, read, variant).relations()
    needed = {c for r in found if r.type in DEPENDENT and r.type is not RelationType.BETTER_SOLUTION for c in r.objects}
    patches = (
        replace(patch, role=Role.REQUIRED, reason="the model finds that the fix needs it")
        if patch.commit in needed and patch.role is Role.OPTIONAL
        else patch
        for patch in fix.patches
    )
    return replace(fix, patches=tuple(patches), relations=(*proven, *found))


def _is_proven(fix: Fix, relation: Relation) -> bool:
    """Merges and mirrors, reverts, and a message that names the commit at fault."""
    if relation.type is RelationType.FIXING_OF_FIXING and relation.subject:
        later = next(patch for patch in fix.patches if patch.commit == relation.objects[0])
        return later.role is Role.REVERTED or names(cues(later.message).blamed, relation.subject)
    return relation.type in (RelationType.MERGE, RelationType.MIRROR)


class _Consultation:
    def __init__(
        self, client: Client, fix: Fix, asked: list[Patch], proven: list[Relation], read: Read, variant: Variant
    ) -> None:
        self._client, self._fix, self._read, self._variant = client, fix, read, variant
        self._patches = {f"P{number}": patch for number, patch in enumerate(asked, 1)}
        self._labels = {patch.commit: label for label, patch in self._patches.items()}
        self._proven = [self._labelled(relation) for relation in proven]
        self._analyses: dict[str, Analysis] = {}

    def relations(self) -> list[Relation]:
        variant, advisory = self._variant, prompts.describe_advisory(self._fix.advisory)
        for label, patch in self._patches.items() if variant.analysis_and_validation else ():
            question = f"{advisory}\n\n{prompts.describe_patch(label, patch, self._read, _BUDGET // 2)}"
            self._analyses[label] = self._client.ask(prompts.ANALYSE, question, Analysis, max_tokens=400)
        instructions = [prompts.TYPES, prompts.HIERARCHY * variant.guidance, prompts.EXAMPLES * variant.examples]
        question = "\n\n".join([advisory, *map(self._describe, self._patches), self._findings() * variant.guidance])
        reply = self._client.ask(
            "\n\n".join(filter(None, instructions)),
            question.strip(),
            prompts.prediction_of(list(self._patches)),
            check=self._faults if variant.analysis_and_validation else lambda reply: (),
            max_tokens=200 + 250 * len(self._patches),
        )
        return [self._unlabelled(relation) for relation in self._new_in(reply) if not self._impossible(relation)]

    def _describe(self, label: str) -> str:
        text = prompts.describe_patch(label, self._patches[label], self._read, _BUDGET // len(self._patches))
        if analysis := self._analyses.get(label):
            text += f"\nAnalysis: {analysis.change} {analysis.signals}"
            text += "" if analysis.contributes else " It does not contribute."
        return text

    def _findings(self) -> str:
        hints = [r for r in map(self._labelled, self._fix.relations) if r.subject and r not in self._proven]
        lines = ["## From git", "The patches are in the order in which upstream applied them."]
        for kind, relations in (("Proven, and not to be repeated or contradicted", self._proven), ("Possible", hints)):
            lines += [f"{kind}: {r.type} of {r.subject} and {', '.join(r.objects)}: {r.evidence}." for r in relations]
        return "\n".join(lines)

    def _new_in(self, reply: Prediction) -> list[Relation]:
        given = (
            Relation(RelationType(r.type), r.subject, tuple(sorted(set(r.objects) - {r.subject})), r.evidence, "llm")
            for r in reply.relations
        )
        seen = {(relation.type, pair) for relation in self._proven for pair in pairs(relation)}
        single = [
            replace(relation, objects=objects)
            for relation in given
            for objects in ([relation.objects] if relation.subject else [(label,) for label in relation.objects])
        ]
        new = {(r.type, members(r)): r for r in single if not r.subject or {(r.type, p) for p in pairs(r)} - seen}
        return list(new.values())

    def _faults(self, reply: Prediction) -> list[str]:
        new = self._new_in(reply)
        contributing = [label for label, analysis in self._analyses.items() if analysis.contributes]
        return list(filter(None, map(self._impossible, new))) or faults([*self._proven, *new], contributing)

    def _impossible(self, relation: Relation) -> str:
        """Why a relation cannot hold, whatever the model thinks."""
        if found := faults([*self._proven, relation], ()):
            return found[0]
        order = list(self._patches)
        if self._variant.guidance and relation.type in DEPENDENT and relation.subject:
            earlier = [label for label in relation.objects if order.index(label) < order.index(relation.subject)]
            return (
                f"{earlier[0]} came before {relation.subject}, and the subject is the earlier patch" if earlier else ""
            )
        return ""

    def _labelled(self, relation: Relation) -> Relation:
        subject, *objects = (
            commit and self._labels.get(commit, commit[:12]) for commit in (relation.subject, *relation.objects)
        )
        return replace(relation, subject=subject, objects=tuple(filter(None, objects)))

    def _unlabelled(self, relation: Relation) -> Relation:
        subject = self._patches[relation.subject].commit if relation.subject else None
        return replace(
            relation, subject=subject, objects=tuple(self._patches[label].commit for label in relation.objects)
        )
