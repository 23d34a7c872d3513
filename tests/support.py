"""Real repositories, trees and the real command, for tests."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest


def needs(program):
    return pytest.mark.skipif(shutil.which(program) is None, reason=f"{program} is not installed")


def upfix(*args, status=None, cwd=None, env=None):
    """Run the command. It must never end in a traceback, and must exit with `status` where one is given."""
    command = [sys.executable, "-m", "upfix", *map(str, args)]
    done = subprocess.run(command, capture_output=True, text=True, cwd=cwd, env=os.environ | (env or {}))
    assert "Traceback (most recent call last)" not in done.stderr, done.stderr
    assert status is None or done.returncode == status, done.stdout + done.stderr
    return done


def upfix_json(*args, **options):
    return json.loads(upfix(*args, "--format", "json", **options).stdout)


def write_files(folder, files):
    """Write text or bytes by relative path; None deletes."""
    for name, content in files.items():
        path = Path(folder, name)
        if content is None:
            path.unlink()
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
    return Path(folder)


class Repo:
    """A git repository whose commits are a day apart."""

    def __init__(self, path):
        self.path = Path(path)
        self.path.mkdir(parents=True, exist_ok=True)
        self.time = 1_600_000_000
        self.git("init", "-q", "-b", "main")
        self.git("config", "user.name", "Test")
        self.git("config", "user.email", "test@example.org")

    def git(self, *args):
        self.time += 86_400 * (args[0] in ("commit", "merge", "cherry-pick", "revert"))
        dates = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), f"{self.time} +0000")
        done = subprocess.run(["git", *args], cwd=self.path, env=os.environ | dates, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()

    def commit(self, message, files):
        write_files(self.path, files)
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")

    def export(self, revision, into):
        """Write a revision as plain files with no history."""
        Path(into).mkdir(parents=True, exist_ok=True)
        archive = subprocess.run(["git", "archive", revision], cwd=self.path, capture_output=True, check=True)
        subprocess.run(["tar", "-x", "-C", into], input=archive.stdout, check=True)
        return Path(into)
