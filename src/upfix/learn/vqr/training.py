"""A whole run: the locator, then the repairer on its masks, each first on bug fixes and then on the pairs."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import msgspec
import torch
import transformers
from accelerate.utils import gather_object  # type: ignore[import-untyped]

from upfix.errors import InputError
from upfix.learn.vqr import pretrained, scratch
from upfix.learn.vqr.card import CARD, CHECKPOINTS, KNOWN, LOCATOR, REPAIRER, Card, Stage, read_card, write_card
from upfix.learn.vqr.corpus import Corpus, Course
from upfix.learn.vqr.export import save_locator, save_repairer
from upfix.learn.vqr.fitting import Trainer
from upfix.learn.vqr.lessons import Lesson, brought_values, locator_lessons, repairer_lessons
from upfix.learn.vqr.locating import word_scores
from upfix.learn.vqr.model import Locator, Repairer
from upfix.learn.vqr.settings import Settings
from upfix.learn.vqr.vocabulary import Spec, Vocabulary, common_pieces
from upfix.learn.vqr.windows import Ids, Reading, Scores
from upfix.model import Progress

_POOLED_CHANNELS = 8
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

    torch.manual_seed(settings.seed)
    locator = _saved_locator(locator_from, settings) if locator_from else _new_locator(settings, corpus)
    torch.manual_seed(settings.seed)
    repairer = _new_repairer(settings, corpus)
    courses = [(course, _repairer_lessons(course, repairer.vocabulary)) for course in corpus.courses]
    accelerator.wait_for_everyone()
    if accelerator.is_main_process:
        (out / CHECKPOINTS).mkdir(parents=True, exist_ok=True)
        (out / CHECKPOINTS / _PLAN).write_bytes(plan)

    for course in [] if locator_from else corpus.courses:
        lessons, validation = (locator_lessons(part, locator.vocabulary) for part in course.parts)
        epochs = _epochs(settings, course, "locator_epochs", lessons)
        stages.append(trainer.fit(course.stage(LOCATOR), locator, lessons, validation, epochs))
    for course, (lessons, validation) in courses:
        if settings.mask not in ("none", "perfect"):
            _locate(trainer, locator, [*lessons, *validation])
        epochs = _epochs(settings, course, "epochs", lessons)
        stages.append(trainer.fit(course.stage(REPAIRER), repairer, lessons, validation, epochs))

    accelerator.wait_for_everyone()
    if not accelerator.is_main_process:
        return None
    progress("Saving the model", 0, 0)
    save_locator(locator, out / LOCATOR)
    save_repairer(repairer, out / REPAIRER)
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


def _vocabulary(name: str, settings: Settings, corpus: Corpus) -> Vocabulary:
    examples = [example for course in corpus.courses for example in course.training]
    spelled = brought_values(examples)
    if name:
        return pretrained.load_vocabulary(name, settings, spelled)
    pieces = common_pieces([example.before for example in examples], (example.written for example in examples))
    return Vocabulary(Spec(pieces, 0, 1, settings.window, settings.max_target, spelled))


def _new_locator(settings: Settings, corpus: Corpus) -> Locator:
    vocabulary = _vocabulary(settings.locator, settings, corpus)
    if settings.locator:
        return Locator(pretrained.load_locator(settings.locator, vocabulary, _POOLED_CHANNELS), vocabulary)
    return Locator(scratch.new_locator(vocabulary, _POOLED_CHANNELS), vocabulary)


def _saved_locator(model: Path, settings: Settings) -> Locator:
    stock = pretrained.load_saved_locator(model / LOCATOR)
    return Locator(stock, Vocabulary.load(model / LOCATOR, pretrained=bool(settings.locator)))


def _new_repairer(settings: Settings, corpus: Corpus) -> Repairer:
    vocabulary = _vocabulary(settings.repairer, settings, corpus)
    if settings.repairer:
        return Repairer(pretrained.load_repairer(settings.repairer, vocabulary), vocabulary, settings)
    return Repairer(scratch.new_repairer(vocabulary), vocabulary, settings)


def _repairer_lessons(course: Course, vocabulary: Vocabulary) -> list[list[Lesson]]:
    parts = [repairer_lessons(part, vocabulary) for part in course.parts]
    if not all(parts):
        raise InputError("too few fixes are small enough to train and validate on: raise --window or --max-target")
    return parts


def _epochs(settings: Settings, course: Course, name: str, lessons: Sequence[Lesson]) -> int:
    name = "pretrain_epochs" if course.pretraining else name
    wanted: int = getattr(settings, name)
    if not settings.epoch_pieces or name in settings.uncut:
        return wanted
    return max(1, min(wanted, round(wanted * settings.epoch_pieces / sum(lesson.size for lesson in lessons))))


@torch.no_grad()
def _locate(trainer: Trainer, locator: Locator, lessons: Sequence[Lesson]) -> None:
    """Put the locator's scores in place of the true ones."""
    accelerator = trainer.accelerator
    locator.to(accelerator.device).eval()

    def score_rows(rows: Ids) -> Scores:
        return locator.scores(torch.from_numpy(rows)[None].to(accelerator.device))[0].cpu().numpy()

    found = []
    for index in range(accelerator.process_index, len(lessons), accelerator.num_processes):
        trainer.progress("Locating", index, len(lessons))
        reading = Reading(lessons[index].example.before, locator.vocabulary)
        found.append((index, word_scores(reading, score_rows, lessons[index].reach)))
    for index, scores in gather_object(found):
        lessons[index].vulnerable = scores
