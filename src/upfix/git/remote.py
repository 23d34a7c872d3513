"""Runs git against a remote: with no prompt, with retries, and with guards on an address from an advisory."""

import os
import re
import socket
import subprocess
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from upfix.errors import GitError
from upfix.git.urls import FORGES, is_public, is_public_name, refusal, without_credentials

_TIMEOUT_S = 2 * 3600
_ATTEMPTS = 3
_SETTINGS = {
    "core.hooksPath": os.devnull,
    "fetch.recurseSubmodules": "false",
    "clone.defaultRemoteName": "origin",
    "gc.auto": "0",
    "maintenance.auto": "false",
    "http.lowSpeedLimit": "1",
    "http.lowSpeedTime": "120",
    "protocol.version": "2",  # earlier versions refuse to send a blob by its id
}
_ENVIRONMENT = {
    "GIT_TERMINAL_PROMPT": "0",
    "GCM_INTERACTIVE": "never",
    "GIT_DEFAULT_REF_FORMAT": "files",  # libgit2 cannot open a reftable
    "LC_ALL": "C",
}
_FOR_NAMED = {"GIT_ALLOW_PROTOCOL": "https:git:http:ssh:file"}
_FOR_LINKED = {"GIT_ALLOW_PROTOCOL": "https:git", "GIT_ASKPASS": "", "SSH_ASKPASS": ""}
_CALLERS_REPOSITORY = re.compile(r"GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|NAMESPACE|\w*OBJECT_DIRECTOR\w+)")
_TRANSIENT = re.compile(
    r"(error:|HTTP) (408|429|5\d\d)|timed out|too slow|connection (was )?(reset|closed)|early EOF|RPC failed"
    r"|unexpected disconnect|hung up|empty reply|transfer closed|temporary failure",
    re.IGNORECASE,
)
_ASIDE = re.compile(r"(warning|hint):|Cloning into|\W*$", re.IGNORECASE)
_MOST_LINES = 3


class FetchError(GitError):
    """A remote did not give what it was asked for. `stderr` is all that git wrote."""

    stderr = ""


@dataclass(frozen=True, slots=True)
class Remote:
    url: str = field(repr=False)
    named: bool
    """The user gave this address. One from an advisory is held to https or git, at a public address."""

    def git(self, *args: str, stdin: bytes = b"", retry: bool = True) -> bytes:
        """The output of a git command that talks to this remote as `origin`."""
        import stamina

        stamina.instrumentation.set_on_retry_hooks([])
        attempts = _ATTEMPTS if retry else 1
        retrying = stamina.retry(on=_is_transient, attempts=attempts, timeout=None, wait_initial=0.5)
        return retrying(_run)(["git", *args], stdin, self._environment(), without_credentials(self.url))

    def _environment(self) -> dict[str, str]:
        settings = _SETTINGS | ({} if self.named else _guards(self.url))
        # Credentials travel in the environment, so that no file and no process list shows them.
        if (stored := without_credentials(self.url)) != self.url:
            settings[f"url.{self.url}.insteadOf"] = stored
        environment = _users_environment() | _ENVIRONMENT | (_FOR_NAMED if self.named else _FOR_LINKED)
        for number, (key, value) in enumerate(settings.items(), int(environment.get("GIT_CONFIG_COUNT") or 0)):
            environment |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
            environment["GIT_CONFIG_COUNT"] = str(number + 1)
        return environment


def expand_alias(address: str) -> str:
    """What the user's `url.BASE.insteadOf` settings make of an address. This uses no network."""
    return _ask_config("ls-remote", "--get-url", "--", address) or address


def _run(command: list[str], stdin: bytes, environment: dict[str, str], url: str) -> bytes:
    try:
        done = subprocess.run(command, input=stdin, capture_output=True, env=environment, timeout=_TIMEOUT_S)
    except subprocess.TimeoutExpired:
        raise FetchError(f"cannot fetch {url}: no end after {_TIMEOUT_S} s") from None
    if done.returncode:
        stderr = without_credentials(done.stderr.decode(errors="replace"))
        error = FetchError(f"cannot fetch {url}", git_says=_cause(stderr))
        error.stderr = stderr
        raise error
    return done.stdout


def _cause(stderr: str) -> str:
    """Git's first error, and the lines before it, where ssh or the server says what went wrong."""
    lines = []
    for line in stderr.splitlines():
        if not _ASIDE.match(line):
            lines.append(line.removeprefix("fatal: ").strip().rstrip("."))
        if line.startswith(("fatal:", "error:")):
            break
    return "; ".join(lines[-_MOST_LINES:])


def _is_transient(error: BaseException) -> bool:
    return isinstance(error, FetchError) and "not our ref" not in error.stderr and bool(_TRANSIENT.search(error.stderr))


def _guards(url: str) -> dict[str, str]:
    """Git's settings for an address that the user did not give. Raises where it may not be fetched."""
    if reason := refusal(url):
        raise FetchError(reason)
    try:
        parts = urlsplit(url)
        host, port = parts.hostname or "", parts.port or 443
    except ValueError as error:
        raise FetchError(f"cannot read the address {url}: {error}") from error
    settings = {
        "credential.helper": "",
        "core.askPass": "",
        "http.followRedirects": "initial" if host in FORGES else "false",
    }
    try:
        addresses = [str(found[4][0]) for found in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]
    except (OSError, ValueError) as error:
        # On some networks only the proxy knows outside names. The host must then show a certificate for its name.
        if parts.scheme == "https" and is_public_name(host) and _goes_through_proxy(url, host):
            return settings | {f"http.{url}.sslVerify": "true"}
        raise FetchError(f"cannot look up the host of {url}: {error}") from error
    if not all(map(is_public, addresses)):
        raise FetchError(f"{host} is not a public address")
    pinned = ",".join(f"[{address}]" if ":" in address else address for address in addresses)
    return settings | {"http.curloptResolve": f"{host}:{port}:{pinned}"}


def _goes_through_proxy(url: str, host: str) -> bool:
    from urllib.request import getproxies, proxy_bypass

    proxies = getproxies()
    proxy = _ask_config("config", "--get-urlmatch", "http.proxy", url) or proxies.get("https") or proxies.get("all")
    return bool(proxy) and not proxy_bypass(host)


def _ask_config(*args: str) -> str:
    """The answer by the user's own settings. Those of the current folder's repository do not apply to a new clone."""
    environment = _users_environment() | {"GIT_DIR": os.devnull}
    return os.fsdecode(subprocess.run(["git", *args], capture_output=True, env=environment).stdout).strip()


def _users_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not _CALLERS_REPOSITORY.fullmatch(name)}
