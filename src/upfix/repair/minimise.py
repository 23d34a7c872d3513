"""Takes out of a passing variant the edits that it does not need."""

from collections.abc import Callable, Iterator

from upfix.repair.variant import Mutation, Variant, inverse, rebased


def minimised(variant: Variant, passes: Callable[[Variant], bool]) -> Variant:
    """One mistake that was mended at several places stays mended at all of them: the tests may show only one."""
    for index, undo in list(_undoings(variant))[::-1]:
        if (later := rebased(undo, variant.steps[index + 1 :])) and (smaller := variant.mutated(later)).changed:
            variant = smaller if passes(smaller) else variant
    return variant


def _undoings(variant: Variant) -> Iterator[tuple[int, Mutation]]:
    """Each takes back a step, or a part of one, in the file as that step left it."""
    state = Variant(variant.start)
    for index, step in enumerate(variant.steps):
        edits = inverse(state.source(step.path), step.edits)
        groups = [(edit,) for edit in edits] if step.divisible else [edits]
        # Without its last step, the variant is a parent that failed.
        if step.divisible or index < len(variant.steps) - 1:
            yield from ((index, step._replace(cost=-step.cost / len(groups), edits=group)) for group in groups)
        state = state.mutated(step)
