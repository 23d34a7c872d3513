"""The outcomes of a run: their file, their totals, and what changed since another run."""

import tomllib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import msgspec

_RIGHT_BY_GROUP = {
    "vulnerable": {"flagged"},
    "fixed": {"cleared"},
    "earlier": {"cleared"},
    "later": {"cleared"},
    "older": {"same", "adapted"},
    "clean": {"same"},
    "conflict": {"same"},
}
_UNDECIDED = {"unknown", "refused"}


class Result(msgspec.Struct, frozen=True):
    measure: str
    group: str
    case: str
    release: str
    outcome: str
    reason: str
    part: str = ""
    """`tune`, `held-out`, or the name of another file of cases."""
    exception: str = ""
    """Why this outcome is right all the same, where exceptions.toml says so."""

    @property
    def key(self) -> tuple[str, ...]:
        return self.part, self.measure, self.group, self.case, self.release

    @property
    def merit(self) -> int:
        """1 if right, 0 if upfix left it to the user, and -1 if wrong."""
        if self.exception or self.outcome in _RIGHT_BY_GROUP[self.group]:
            return 1
        return 0 if self.outcome in _UNDECIDED else -1

    def describe(self, outcome: str = "") -> str:
        name = f"{self.case} {self.release}".strip()
        group = self.group if self.group == self.measure else f"{self.measure}.{self.group}"
        return f"{name} {group}: {outcome or self.outcome}{' (explained)' if self.exception else ''}  {self.reason}"


class Explained(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """An entry of exceptions.toml."""

    case: str
    releases: tuple[str, ...]
    outcome: str
    why: str


def read_exceptions(path: Path) -> dict[tuple[str, str, str], str]:
    """The explanations, by case, release and outcome."""
    entries = msgspec.convert(tomllib.loads(path.read_text()).get("exception", []), list[Explained])
    return {(entry.case, release, entry.outcome): entry.why for entry in entries for release in entry.releases}


def read_results(path: Path) -> list[Result]:
    """Of one file, or of all in a folder."""
    files = sorted(path.glob("*.jsonl")) if path.is_dir() else [path]
    decoder = msgspec.json.Decoder(Result)
    return [result for file in files for result in decoder.decode_lines(file.read_bytes())]


def totals(results: Iterable[Result]) -> Iterator[str]:
    counts: defaultdict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
    for result in results:
        counts[result.part, result.measure, result.group]["explained" if result.exception else result.outcome] += 1
    for (part, measure, group), outcomes in sorted(counts.items()):
        total = outcomes.total()
        shares = (f"{outcome} {count} ({count / total:.1%})" for outcome, count in outcomes.most_common())
        yield f"{part:<9} {measure:<9} {group:<10} {total:>4}: {', '.join(shares)}"


def comparison(old: Sequence[Result], new: Sequence[Result], hidden_parts: set[str]) -> Iterator[str]:
    """Each changed outcome, the earlier totals and the balance, over the cases that both runs have."""
    old_by_key = {result.key: result for result in old}
    pairs = [(old_by_key[result.key], result) for result in new if result.key in old_by_key]
    changes: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for before, after in pairs:
        if before.outcome != after.outcome:
            change = "better" if after.merit > before.merit else "worse" if after.merit < before.merit else "changed"
            changes[after.part, after.measure][change] += 1
            if after.part not in hidden_parts:
                yield f"{change:<7} {after.describe(f'{before.outcome} -> {after.outcome}')}"
    yield f"Before, on the {len(pairs)} of {len(new)} outcomes that both runs have:"
    yield from totals(before for before, _ in pairs)
    for (part, measure), count in sorted(changes.items()):
        yield f"{part} {measure}: {count['better']} better, {count['worse']} worse"
