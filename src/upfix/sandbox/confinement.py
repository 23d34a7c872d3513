"""Which kind of confinement keeps a command off the network and away from the user's files.

Each kind is a program that confines itself and then runs a command. Whether one works is found by running it, as a
kernel, a container or a security policy can each block it.
"""

import os
import subprocess
import sys
from enum import StrEnum
from functools import cache
from pathlib import Path

from upfix.errors import InputError, UpfixError


class Confinement(StrEnum):
    BUBBLEWRAP = "bubblewrap"
    LANDLOCK = "landlock"
    NONE = "none"

    @property
    def caveat(self) -> str:
        """What a user must know to judge the result of a command that ran this way. Empty for bubblewrap."""
        return _CAVEATS.get(self, "")

    def explain(self, failure: str) -> str:
        """The message for a command that failed, with the caveat where the confinement may be the cause."""
        return f"{failure} ({self.caveat})" if self is Confinement.LANDLOCK else failure


_CAVEATS = {
    Confinement.LANDLOCK: (
        "commands ran under Landlock, where they can open no socket, not even on loopback, and write only to the copy "
        "and $TMPDIR; those that need more need bubblewrap, or --sandbox none"
    ),
    Confinement.NONE: "commands ran unconfined, so they could reach the network and change your files",
}


def python_script(name: str) -> tuple[str, ...]:
    """The command for a script of this package. Neither PYTHONPATH nor the tree can supply its imports."""
    return sys.executable, "-E", "-P", str(Path(__file__).with_name(name))


LAUNCHERS = {
    Confinement.BUBBLEWRAP: (
        *("bwrap", "--unshare-all", "--as-pid-1", "--cap-drop", "ALL"),
        *("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"),
    ),
    Confinement.LANDLOCK: python_script("landlock.py"),
}
"""The stronger first. Each takes its further options, then `--` and a command."""


def choose_confinement(wanted: str | None = None) -> Confinement:
    """The kind that `wanted`, or else UPFIX_SANDBOX, names. With `auto`, the strongest that works, or none."""
    name = _named(wanted)
    if name == "auto":
        return next((kind for kind in LAUNCHERS if not obstacle(kind)), Confinement.NONE)
    kind = Confinement(name)
    if reason := obstacle(kind):
        raise UpfixError(f"{kind} was asked for as the sandbox, but does not work here: {reason}")
    return kind


def require_confinement(wanted: str | None = None) -> Confinement:
    """The same, for programs that nobody has read: those run unconfined only where the user has said `none`."""
    chosen = choose_confinement(wanted)
    if chosen is Confinement.NONE and _named(wanted) == "auto":
        reasons = "; ".join(f"{kind}: {obstacle(kind)}" for kind in LAUNCHERS)
        raise UpfixError(
            f"a repair runs mutated programs, and nothing here can confine them ({reasons}). Install or allow "
            "bubblewrap, or give --sandbox none to let them run with your rights"
        )
    return chosen


@cache
def obstacle(kind: Confinement) -> str:
    """Why this kind does not work on this machine. Empty where it works."""
    if kind is Confinement.NONE:
        return ""
    if sys.platform != "linux":
        return "it needs Linux"
    probe = [*LAUNCHERS[kind], "--", "/bin/sh", "-c", ":"]
    try:
        done = subprocess.run(probe, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    except OSError as error:
        return f"{probe[0]} cannot be run: {error.strerror}"
    if done.returncode == 0:
        return ""
    last_line = done.stderr.strip().rpartition("\n")[2]
    return last_line or f"it exited with status {done.returncode}"


def _named(wanted: str | None) -> str:
    name = wanted or os.environ.get("UPFIX_SANDBOX") or "auto"
    if name not in ("auto", *Confinement):
        raise InputError(f"--sandbox and UPFIX_SANDBOX take one of auto, {', '.join(Confinement)}; not {name}")
    return name
