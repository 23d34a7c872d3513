"""One explanation for each fix: read it, have a model write it, or compare prompts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from upfix.api.stored import chosen_fixes, contents_of
from upfix.dataset.describe import Description
from upfix.dataset.prompts import PROMPTS, Material, Prompt
from upfix.dataset.records import Contents
from upfix.errors import InputError
from upfix.llm import BadReplyError, Client, client_from_environment
from upfix.model import Fix, Progress, no_progress
from upfix.store.database import Store, open_store
from upfix.store.explanations import Explanation, get_explanation, put_explanation
from upfix.store.fixes import ids_having

__all__ = ["Explained", "Explanation", "PromptScore", "compare_prompts", "explain", "explanation_of"]

DEFAULT_TOKENS = 256


@dataclass(frozen=True, slots=True)
class Explained:
    written: int
    kept: int
    """Those that a person has written or accepted, or that this model and prompt wrote before."""
    failed: dict[str, str]
    """The reason, by id. Such a fix keeps the explanation that it had."""


@dataclass(frozen=True, slots=True)
class PromptScore:
    """Replies by how far they can be traced: all of their code names are in the patches, some, or none."""

    model: str
    prompt: Prompt
    complete: int
    partial: int
    none: int
    failed: int


def explanation_of(store: Store, fix: Fix, contents: Contents | None = None) -> Explanation:
    """The stored explanation, or else a factual one made by rules. This never calls an endpoint."""
    return get_explanation(store, fix) or Explanation(Description(fix, contents or contents_of(store)).text, "rules")


def explain(
    ids: Sequence[str] = (),
    *,
    prompt: Prompt = "one-shot",
    max_tokens: int = DEFAULT_TOKENS,
    offline: bool = False,
    home: Path | None = None,
    progress: Progress = no_progress,
) -> Explained:
    """Have the endpoint's model explain these fixes, or all. A reply that names code from no patch is not kept."""
    written = kept = 0
    failed = {}
    with open_store(home, write=True) as store:
        client = _client(store, offline)
        author = f"model {client.model} ({prompt})"
        for fix in chosen_fixes(store, ids, progress, "Explaining"):
            old = get_explanation(store, fix)
            if old and (
                old.author == "person" or old.state == "accepted" or (old.author == author and not old.outdated)
            ):
                kept += 1
            elif not fix.patches:
                failed[fix.id] = "it has no patch"
            else:
                try:
                    text = Material(fix, contents_of(store)).explain(client, prompt, max_tokens, checked=True)
                except BadReplyError as error:
                    failed[fix.id] = str(error)
                else:
                    put_explanation(store, fix, Explanation(text, author))
                    written += 1
    return Explained(written, kept, failed)


def compare_prompts(
    ids: Sequence[str] = (),
    *,
    sample: int = 20,
    max_tokens: int = DEFAULT_TOKENS,
    offline: bool = False,
    home: Path | None = None,
    progress: Progress = no_progress,
) -> list[PromptScore]:
    """Grade each prompt's replies on these fixes, or on an even sample of the store. No explanation changes."""
    grades: dict[Prompt, Counter[str]] = {prompt: Counter() for prompt in PROMPTS}
    with open_store(home) as store:
        client = _client(store, offline)
        every = ids_having(store, "state", "patched")
        if not (names := ids or every[:: max(len(every) // sample, 1)][:sample]):
            raise InputError("the store holds no patches: run upfix collect first")
        for fix in chosen_fixes(store, names, progress, "Comparing prompts"):
            material = Material(fix, contents_of(store))
            for prompt, counts in grades.items():
                try:
                    counts[material.trace(material.explain(client, prompt, max_tokens, checked=False)).grade] += 1
                except BadReplyError:
                    counts["failed"] += 1
    return [
        PromptScore(client.model, prompt, counts["complete"], counts["partial"], counts["none"], counts["failed"])
        for prompt, counts in grades.items()
    ]


def _client(store: Store, offline: bool) -> Client:
    if client := client_from_environment(store.home, offline=offline):
        return client
    raise InputError("this needs a model: set UPFIX_LLM_URL and UPFIX_LLM_MODEL (offline, to one on this machine)")
