"""A whole run: the locator, then the repairer, each first on bug fixes and then on the pairs."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from pathlib import Path

import msgspec
import torch
import transformers
from accelerate.utils import gather_object  # type: ignore[import-untyped]

from upfix.errors import InputError
from upfix.learn.vqr.card import CARD, CHECKPOINTS, KNOWN, LOCATOR, REPAIRER, Card, Stage, read_card, write_card
from upfix.learn.vqr.corpus import Corpus, Course
from upfix.learn.vqr.fitting import Trainer
from upfix.learn.vqr.learners import Learner, LocatorLearner, Sample
from upfix.learn.vqr.settings import Settings
from upfix.learn.vqr.tiny.learners import LineLocatorLearner, PointerRepairerLearner
from upfix.learn.vqr.tiny.lexicon import Lexicon, has_lexicon
from upfix.learn.vqr.transformer.learners import T5RepairerLearner, TokenLocatorLearner
from upfix.learn.vqr.transformer.lessons import Lesson
from upfix.model import Progress

_PLAN = "plan.json"


@contextmanager
def _training_mode() -> Iterator[None]:
    transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    torch.set_flush_denormal(True)  # sharp attention makes many, and a CPU is slow on them
    threads = torch.get_num_threads()
    try:
        yield
    finally:
        torch.set_num_threads(threads)
        torch.set_flush_denormal(False)


@_training_mode()
def train(
    corpus: Corpus,
    settings: Settings,
    out: Path,
    *,
    locator_from: Path | None,
    resume: bool,
    progress: Progress,
    log: Callable[[str], None],
) -> Card | None:
    """Train a model into `out`. Of several processes, the first writes it and returns its card."""
    settings, stages = _borrow_locator(locator_from, settings, corpus) if locator_from else (settings, [])
    trainer = Trainer(settings, out / CHECKPOINTS, progress, log)
    accelerator = trainer.accelerator
    torch.set_num_threads(settings.threads or torch.get_num_threads())
    plan = msgspec.json.encode([settings, corpus.data, accelerator.num_processes, stages])
    _check_folder(out, plan, resume=resume)
    if shared := corpus.ids_on_both_sides:
        trainer.log(f"{shared:,} ids of the validation pairs are trained on too, so their loss will flatter the model")

    locator, repairer = _learners(settings, corpus, locator_from)
    courses = [(course, _samples(repairer, course)) for course in corpus.courses]
    accelerator.wait_for_everyone()
    if accelerator.is_main_process:
        (out / CHECKPOINTS).mkdir(parents=True, exist_ok=True)
        (out / CHECKPOINTS / _PLAN).write_bytes(plan)

    for course in [] if locator_from else corpus.courses:
        samples, validation = _samples(locator, course)
        epochs = _epochs(settings, course, "locator_epochs", samples)
        rate = settings.locator_learning_rate
        stages.append(trainer.fit(course.stage(LOCATOR), locator, samples, validation, epochs, rate))
    for course, (samples, validation) in courses:
        if settings.mask not in ("none", "perfect"):
            _locate(trainer, locator, [sample for sample in (*samples, *validation) if isinstance(sample, Lesson)])
        epochs = _epochs(settings, course, "epochs", samples)
        stages.append(
            trainer.fit(course.stage(REPAIRER), repairer, samples, validation, epochs, settings.learning_rate)
        )

    accelerator.wait_for_everyone()
    if not accelerator.is_main_process:
        return None
    progress("Saving the model", 0, 0)
    locator.save(out / LOCATOR)
    repairer.save(out / REPAIRER)
    (out / KNOWN).write_bytes(msgspec.json.Encoder().encode_lines([example.pair for example in corpus.examples]))
    versions = {package: version(package) for package in ("upfix", "torch", "transformers", "onnxruntime")}
    card = Card(settings, corpus.data, stages, trainer.hardware, versions)
    write_card(out, card)
    _remove_checkpoints(out / CHECKPOINTS, stages)
    return card


def _remove_checkpoints(folder: Path, stages: list[Stage]) -> None:
    """Whatever else has been put beside them stays."""
    for name in (_PLAN, *(f"{stage.name}{suffix}" for stage in stages for suffix in (".safetensors", ".draft"))):
        (folder / name).unlink(missing_ok=True)
    if not any(folder.iterdir()):
        folder.rmdir()


def _check_folder(out: Path, plan: bytes, *, resume: bool) -> None:
    begun = out / CHECKPOINTS / _PLAN
    if (out / CARD).exists():
        raise InputError(f"{out} already holds a model: give another --out")
    if not begun.exists():
        if out.exists() and any(path.name != CHECKPOINTS or any(path.iterdir()) for path in out.iterdir()):
            raise InputError(f"{out} is not empty: give another --out")
    elif begun.read_bytes() != plan:
        raise InputError(f"{out} holds an unfinished run with other pairs, options or number of processes")
    elif not resume:
        raise InputError(f"{out} holds an unfinished run: add --resume to go on with it")


def _borrow_locator(folder: Path, settings: Settings, corpus: Corpus) -> tuple[Settings, list[Stage]]:
    card = read_card(folder)
    if not {data.sha256 for data in card.data} <= {data.sha256 for data in corpus.data}:
        raise InputError(f"the locator of {folder} has seen pairs that this run is not given")
    settings = replace(settings, **{key: value for key, value in vars(card.settings).items() if "locator" in key})
    return settings, [stage for stage in card.stages if stage.name.startswith(LOCATOR)]


def _learners(settings: Settings, corpus: Corpus, locator_from: Path | None) -> tuple[LocatorLearner, Learner]:
    examples = [example for course in corpus.courses for example in course.training]
    lexicon = cache(lambda: Lexicon.of(examples))
    torch.manual_seed(settings.seed)
    locator: LocatorLearner
    if locator_from and has_lexicon(locator_from / LOCATOR):
        locator = LineLocatorLearner.saved(locator_from / LOCATOR)
    elif locator_from:
        locator = TokenLocatorLearner.saved(settings, locator_from / LOCATOR)
    else:
        locator = TokenLocatorLearner.new(settings, examples) if settings.locator else LineLocatorLearner(lexicon())
    torch.manual_seed(settings.seed)
    if settings.repairer:
        return locator, T5RepairerLearner(settings, examples)
    return locator, PointerRepairerLearner(lexicon(), settings)


def _samples(learner: Learner, course: Course) -> tuple[Sequence[Sample], Sequence[Sample]]:
    parts = learner.samples(course.training, training=True), learner.samples(course.validation, training=False)
    if not all(parts):
        raise InputError("too few fixes are small enough to train and validate on: raise --window or --max-target")
    return parts


def _epochs(settings: Settings, course: Course, name: str, samples: Sequence[Sample]) -> int:
    name = "pretrain_epochs" if course.pretraining else name
    wanted: int = getattr(settings, name)
    if not settings.epoch_samples or name in settings.uncut:
        return wanted
    return max(1, min(wanted, round(wanted * settings.epoch_samples / len(samples))))


@torch.no_grad()
def _locate(trainer: Trainer, locator: LocatorLearner, lessons: Sequence[Lesson]) -> None:
    """Put the locator's scores in place of the true ones, for a T5 to learn from."""
    accelerator = trainer.accelerator
    locator.network.to(accelerator.device).eval()
    found = []
    for index in range(accelerator.process_index, len(lessons), accelerator.num_processes):
        trainer.progress("Locating", index, len(lessons))
        found.append((index, locator.scores(lessons[index].example.before, lessons[index].reach, accelerator.device)))
    for index, scores in gather_object(found):
        lessons[index].vulnerable = scores
