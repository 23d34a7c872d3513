"""`upfix demo`."""

from pathlib import Path
from typing import Annotated

import typer

from upfix.errors import UpfixError


def demo(
    keep: Annotated[Path | None, typer.Option(metavar="DIR", help="Build the example in DIR, and keep it.")] = None,
) -> None:
    """Run the whole job on a small example, offline. Your own store is left alone."""
    from upfix.api.demo import OVERFLOW, URL, build_example
    from upfix.scratch import scratch_folder

    steps = (
        ("Three invented advisories each list one commit.", f"collect advisories --upstream {URL}=tinytlv", 0),
        ("The app's copy is renamed and edited, and has one fix made by hand.", "scan app", 1),
        ("One fix needed a follow-up that its advisory leaves out.", f"show {OVERFLOW}", 0),
        ("The fixes are adapted to the copy's names and layout.", "fix app", 1),
        ("Only --write changes the tree.", "fix app --write", 0),
        ("Now nothing is lacking.", "scan app", 0),
    )
    with scratch_folder() as scratch:
        folder = (keep or scratch).resolve()
        build_example(folder)
        for remark, command, status in steps:
            _run(folder, remark, command, status)
    print("\nOn your own code: upfix scan TREE")


def _run(folder: Path, remark: str, command: str, status: int) -> None:
    import os
    import subprocess
    import sys

    from upfix.report.console import console

    out = console()
    out.print(f"\n# {remark}", style="cyan")
    out.print(f"$ upfix {command}", style="bold", soft_wrap=True)
    settings = {name: value for name, value in os.environ.items() if not name.startswith("UPFIX_")}
    settings |= {"UPFIX_HOME": str(folder / "store"), "UPFIX_OFFLINE": "1"}
    arguments = [sys.executable, "-m", "upfix", *command.split()]
    done = subprocess.run(arguments, cwd=folder, env=settings, stderr=subprocess.STDOUT)
    if done.returncode != status:
        raise UpfixError(f"`upfix {command}` exited with status {done.returncode}, and the demo expects {status}")


COMMANDS = {"demo": demo}
