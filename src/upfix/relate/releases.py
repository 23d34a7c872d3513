"""Where an advisory names a release but no commit: that release's commits, ranked by the advisory's words."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from urllib.parse import unquote

from upfix.git.releases import fixed_in, makes_release, new_in, tag_of
from upfix.model import Fix, Suggestion
from upfix.relate import wording
from upfix.relate.index import Index
from upfix.relate.wording import said, terms

_MOST_READ = 40
_MOST_RELEASES = 4
_BOILERPLATE = re.compile(r"https?://\S+|\b(cve|fix\w*|issues?)\b", re.IGNORECASE)


def rank_release_commits(index: Index, fix: Fix, upstream: str) -> list[Suggestion]:
    """Best first. Each is only a guess, for the user to confirm."""
    news = ((commit, tag) for tag in _named_tags(index, fix, upstream) for commit in new_in(index.repository, tag))
    released_in = {commit: tag for commit, tag in news if len(index.commit(commit).parents) == 1}
    index.files(released_in)
    texts = {
        c: f"{index.commit(c).message} {' '.join(index.diff(c).files)}" for c in released_in if index.diff(c).files
    }
    wanted = set(terms(_BOILERPLATE.sub(" ", fix.advisory.description)))
    scores = _relevance(wanted, texts)
    for commit in scores:
        message = index.commit(commit).message
        speaks = 3 * bool(said(wording.SECURITY, message)) + bool(said(wording.CORRECTS, message))
        scores[commit] += (
            speaks - 3 * makes_release(index.commit(commit).subject) - math.log(len(index.diff(commit).files))
        )
    best = sorted(scores, key=lambda commit: -scores[commit])[:_MOST_READ]
    index.prefetch(best)
    code = {commit: _changed_text(index, commit) for commit in best}
    for commit, score in _relevance(wanted, code).items():
        scores[commit] += score / 2
    suggestions: dict[str, Suggestion] = {}
    for commit in sorted(best, key=lambda commit: -scores[commit]):
        shared = [word for word in dict.fromkeys(re.findall(r"\w+", texts[commit])) if wanted.intersection(terms(word))]
        reason = f"new in {released_in[commit]}"
        if shared:
            reason += f"; like the advisory, it says {', '.join(shared[:5])}"
        subject = index.commit(commit).subject
        suggestions.setdefault(subject + index.commit(commit).author, Suggestion(commit, reason, upstream, subject))
    return list(suggestions.values())


def _named_tags(index: Index, fix: Fix, upstream: str) -> list[str]:
    """The releases that the advisory says have the fix, by the first of its fields that names any."""
    graph = index.graph
    linked = [(link.ref or unquote(link.url)).rpartition("..")[2].split("/tag/")[-1] for link in fix.advisory.links]
    sources = (
        [*fix.advisory.fixed_versions, *(ref for ref in linked if ref in graph.tags)],
        [release for gap in fix.gaps if gap.upstream == upstream for release in gap.releases[:1]],
        fixed_in(fix.advisory.description),
    )
    for versions in sources:
        tags = dict.fromkeys(version if version in graph.tags else tag_of(graph, version) for version in versions)
        if found := list(filter(None, tags)):
            return found[:_MOST_RELEASES]
    return []


def _changed_text(index: Index, commit: str) -> str:
    files = list(index.diff(commit).files.values())[:_MOST_READ]
    return b" ".join(line.text for file in files for hunk in file.hunks for line in hunk).decode(errors="replace")


def _relevance(wanted: Iterable[str], texts: dict[str, str]) -> dict[str, float]:
    """BM25, with each word counted once a text."""
    words = {key: set(terms(text)) for key, text in texts.items()}
    holders = Counter(word for own in words.values() for word in own.intersection(wanted))
    average = sum(map(len, words.values())) / max(len(words), 1) or 1
    return {
        key: sum(
            math.log(1 + (len(words) - holders[w] + 0.5) / (holders[w] + 0.5)) for w in sorted(own & holders.keys())
        )
        * 2.2
        / (1.3 + 0.9 * len(own) / average)
        for key, own in words.items()
    }
