"""A patient client for advisory feeds: it paces itself, waits when throttled, and tries again on failures."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from tempfile import TemporaryFile
from typing import IO, Any, TypeVar

import httpx2
import msgspec
import stamina

from upfix.errors import UpfixError
from upfix.git.urls import without_credentials
from upfix.http_client import CONNECTION_ERRORS, failure_reason, new_client

_ATTEMPTS = 5
_LONGEST_WAIT_S = 300
_LARGEST_DOWNLOAD = 16 << 30
_Answer = TypeVar("_Answer")


class FeedError(UpfixError):
    """A feed cannot be reached, or does not answer as a feed does."""


class NotFoundError(FeedError):
    """The feed has nothing at that address. `body` is the start of what it said."""

    def __init__(self, message: str, body: bytes) -> None:
        super().__init__(message)
        self.body = body


class _BusyError(FeedError):
    def __init__(self, message: str, wait: float | None = None) -> None:
        super().__init__(message)
        self.wait = wait


class Service:
    """`pause` is the least time between two requests. `headers` go to this address alone, never along a redirect."""

    def __init__(self, url: str, *, headers: Mapping[str, str] | None = None, pause: float = 0) -> None:
        self._base = url.rstrip("/")
        self.url = shown_url(self._base)
        """As it may be shown or stored."""
        self._headers, self._pause = dict(headers or {}), pause
        self._next_request, self._answered = 0.0, False
        self._client = new_client(timeout=httpx2.Timeout(120, connect=20), follow_redirects=not headers)

    def __enter__(self) -> "Service":
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def ask(
        self, shape: type[_Answer], path: str = "", *, query: Mapping[str, Any] | None = None, body: object = None
    ) -> _Answer:
        """A JSON answer of this shape. With a `body`, the request is a POST."""
        with self.download(path, query=query, body=body) as file:
            try:
                return msgspec.json.decode(file.read(), type=shape)
            except msgspec.DecodeError as error:
                raise FeedError(f"{self.url}{path} did not answer as a feed does: {error}") from error

    @contextmanager
    def download(
        self, path: str = "", *, query: Mapping[str, Any] | None = None, body: object = None
    ) -> Iterator[IO[bytes]]:
        """The answer in a temporary file, since a feed's archive may be larger than memory."""
        with TemporaryFile() as file:
            retries = stamina.retry_context(on=_wait, attempts=_ATTEMPTS, timeout=None, wait_initial=1, wait_max=60)
            for attempt in retries:
                with attempt:
                    file.seek(0)
                    file.truncate()
                    self._request(path, query, body, file)
            file.seek(0)
            if file.read(200).decode("utf-8-sig", errors="replace").lstrip().startswith("<"):
                raise FeedError(f"{self.url}{path} answered with an HTML page, not with advisories")
            file.seek(0)
            yield file

    def _request(self, path: str, query: Mapping[str, Any] | None, body: object, file: IO[bytes]) -> None:
        time.sleep(max(0, self._next_request - time.monotonic()))
        self._next_request = time.monotonic() + self._pause
        method, shown = "GET" if body is None else "POST", self.url + path
        try:
            with self._client.stream(
                method, self._base + path, params=query, json=body, headers=self._headers
            ) as answer:
                self._check(answer, shown)
                for piece in answer.iter_bytes():
                    if file.write(piece) and file.tell() > _LARGEST_DOWNLOAD:
                        raise FeedError(f"{shown} is larger than {_LARGEST_DOWNLOAD >> 30} GiB")
        except CONNECTION_ERRORS as error:
            failure = _BusyError if self._is_worth_retrying(error) else FeedError
            raise failure(f"cannot reach {shown}: {self._without_secrets(failure_reason(error))}") from None

    def _is_worth_retrying(self, error: Exception) -> bool:
        if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
            # A service that never answered is more likely out of reach than busy.
            return self._answered
        return isinstance(error, httpx2.TimeoutException | httpx2.NetworkError | httpx2.RemoteProtocolError)

    def _check(self, answer: httpx2.Response, shown: str) -> None:
        self._answered = True
        if answer.is_success:
            return
        # NVD refuses a bad key or parameter with a 404, and gives the reason in this header.
        reason = self._without_secrets(answer.headers.get("message", ""))
        message = f"{shown} answered {answer.status_code} {reason or answer.reason_phrase}"
        if answer.status_code in (403, 408, 429) or answer.is_server_error:
            asked = answer.headers.get("retry-after", "")
            wait = int(asked) if asked.isdecimal() else 5 * self._pause or None
            if wait is None or wait <= _LONGEST_WAIT_S:
                raise _BusyError(message, wait)
            raise FeedError(f"{message}, and asks to wait {wait} s")
        if answer.status_code == 404 and not reason:
            raise NotFoundError(message, next(answer.iter_bytes(1 << 14), b""))
        raise FeedError(message)

    def _without_secrets(self, text: str) -> str:
        for secret in self._headers.values():
            text = text.replace(secret, "***")
        return without_credentials(text)


def shown_url(url: str) -> str:
    """Without credentials or a query, which may hold a token."""
    return without_credentials(url).partition("?")[0]


def _wait(error: BaseException) -> bool | float:
    if not isinstance(error, _BusyError):
        return False
    return True if error.wait is None else float(error.wait)


stamina.instrumentation.set_on_retry_hooks([])
