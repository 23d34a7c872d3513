"""Ports again and again, until no refusal is left for the model, a resolver or the user to work on."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from upfix.errors import InputError
from upfix.finish.resolutions import Resolutions
from upfix.finish.resolver import ResolverError, resolve
from upfix.finish.stop import Stop
from upfix.model import Progress
from upfix.results import Port, Refusal

_RESOLVER_ATTEMPTS = 2
"""For each patch. The second is told which check the first failed."""

_Key = tuple[str, str]
"""A copy's root and a commit."""


@dataclass
class Rounds:
    tree: Path
    resolutions: Resolutions
    stop_at: Callable[[Port, Refusal], Stop]
    ask_model_again: Callable[[Refusal], bool]
    resolver: str | None
    stops: bool
    """Is the user to finish a patch that nothing else can?"""
    progress: Progress
    _attempts: Counter[_Key] = field(default_factory=Counter)
    _given_up: dict[_Key, str] = field(default_factory=dict)

    def run(self, ways: Sequence[Callable[[], Port]]) -> tuple[Port, Stop | None]:
        """Each of `ways` makes the port anew, with more checks than the one before."""
        for make_port in ways:
            while True:
                port = self._explained(make_port())
                refusal = next(filter(self._is_open, port.refusals), None)
                if list(filter(self.ask_model_again, port.refusals)):
                    continue
                if refusal is None:
                    break
                if not self._is_for_resolver(refusal):
                    return port, self.stop_at(port, refusal)
                self._resolve(port, refusal)
        return port, None

    def _is_open(self, refusal: Refusal) -> bool:
        return bool(refusal.commit) and (self.stops or self._is_for_resolver(refusal))

    def _is_for_resolver(self, refusal: Refusal) -> bool:
        """It never gets the user's own resolution."""
        key = _key(refusal)
        made = self.resolutions.made.get(key)
        has_attempts = self._attempts[key] < _RESOLVER_ATTEMPTS and key not in self._given_up
        return bool(self.resolver) and has_attempts and (made is None or made.by_resolver)

    def _resolve(self, port: Port, refusal: Refusal) -> None:
        assert self.resolver
        self.progress(f"Resolving {refusal.commit[:10]}", 0, 0)
        self._attempts[key := _key(refusal)] += 1
        try:
            self.resolutions.made[key] = resolve(self.tree, self.stop_at(port, refusal), self.resolver)
        except (ResolverError, InputError) as error:
            self._given_up[key] = str(error)

    def _explained(self, port: Port) -> Port:
        def explained(refusal: Refusal) -> Refusal:
            if not (why := self._given_up.get(_key(refusal))):
                return refusal
            cause, line_end, output = refusal.reason.partition("\n")
            return replace(refusal, reason=f"{cause}; {why}{line_end}{output}")

        return replace(port, refusals=tuple(map(explained, port.refusals)))


def _key(refusal: Refusal) -> _Key:
    return refusal.finding.root or "", refusal.commit
