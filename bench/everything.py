"""Times every command and library function on generated data, small and at ten times the size, beside its peers.

    python bench/everything.py [PART...] [--case TEXT] [--small] [--peer-python VENV/bin/python]

Each figure is one run: seconds by the clock, CPU seconds with those of child processes, and peak megabytes. Growth is
that of the CPU seconds, and `!` marks one that is well over the input's. A function is timed once it is imported.
"""

import argparse
import json
import math
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager, nullcontext, suppress
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread

from cases import PARTS, Case, Part
from timing import FailedError, Timing, timed, timed_call, timed_page

_INPUTS = Path(__file__).resolve().with_name("inputs.py")
_TOO_MUCH_GROWTH = 12
_HEAD = f"{'':29}{'command: small':>19}{'large':>19}{'':7}{'function: small':>19}{'large':>19}\n{'':29}"
_HEAD += (f"{'s':>7}{'CPU':>7}{'MB':>5}" * 2 + " growth") * 2

Row = list[list[Timing]]
"""For the command and for the function: a timing at each size, or none."""


class _Endpoint(BaseHTTPRequestHandler):
    """Stands for a language model, so that what is timed is upfix."""

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        message = {"role": "assistant", "content": json.dumps({"explanation": "The fix checks the size."})}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": message, "finish_reason": "stop"}]}).encode())

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def endpoint() -> Iterator[None]:
    with HTTPServer(("127.0.0.1", 0), _Endpoint) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        os.environ |= {"UPFIX_LLM_URL": f"http://127.0.0.1:{server.server_port}/v1", "UPFIX_LLM_MODEL": "stand-in"}
        yield
        del os.environ["UPFIX_LLM_URL"]
        server.shutdown()


def shell(line: str, status: int = 0) -> Timing:
    return timed("sh", "-c", line, statuses=(status,))


def run_in(folder: Path, case: Case, work: Callable[[], Timing]) -> Timing:
    with chdir(folder):
        shutil.rmtree("out", ignore_errors=True)
        Path("out").mkdir()
        if case.store and Path(case.store).exists():
            shutil.copytree(case.store, os.environ["UPFIX_HOME"])
        shell(case.before)
        return work()


def measure(case: Case, folders: list[Path]) -> Row:
    command = partial(timed_page, *case.page.split()) if case.page else partial(shell, case.command, case.status)
    sides = (case.page or case.command, command), (case.call, partial(timed_call, case.call, case.setup))
    return [[run_in(folder, case, work) for folder in folders if wanted] for wanted, work in sides]


def is_installed(peer: Case) -> bool:
    with suppress(FailedError):
        return bool(shell(peer.needs))
    return False


def figure(value: float) -> str:
    """To three digits, or to a millisecond."""
    return f"{value:.{min(max(2 - math.floor(math.log10(value or 1)), 0), 3)}f}"


def cells(timings: list[Timing]) -> str:
    text = "".join(f"{figure(t.seconds):>7}{figure(t.cpu_seconds):>7}{t.peak_mb:5.0f}" for t in timings)
    if len(timings) == 2 and timings[0].cpu_seconds:
        growth = timings[1].cpu_seconds / timings[0].cpu_seconds
        text += f"{growth:6.1f}{'!' * (growth > _TOO_MUCH_GROWTH)}"
    return f"{text:45}"


def ratios(ours: Row, theirs: Row) -> str:
    pairs = (pair for sides in zip(ours, theirs, strict=True) for pair in zip(*sides, strict=False))
    shares = (figure(own.cpu_seconds / other.cpu_seconds) for own, other in pairs)
    return f"upfix takes {' and '.join(shares)} times its CPU"


def print_case(case: Case, folders: list[Path]) -> None:
    ours = measure(case, folders)
    print(f"  {case.name:27}{''.join(map(cells, ours))}".rstrip())
    for peer in case.peers:
        if not is_installed(peer):
            print(f"    {peer.name} is not installed, and left out")
            continue
        theirs = measure(peer, folders)
        command, function = (cells(side) if side else f"  {ratios(ours, theirs):43}" for side in theirs)
        print(f"    {peer.name:25}{command}{function}".rstrip())


def run_part(name: str, part: Part, text: str, *, small: bool) -> bool:
    """Whether all of its cases ran."""
    print(f"{name}: {part.sizes}")
    complete = True
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(scratch, str(times)) for times in ((1,) if small else part.times)]
        for folder in folders:
            folder.mkdir()
            with chdir(folder):
                timed(sys.executable, _INPUTS, name, folder.name, statuses=(0,))
        with endpoint() if part.with_endpoint else nullcontext():
            for case in (case for case in part.cases if text in case.name):
                try:
                    print_case(case, folders)
                except (FailedError, OSError) as error:
                    print(f"  {case.name} failed: {error}")
                    complete = False
    return complete


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; by default all")
    parser.add_argument("--case", default="", metavar="TEXT", help="only the cases whose name has this text")
    parser.add_argument("--small", action="store_true", help="leave out the large size")
    parser.add_argument("--peer-python", type=Path, default=sys.executable, help="a Python that has PyDriller")
    options = parser.parse_args()
    if unknown := [name for name in options.parts if name not in PARTS]:
        parser.error(f"there is no part {unknown[0]}: choose from {', '.join(PARTS)}")
    for name in [name for name in os.environ if name.startswith("UPFIX_")]:
        del os.environ[name]
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    os.environ |= {"UPFIX_HOME": "out/home", "PEER_PYTHON": str(options.peer_python.absolute())}
    sys.stdout.reconfigure(line_buffering=True)
    print(_HEAD)
    complete = [run_part(name, PARTS[name], options.case, small=options.small) for name in options.parts or PARTS]
    sys.exit(not all(complete))


if __name__ == "__main__":
    main()
