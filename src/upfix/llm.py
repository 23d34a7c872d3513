"""The one client for a language model, at any OpenAI-compatible endpoint that the user has set."""

import hashlib
import ipaddress
import json
import os
import re
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import urlsplit

import msgspec

from upfix.errors import InputError, MissingExtraError, UpfixError
from upfix.network import is_offline

if TYPE_CHECKING:
    import openai

Reply = TypeVar("Reply")

_ATTEMPTS = 3
_TRANSPORT_RETRIES = 4
_REASONING_TOKENS = 8000
_RAISES = 2
"""How often a reply that is cut off is asked for again, each time with at least twice the room."""
_TIMEOUT_S = 300
_CACHE_FOLDER = "llm-replies-1"
_OPTIONAL_FIELDS = ("max_tokens", "temperature", "response_format")
_OWN_HEADERS = ("host", "accept", "accept-encoding", "content-type", "content-length", "user-agent")
_FENCED = re.compile(r"\s*```(?:json)?(.*)```\s*", re.DOTALL)


class LlmError(UpfixError):
    """The endpoint gave no usable reply."""


class BadReplyError(LlmError):
    """The endpoint works, but could not answer this question."""


@dataclass(frozen=True, slots=True)
class Endpoint:
    url: str
    model: str
    key: str = field(default="", repr=False)


def client_from_environment(home: Path, *, offline: bool = False) -> "Client | None":
    """A client for `UPFIX_LLM_URL`, `UPFIX_LLM_MODEL` and `UPFIX_LLM_KEY`, or None where no URL is set."""
    url, model, key = (os.environ.get(f"UPFIX_LLM_{name}", "").strip() for name in ("URL", "MODEL", "KEY"))
    if not url:
        return None
    if not _host(url):
        raise InputError("UPFIX_LLM_URL must be an http or https address, with no password or query in it")
    if not model:
        raise InputError("UPFIX_LLM_URL is set, but UPFIX_LLM_MODEL is not")
    if not (key.isascii() and key.isprintable()):
        raise InputError("UPFIX_LLM_KEY holds a character that cannot be sent in a header")
    if is_offline(offline) and not is_loopback(url):
        return None
    return Client(Endpoint(url, model, key), home / _CACHE_FOLDER)


def is_loopback(url: str) -> bool:
    """Is this address on this machine, by its spelling alone?"""
    try:
        return _host(url) == "localhost" or ipaddress.ip_address(_host(url)).is_loopback
    except ValueError:
        return False


class Client:
    def __init__(self, endpoint: Endpoint, cache: Path) -> None:
        self.model = endpoint.model
        self._endpoint = endpoint
        self._cache = cache
        self._unsupported: set[str] = set()
        """Fields that the endpoint has refused. Local servers need some that reasoning models do not take."""

    def ask(
        self,
        instructions: str,
        question: str,
        shape: type[Reply],
        *,
        check: Callable[[Reply], Sequence[str]] = lambda reply: (),
        max_tokens: int = 1500,
    ) -> Reply:
        """The model's reply as `shape`, a dataclass or msgspec Struct. Its text is untrusted.

        A reply that does not fit `shape`, or in which `check` finds faults, is sent back with those faults. Raises
        `BadReplyError` where that does not help, and `LlmError` where the endpoint fails.
        """
        messages = [{"role": "system", "content": instructions}, {"role": "user", "content": question}]
        request = {
            "model": self.model,
            "messages": messages,
            "temperature": 0,
            "max_tokens": max_tokens,
            "response_format": {"type": "json_schema", "json_schema": {"name": "reply", "schema": _schema(shape)}},
        }
        kept = self._cache / hashlib.sha256(json.dumps([self._endpoint.url, request]).encode()).hexdigest()
        faults: Sequence[str] = ()
        for attempt in range(_ATTEMPTS):
            cached = attempt == 0 and kept.exists()
            text = kept.read_text("utf-8") if cached else self._complete(request)
            try:
                reply = msgspec.json.decode(text, type=shape)
            except msgspec.DecodeError as error:
                # Some endpoints pass over `response_format`, so the model may not have seen it.
                faults = [f"it does not follow the JSON schema: {error}", _schema_in_words(request)]
            else:
                if not (faults := check(reply)):
                    if not cached:
                        self._keep(kept, text)
                    return reply
            feedback = "\n".join(["That reply has faults. Reply again, in full, without them.", *faults])
            messages += [{"role": "assistant", "content": text}, {"role": "user", "content": feedback}]
        raise BadReplyError(f"the model gave no valid reply in {_ATTEMPTS} attempts: {faults[0]}")

    @cached_property
    def _connection(self) -> "openai.OpenAI":
        try:
            import openai
        except ImportError as error:
            raise MissingExtraError("llm") from error
        from upfix.http_client import new_client

        # A redirect or a proxy would carry the user's code away from a local endpoint.
        http = new_client(
            follow_redirects=False,
            use_proxy=not is_loopback(self._endpoint.url),
            event_hooks={"request": [self._own_headers]},
        )
        return openai.OpenAI(
            base_url=self._endpoint.url,
            api_key="set with the other headers",
            max_retries=_TRANSPORT_RETRIES,
            timeout=_TIMEOUT_S,
            http_client=http,
        )

    def _own_headers(self, request: Any) -> None:
        """The library adds keys and account names from `OPENAI_*` settings, which are meant for another service."""
        for name in set(request.headers).difference(_OWN_HEADERS):
            if not name.startswith("x-stainless-"):  # the library reads these back
                del request.headers[name]
        if self._endpoint.key:
            request.headers["authorization"] = f"Bearer {self._endpoint.key}"

    def _complete(self, request: dict[str, Any]) -> str:
        choice = self._send(request)
        for _ in range(_RAISES):
            if choice.finish_reason == "length":  # a reasoning model may spend the whole limit on thinking
                request["max_tokens"] += max(request["max_tokens"], _REASONING_TOKENS)
                choice = self._send(request)
        if choice.finish_reason == "length":
            raise BadReplyError(f"the model's reply was still cut off at {request['max_tokens']:,} tokens")
        if choice.message.refusal or choice.finish_reason == "content_filter":
            raise BadReplyError(f"the model refused: {self._without_key(choice.message.refusal or 'filtered')[:300]}")
        text = self._without_key(choice.message.content or "")
        return fenced[1] if (fenced := _FENCED.fullmatch(text)) else text

    def _send(self, request: dict[str, Any]) -> "_Choice":
        connection = self._connection
        import openai

        from upfix.http_client import CONNECTION_ERRORS, failure_reason

        try:
            body = connection.chat.completions.with_raw_response.create(**self._sendable(request)).content
            return msgspec.json.decode(body, type=_Completion).choices[0]
        except (openai.APIConnectionError, *CONNECTION_ERRORS) as error:
            # The library's own message is only "Connection error."
            reason = self._without_key(failure_reason(error.__cause__ or error))
            raise LlmError(f"cannot reach the model endpoint: {reason}") from None
        except openai.OpenAIError as error:
            said = self._without_key(str(error))
            if isinstance(error, openai.BadRequestError | openai.UnprocessableEntityError):
                reason = str(error.body)
                if re.search(r"context.(length|size|window)|too large", reason):
                    raise BadReplyError(f"the question is too long for the model: {said[:300]}") from None
                if "max_tokens" in reason and re.search(r"at most|maximum|exceed|less than", reason):
                    raise BadReplyError(f"the model cannot write so long a reply: {said[:300]}") from None
                if refused := {name for name in _OPTIONAL_FIELDS if name in reason} - self._unsupported:
                    self._unsupported |= refused
                    return self._send(request)
            # Not chained: some servers repeat the key in their error.
            raise LlmError(f"the model endpoint failed: {said[:300]}") from None
        except (msgspec.DecodeError, IndexError):
            raise LlmError("the model endpoint did not answer with a chat completion") from None

    def _sendable(self, request: dict[str, Any]) -> dict[str, Any]:
        # File names and messages may hold surrogates, which cannot be sent.
        fields = json.loads(json.dumps(request, ensure_ascii=False).encode(errors="replace"))
        if "max_tokens" in self._unsupported:
            fields["max_completion_tokens"] = fields["max_tokens"] + _REASONING_TOKENS
        if "response_format" in self._unsupported:
            fields["messages"][0]["content"] += f"\n\n{_schema_in_words(request)}"
        return {name: value for name, value in fields.items() if name not in self._unsupported}

    def _without_key(self, text: str) -> str:
        # A short key is a placeholder such as "none", and may be a word of the reply.
        return text.replace(self._endpoint.key, "[key]") if len(self._endpoint.key) >= 8 else text

    def _keep(self, path: Path, text: str) -> None:
        self._cache.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=self._cache, delete=False) as draft:
            draft.write(text)
        Path(draft.name).replace(path)


class _Message(msgspec.Struct):
    content: str | None = None
    refusal: str | None = None


class _Choice(msgspec.Struct):
    message: _Message
    finish_reason: str | None = None


class _Completion(msgspec.Struct):
    choices: list[_Choice]


def _host(url: str) -> str:
    try:
        parts = urlsplit(url)
        plain = parts.scheme in ("http", "https") and "@" not in parts.netloc and not parts.query and parts.port != 0
    except ValueError:
        return ""
    return (parts.hostname or "") if plain else ""


def _schema_in_words(request: dict[str, Any]) -> str:
    return f"Reply with JSON alone, in this schema: {json.dumps(request['response_format']['json_schema']['schema'])}"


def _schema(shape: type) -> dict[str, Any]:
    """Endpoints want the object itself at the root, where msgspec puts a reference."""
    (root,), definitions = msgspec.json.schema_components([shape], ref_template="#/$defs/{name}")
    return {**definitions.pop(root["$ref"].rpartition("/")[2]), "$defs": definitions}
