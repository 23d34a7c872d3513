"""Training and measuring the models of natural code that can guide a repair."""

import random
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

from upfix.code.languages import Language, language_named, language_of
from upfix.code.tokens import Tokens
from upfix.errors import InputError, MissingExtraError
from upfix.model import Progress, no_progress
from upfix.repair.editable import read_sources
from upfix.repair.random_walk import random_walk
from upfix.store.database import default_home

if TYPE_CHECKING:
    from upfix.learn.naturalness.measures import Setting
    from upfix.learn.naturalness.model import Naturalness

_FEWEST_TOKENS = 50
_MUTATIONS = 5
_MOST_GROUPS, _PROGRAMS_A_GROUP = 8, 12
_PLOT_FORMATS = (".png", ".svg", ".pdf")


@dataclass(frozen=True, slots=True)
class Trained:
    folder: str
    language: str
    programs: int
    tokens: int


@dataclass(frozen=True, slots=True)
class Measured:
    programs: int
    left_out: int
    """Programs that the model was trained on."""
    table: "list[Setting]"
    similarity: dict[str, list[float]]
    """For each top folder of the corpus, the mean similarity to the original after 1, 2, … mutations."""


def default_folder(home: Path | None = None) -> Path:
    return (home or default_home()) / "naturalness"


def train_naturalness(
    corpus: Path,
    out: Path | None = None,
    *,
    epochs: int = 5,
    seed: int = 0,
    home: Path | None = None,
    progress: Progress = no_progress,
) -> Trained:
    """Train the LSTM and Doc2vec on a folder of correct code, in its commonest language. Equal programs count once."""
    sources = _read_corpus(corpus)
    language = Counter(map(language_of, sources)).most_common(1)[0][0]
    programs = list(dict.fromkeys(map(tuple, _tokenized(sources, language).values())))
    if sum(map(len, programs)) < _FEWEST_TOKENS:
        raise InputError(f"{corpus} holds too little code to train on")
    model_class, folder = _model_class(), out or default_folder(home)
    folder.mkdir(parents=True, exist_ok=True)
    model_class.train(programs, language, epochs, seed, progress).save(folder)
    return Trained(str(folder), language.name, len(programs), sum(map(len, programs)))


def load_naturalness(folder: Path | None = None, *, home: Path | None = None) -> "Naturalness":
    """A trained model, by default the one in the store's folder."""
    return _model_class().load(folder or default_folder(home))


def evaluate_naturalness(
    corpus: Path,
    model: Path | None = None,
    *,
    plot: Path | None = None,
    seed: int = 0,
    home: Path | None = None,
    progress: Progress = no_progress,
) -> Measured:
    """The paper's table and similarities, on the programs of `corpus` that the model was not trained on."""
    if plot and plot.suffix.lower() not in _PLOT_FORMATS:
        raise InputError(f"--plot takes a file that ends in {', '.join(_PLOT_FORMATS)}")
    sources, loaded = _read_corpus(corpus), load_naturalness(model, home=home)
    from upfix.learn.naturalness import measures
    from upfix.learn.naturalness.model import digest

    known = _tokenized(sources, language_named(loaded.card.language))
    trained_on = set(loaded.card.trained_on)
    unseen = {path: tokens for path, tokens in known.items() if digest(tokens) not in trained_on}
    if not unseen:
        raise InputError(f"{corpus} holds no {loaded.card.language} program that the model was not trained on")
    progress("predicting tokens", 0, 0)
    table = measures.table(loaded, list(unseen.values()), seed)
    similarity = _similarities(loaded, {path: sources[path] for path in unseen}, random.Random(seed), progress)
    if plot:
        measures.plot(similarity, plot)
    return Measured(len(unseen), len(known) - len(unseen), table, similarity)


def _similarities(
    model: "Naturalness", sources: dict[str, bytes], chance: random.Random, progress: Progress
) -> dict[str, list[float]]:
    groups = defaultdict(list)
    for path in sources:
        groups[path.partition("/")[0] if "/" in path else "programs"].append(path)
    found = {}
    for done, (name, paths) in enumerate(list(groups.items())[:_MOST_GROUPS]):
        progress("mutating programs", done, min(len(groups), _MOST_GROUPS))
        rows = [
            [
                model.similarity(sources[path], variant, language_of(path))
                for variant in random_walk(path, sources[path], _MUTATIONS, chance)
            ]
            for path in chance.sample(paths, min(len(paths), _PROGRAMS_A_GROUP))
        ]
        found[name] = list(map(fmean, zip(*rows, strict=True)))
    return found


def _read_corpus(corpus: Path) -> dict[str, bytes]:
    if not corpus.is_dir():
        raise InputError(f"{corpus} is not a folder")
    if not (sources := read_sources(corpus)):
        raise InputError(f"{corpus} holds no C, C++ or Python files")
    return sources


def _tokenized(sources: dict[str, bytes], like: Language) -> dict[str, list[bytes]]:
    """Those in a language, where C and C++ count as one."""
    paths = (path for path in sources if language_of(path).indented == like.indented)
    return {path: tokens for path in paths if (tokens := Tokens(sources[path], language_of(path)).texts)}


def _model_class() -> "type[Naturalness]":
    try:
        from upfix.learn.naturalness.model import Naturalness
    except ImportError as error:
        raise MissingExtraError("learn") from error
    return Naturalness
