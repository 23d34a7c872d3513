"""The store in figures."""

from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from upfix.api.stored import chosen_fixes, contents_of
from upfix.dataset.analyser import Detection, detect
from upfix.dataset.statistics import CweRow, LanguageRow, Measures, by_cwe, by_language, by_size, measure
from upfix.model import Progress, no_progress
from upfix.store.database import Store, open_store
from upfix.store.explanations import explanation_lengths
from upfix.store.fixes import count_by, count_fixes, count_patches, get_fix
from upfix.store.measures import all_measures, put_measures, unmeasured_ids

_MEASURES = msgspec.msgpack.Decoder(Measures | None)
_BATCH = 200


@dataclass(frozen=True, slots=True)
class Stats:
    advisories: int
    patches: int
    """Distinct commits, in any role."""
    upstreams: int
    states: dict[str, int]
    """This and the next three count advisories."""
    severities: dict[str, int]
    years: dict[str, int]
    relations: dict[str, int]
    languages: list[LanguageRow]
    """This and the next two count the fixes that are not withdrawn and have a required or optional patch."""
    cwes: list[CweRow]
    sizes: dict[str, int]
    """By the number of lines changed."""
    analyser: Detection | None = None


def stats(*, analyser: str | None = None, home: Path | None = None, progress: Progress = no_progress) -> Stats:
    """REEF's tables and, given the command of a SARIF-writing analyser, the share of fixes whose lines it flags."""
    with open_store(home) as store:
        figures = stats_of(store, progress)
        if analyser is None:
            return figures
        fixes = (fix for fix in chosen_fixes(store, (), progress, "Analysing") if not fix.advisory.withdrawn)
        return replace(figures, analyser=detect(fixes, contents_of(store), analyser))


def stats_of(store: Store, progress: Progress = no_progress) -> Stats:
    """Each fix's diffs are counted once and kept, so only the first call after a collection takes time."""
    count_changes(store, progress)
    return counted_stats(store)


def count_changes(store: Store, progress: Progress = no_progress) -> None:
    contents = contents_of(store)
    pending = unmeasured_ids(store)
    for start in range(0, len(pending), _BATCH):
        progress("Counting changes", start, len(pending))
        fixes = filter(None, (get_fix(store, name) for name in pending[start : start + _BATCH]))
        put_measures(store, {fix.id: msgspec.msgpack.encode(measure(fix, contents)) for fix in fixes})


def counted_stats(store: Store) -> Stats:
    """The figures as far as `count_changes` has come. This writes nothing."""
    measures = [found for data in all_measures(store) if (found := _MEASURES.decode(data))]
    return Stats(
        advisories=count_fixes(store),
        patches=count_patches(store),
        upstreams=len(count_by(store, "upstream")),
        states=count_by(store, "state"),
        severities=count_by(store, "severity"),
        years=dict(sorted(count_by(store, "year").items())),
        relations=count_by(store, "relation"),
        languages=by_language(measures, explanation_lengths(store)),
        cwes=by_cwe(measures),
        sizes=by_size(measures),
    )
