"""Each fix of a port on its own, as `fix` makes it when only that one is named."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from functools import cache

from upfix.model import Progress
from upfix.port.check import Fault
from upfix.results import Finding, Port


def separate_ports(
    whole: Port, port: Callable[[Sequence[Finding]], Port], fault: Fault, progress: Progress
) -> Iterator[tuple[str, Port]]:
    """For each fix of `whole`, a port that also mends only those other fixes without which it would be refused."""

    @cache
    def port_of(ids: frozenset[str]) -> Port:
        findings = [finding for finding in whole.mended if finding.id in ids]
        return whole if len(findings) == len(whole.mended) else port(findings)

    def works(ids: Sequence[str]) -> bool:
        tried = port_of(frozenset(ids))
        return tried is whole or not (tried.refusals or fault(tried.edits))

    in_order = [*(name for ported in whole.patches for name in ported.ids), *(f.id for f in whole.mended)]
    mended = sorted({finding.id for finding in whole.mended}, key=in_order.index)
    for done, name in enumerate(mended):
        progress("Porting each fix on its own", done, len(mended))
        yield name, port_of(frozenset(_needed(name, [other for other in mended if other != name], works)))


def _needed(name: str, others: Sequence[str], works: Callable[[Sequence[str]], bool]) -> list[str]:
    """It works with all of `others`. The last of the shortest run of them that will do is needed, and so on."""
    needed = [name]
    while others and not works(needed):
        last = bisect_left(range(1, len(others)), True, key=lambda length: works([*needed, *others[:length]]))
        needed.append(others[last])
        others = others[:last]
    return needed
