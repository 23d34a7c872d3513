"""Clones of upfix's own. They start without blobs, and fetch what is needed in batches."""

import hashlib
import os
import re
import shutil
import socket
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from upfix.errors import GitError
from upfix.git.repository import Repository
from upfix.git.urls import FORGES, is_public, refusal, without_credentials

_TIMEOUT_S = 2 * 3600
_SMALL_COMMITS = 10_000
_PUBLISHED_REFS = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
_SETTINGS = {
    "core.hooksPath": os.devnull,
    "core.askPass": "",
    "fetch.recurseSubmodules": "false",
    "clone.defaultRemoteName": "origin",
    "gc.auto": "0",
    "maintenance.auto": "false",
    "http.lowSpeedLimit": "1",
    "http.lowSpeedTime": "120",
}
_NO_PROMPT = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "SSH_ASKPASS": "",
    "GCM_INTERACTIVE": "never",
    "LC_ALL": "C",
}
_CALLERS_REPOSITORY = re.compile(r"GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|NAMESPACE|\w*OBJECT_DIRECTOR\w+)")


@dataclass(frozen=True, slots=True)
class Remote:
    url: str = field(repr=False)
    named: bool
    """The user gave this address. One from an advisory is held to https or git, at a public address."""

    def git(self, *args: str, stdin: bytes = b"") -> None:
        """Run a git command that talks to this remote as `origin`."""
        settings = _SETTINGS | ({} if self.named else self._guards())
        # Credentials travel in the environment, so that no file and no process list shows them.
        if (stored := without_credentials(self.url)) != self.url:
            settings[f"url.{self.url}.insteadOf"] = stored
        environment = {name: value for name, value in os.environ.items() if not _CALLERS_REPOSITORY.fullmatch(name)}
        environment |= _NO_PROMPT | {"GIT_ALLOW_PROTOCOL": "https:git:http:ssh" if self.named else "https:git"}
        for number, (key, value) in enumerate(settings.items(), int(environment.get("GIT_CONFIG_COUNT") or 0)):
            environment |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
            environment["GIT_CONFIG_COUNT"] = str(number + 1)
        try:
            done = subprocess.run(["git", *args], input=stdin, capture_output=True, env=environment, timeout=_TIMEOUT_S)
        except subprocess.TimeoutExpired:
            raise GitError(f"cannot fetch {stored}: no end after {_TIMEOUT_S} s") from None
        if done.returncode:
            lines = without_credentials(done.stderr.decode(errors="replace")).strip().split("\n")
            cause = next((line for line in lines if line.startswith(("fatal:", "error:"))), lines[-1])
            raise GitError(f"cannot fetch {stored}: {cause.removeprefix('fatal: ')}")

    def _guards(self) -> dict[str, str]:
        if reason := refusal(self.url):
            raise GitError(reason)
        try:
            parts = urlsplit(self.url)
            host, port = parts.hostname, parts.port or 443
            addresses = [str(found[4][0]) for found in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]
        except (OSError, ValueError) as error:
            raise GitError(f"cannot look up the host of {self.url}: {error}") from error
        if not all(map(is_public, addresses)):
            raise GitError(f"{host} is not a public address")
        pinned = ",".join(f"[{address}]" if ":" in address else address for address in addresses)
        return {
            "credential.helper": "",
            "http.curloptResolve": f"{host}:{port}:{pinned}",
            "http.followRedirects": "initial" if host in FORGES else "false",
        }


class CachedClone(Repository):
    """A clone in the cache that may reach its remote."""

    def __init__(self, path: Path, remote: Remote) -> None:
        super().__init__(path)
        self._remote = remote

    def obtain(self, revision: str) -> str | None:
        is_ref = revision.startswith("refs/")
        if not self.find(revision) and (is_ref or re.fullmatch("[0-9a-f]{40}", revision)):
            with suppress(GitError):
                self.fetch(f"+{revision}:{revision if is_ref else f'refs/upfix/{revision}'}")
        return self.find(revision)

    def prefetch(self, blob_ids: Iterable[str]) -> None:
        if lacking := sorted({blob for blob in blob_ids if blob not in self.objects}):
            self._fetch("--filter=blob:none", wanted=lacking, settings=("-c", "fetch.negotiationAlgorithm=noop"))

    def fetch(self, *refspecs: str) -> None:
        self._fetch("--prune", wanted=refspecs)

    def fill_if_small(self) -> None:
        """Get every blob of a short history, so that later runs need no network."""
        if int(self.run("rev-list", "--all", "--count", f"--max-count={_SMALL_COMMITS}")) < _SMALL_COMMITS:
            with suppress(GitError, KeyError):  # before git 2.36, the blobs come as they are needed
                del self.objects.config["remote.origin.partialclonefilter"]
                self._fetch("--refetch", wanted=_PUBLISHED_REFS)

    def _fetch(self, option: str, *, wanted: Iterable[str], settings: tuple[str, ...] = ()) -> None:
        from filelock import FileLock

        command = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", option, "--stdin", "origin")
        with FileLock(f"{self.path}.lock"):
            for left_by_a_kill in (*self.path.glob("*.lock"), *self.path.glob("refs/**/*.lock")):
                left_by_a_kill.unlink()
            self._remote.git("--git-dir", str(self.path), *settings, *command, stdin="\n".join(wanted).encode() + b"\n")


def cache_path(home: Path, upstream: str) -> Path:
    readable = re.sub(r"[^A-Za-z0-9]+", "-", upstream.partition("://")[2])[-60:].strip("-")
    return home.absolute() / "clones" / f"{readable}-{hashlib.sha256(os.fsencode(upstream)).hexdigest()[:12]}.git"


def clone_or_update(path: Path, remote: Remote) -> None:
    """Bring the remote's branches and tags, as they are now, to `path`."""
    from filelock import FileLock

    path.parent.mkdir(parents=True, exist_ok=True)
    url = without_credentials(remote.url)
    with FileLock(f"{path}.lock"):
        if fresh := not path.exists():
            unfinished = path.with_suffix(".new")
            shutil.rmtree(unfinished, ignore_errors=True)
            options = ("--quiet", "--bare", "--template=", "--filter=blob:none")
            remote.git("clone", *options, "--", url, str(unfinished))
            unfinished.rename(path)
    clone = CachedClone(path, remote)
    if not fresh:
        if clone.origin != url:
            clone.objects.config["remote.origin.url"] = url
        clone.fetch(*_PUBLISHED_REFS)
    elif remote.named:
        clone.fill_if_small()
