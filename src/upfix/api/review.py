"""A person's verdict on explanations."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from upfix.api.explain import explanation_of
from upfix.api.stored import chosen_fixes, contents_of
from upfix.dataset.messages import MessageQuality, message_quality
from upfix.dataset.prompts import Material
from upfix.errors import InputError
from upfix.model import Fix, Role
from upfix.store.database import Store, open_store
from upfix.store.explanations import Explanation, ReviewState, get_explanation, put_explanation

_LONGEST_TEXT = 20_000


class StaleReviewError(InputError):
    """The explanation is no longer the one that the reviewer read."""


@dataclass(frozen=True, slots=True)
class ReviewItem:
    fix: Fix
    explanation: Explanation
    untraced: tuple[str, ...]
    """Code names in the explanation that are in no patch."""
    messages: dict[str, MessageQuality]
    """The quality of each commit's own message."""
    diff: str
    """The hunks of its shipped files."""


def version_of(fix: Fix, explanation: Explanation) -> str:
    """It changes with the text, with the verdict, and with the patches that the text is about."""
    commits = sorted(patch.commit for patch in fix.patches if patch.role in (Role.REQUIRED, Role.OPTIONAL))
    return sha256(ascii((explanation, commits)).encode()).hexdigest()[:16]


def review_item(store: Store, fix: Fix) -> ReviewItem:
    """What a reviewer needs to see of one fix."""
    explanation = explanation_of(store, fix)
    material = Material(fix, contents_of(store))
    untraced = () if explanation.author == "rules" else material.trace(explanation.text).untraced
    messages = {patch.commit: message_quality(patch.message) for patch in fix.patches}
    return ReviewItem(fix, explanation, untraced, messages, "\n".join(material.diffs))


def review_queue(
    ids: Sequence[str] = (), *, state: ReviewState = "unreviewed", home: Path | None = None
) -> Iterator[ReviewItem]:
    """These fixes or, with no id, all whose explanation is in `state`."""
    with open_store(home) as store:
        for fix in chosen_fixes(store, ids):
            stored = get_explanation(store, fix)
            if ids or state == (stored.state if stored else "unreviewed"):
                yield review_item(store, fix)


def review(
    ids: Sequence[str],
    state: ReviewState,
    *,
    text: str | None = None,
    version: str | None = None,
    home: Path | None = None,
) -> dict[str, Explanation]:
    """Accept, reject or reopen the explanations of these fixes. A `text` that differs replaces them, as a person's.

    `version` is that of the explanation which the reviewer read. If it has changed since, nothing is saved.
    """
    if not ids:
        raise InputError("name the fixes that the verdict is for")
    if text is not None and not 0 < len(text := text.replace("\r\n", "\n").strip()) <= _LONGEST_TEXT:
        raise InputError(f"an explanation has between 1 and {_LONGEST_TEXT:,} characters")
    reviewed = {}
    with open_store(home, write=True) as store, store.transaction():
        for fix in chosen_fixes(store, ids):
            old = explanation_of(store, fix)
            if version not in (None, version_of(fix, old)):
                raise StaleReviewError(f"the explanation of {fix.id}, or its review, has changed since you read it")
            reviewed[fix.id] = Explanation(
                text or old.text, old.author if text in (None, old.text) else "person", state
            )
            put_explanation(store, fix, reviewed[fix.id])
    return reviewed
