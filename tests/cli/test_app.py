"""What the command does before and around any one job: help, its version, completion, and a crash."""

import os
import pty
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
from datasets_support import reader_project
from support import needs, upfix, write_files

from upfix.cli import app


def test_the_version():
    assert upfix("--version", status=0).stdout == f"upfix {version('upfix')}\n"


def test_help_cuts_no_sentence_short():
    commands = upfix("--help", status=0).stdout.partition("Commands:")[2]
    assert "scan" in commands and "..." not in commands


def test_a_crash_does_not_exit_as_a_finished_scan(monkeypatch, capsys):
    monkeypatch.setattr(app, "build", lambda: 1 / 0)
    with pytest.raises(SystemExit, match="2"):
        app.main()
    assert "ZeroDivisionError" in capsys.readouterr().err


def typed(folder, *lines):
    """What an interactive bash makes of each line, after `upfix --install-completion`."""
    bash = shutil.which("bash")
    env = os.environ | {"HOME": str(folder), "PATH": f"{Path(sys.executable).parent}:{os.defpath}", "TERM": "dumb"}
    subprocess.run([bash, "-c", "upfix --install-completion; exit $?"], env=env, check=True, capture_output=True)
    with (folder / ".bashrc").open("a") as settings:
        settings.write(f'PATH={env["PATH"]}\nupfix() {{ echo "$@" >> completed; }}\n')
    keyboard, terminal = pty.openpty()
    options = {"stdin": terminal, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([bash, "-i"], cwd=folder, env=env, start_new_session=True, **options):
        os.write(keyboard, "".join(f"upfix {line}\n" for line in lines).encode() + b"exit\n")
    os.close(keyboard)
    os.close(terminal)
    return (folder / "completed").read_text().splitlines()


@needs("bash")
def test_bash_completes_commands_options_values_paths_and_ids(tmp_path):
    reader_project(tmp_path / "project")
    write_files(tmp_path, {"application/a.c": ""})
    lines = ("sc\tappl\t CV\t--form\tsa\t", "tr\tv\t", "export --format parq\t")
    assert typed(tmp_path, *lines) == [
        "scan application/ CVE-2099-0001 --format sarif",
        "train vqr",
        "export --format parquet",
    ]


@needs("bash")
def test_completing_an_id_makes_no_store(tmp_path, monkeypatch):
    monkeypatch.setenv("UPFIX_HOME", str(tmp_path / "store"))
    assert typed(tmp_path, "scan . CV\t") == ["scan . CV"]
    assert not (tmp_path / "store").exists()
