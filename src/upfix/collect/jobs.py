"""Work on one repository, which needs no store: so it runs here, in another process, or on another machine."""

from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from upfix.collect.miner import Miner
from upfix.git.remote import Remote
from upfix.model import Advisory, Fix, Link
from upfix.store.upstreams import Clone

RULES = "7"
"""Change this with the way that fixes are found, so that stored ones are collected again."""


@dataclass(frozen=True, slots=True)
class Run:
    """What all jobs of one run share."""

    token: str
    home: Path
    offline: bool
    discover: bool
    model: str = ""
    """The language model that relates patches, if any."""


@dataclass(frozen=True, slots=True)
class Task:
    advisory: Advisory
    links: tuple[Link, ...]
    """Those that this upstream serves."""
    inputs: str
    """A digest of what the part is made from, the repository aside."""
    rivals: tuple[Advisory, ...] = ()
    """The upstream's other advisories with one of its fixed versions. They compete for that release's commits."""


@dataclass(frozen=True, slots=True)
class Job:
    run: Run
    upstream: str
    source: Clone | Remote
    """A clone that is up to date, or what to fetch first."""
    tasks: tuple[Task, ...]


@dataclass(frozen=True, slots=True)
class Harvest:
    """A part of a fix for each task, or the `failure` that kept the repository away."""

    clone: Clone | None = None
    state: str = ""
    parts: tuple[Fix, ...] = ()
    contents: dict[str, bytes] = field(default_factory=dict)
    failure: str = ""


@lru_cache(maxsize=4)
def miner_of(run: Run, clone: Clone) -> Miner:
    """A process opens and indexes a clone once a run."""
    return Miner(clone.open(offline=run.offline), clone.upstream)
