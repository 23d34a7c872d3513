"""The one client for a language model, at any OpenAI-compatible endpoint that the user has set."""

import hashlib
import ipaddress
import json
import os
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
_TIMEOUT_S = 300
_CACHE_FOLDER = "llm-replies-1"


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
        """Fields that local servers need, and that reasoning models refuse."""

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
                faults = [f"it does not follow the JSON schema: {error}"]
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
        # A redirect or a proxy would carry the user's code away from a local endpoint.
        http = openai.DefaultHttpxClient(follow_redirects=False, trust_env=not is_loopback(self._endpoint.url))
        return openai.OpenAI(
            base_url=self._endpoint.url,
            api_key=self._endpoint.key or "none",  # left empty, the library would send OPENAI_API_KEY
            max_retries=_TRANSPORT_RETRIES,
            timeout=_TIMEOUT_S,
            http_client=http,
        )

    def _complete(self, request: dict[str, Any]) -> str:
        connection = self._connection
        import openai

        # File names and messages may hold surrogates, which cannot be sent.
        sendable = json.loads(json.dumps(request, ensure_ascii=False).encode(errors="replace"))
        if "max_tokens" in self._unsupported:
            sendable["max_completion_tokens"] = sendable["max_tokens"] + _REASONING_TOKENS
        try:
            fields = {name: value for name, value in sendable.items() if name not in self._unsupported}
            body = connection.chat.completions.with_raw_response.create(**fields).content
            text = msgspec.json.decode(body, type=_Completion).choices[0].message.content
        except openai.OpenAIError as error:
            refused = error.param if isinstance(error, openai.BadRequestError) else None
            if refused in {"max_tokens", "temperature"} - self._unsupported:
                self._unsupported.add(str(refused))
                return self._complete(request)
            # Not chained: some servers repeat the key in their error.
            raise LlmError(f"the model endpoint failed: {self._without_key(str(error))[:300]}") from None
        except (msgspec.DecodeError, IndexError):
            raise LlmError("the model endpoint did not answer with a chat completion") from None
        return self._without_key(text or "")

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


class _Choice(msgspec.Struct):
    message: _Message


class _Completion(msgspec.Struct):
    choices: list[_Choice]


def _host(url: str) -> str:
    try:
        parts = urlsplit(url)
        plain = parts.scheme in ("http", "https") and "@" not in parts.netloc and not parts.query and parts.port != 0
    except ValueError:
        return ""
    return (parts.hostname or "") if plain else ""


def _schema(shape: type) -> dict[str, Any]:
    """Endpoints want the object itself at the root, where msgspec puts a reference."""
    (root,), definitions = msgspec.json.schema_components([shape], ref_template="#/$defs/{name}")
    return {**definitions.pop(root["$ref"].rpartition("/")[2]), "$defs": definitions}
