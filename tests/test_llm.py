import json
from dataclasses import dataclass

import pytest
from llm_mock import KEY, Raw, mock_llm

from upfix.errors import InputError
from upfix.llm import BadReplyError, LlmError, client_from_environment, is_loopback


@dataclass
class Answer:
    number: int


def ask(home, question="How many?", **options):
    return client_from_environment(home).ask("Count.", question, Answer, **options)


def test_a_reply_is_bound_to_its_schema_and_cached(tmp_path, monkeypatch):
    with mock_llm({"number": 3}, {"number": 4}, monkeypatch=monkeypatch) as mock:
        assert [ask(tmp_path), ask(tmp_path), ask(tmp_path, "In caf\udce9.c?")] == [Answer(3), Answer(3), Answer(4)]
    assert len(mock.requests) == 2
    assert mock.requests[0]["response_format"]["json_schema"]["schema"]["required"] == ["number"]
    assert mock.requests[0]["headers"]["authorization"] == f"Bearer {KEY}"


def test_faults_are_fed_back(tmp_path, monkeypatch):
    with mock_llm("three", {"number": -3}, {"number": 3}, monkeypatch=monkeypatch) as mock:
        assert ask(tmp_path, check=lambda answer: ["it is negative"] * (answer.number < 0)) == Answer(3)
    assert "JSON schema" in mock.prompt(1)
    assert "it is negative" in mock.prompt(2)


def test_bad_replies_end_in_an_error_and_are_not_cached(tmp_path, monkeypatch):
    with mock_llm("no", "no", "no", {"number": 1}, monkeypatch=monkeypatch):
        with pytest.raises(BadReplyError):
            ask(tmp_path)
        assert ask(tmp_path) == Answer(1)


def test_rate_limits_are_waited_out(tmp_path, monkeypatch):
    with mock_llm(Raw(429), Raw(503), {"number": 3}, monkeypatch=monkeypatch):
        assert ask(tmp_path) == Answer(3)


@pytest.mark.parametrize(
    "reply",
    [Raw(401, f"bad key {KEY}"), Raw(200, "<html>"), Raw(200, '{"choices": []}'), Raw(307, "", {"Location": "/x"})],
)
def test_a_failing_endpoint_is_one_error_without_the_key(tmp_path, monkeypatch, reply):
    with mock_llm(reply, monkeypatch=monkeypatch) as mock, pytest.raises(LlmError) as raised:
        ask(tmp_path)
    assert KEY not in str(raised.value)
    assert len(mock.requests) == 1


def test_another_services_key_is_not_sent(tmp_path, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "of-another-service")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: of-another-service\nX-Key: of-another-service")
    with mock_llm({"number": 3}, monkeypatch=monkeypatch) as mock:
        monkeypatch.delenv("UPFIX_LLM_KEY")
        ask(tmp_path)
    assert "another-service" not in str(mock.requests)


def test_offline_allows_only_loopback(tmp_path, monkeypatch):
    assert all(map(is_loopback, ["http://localhost:1/v1", "http://127.0.0.1/v1", "http://[::1]:80"]))
    assert not any(map(is_loopback, ["http://localhost.example.org", "http://127.0.0.1@example.org", "localhost"]))
    monkeypatch.setenv("UPFIX_LLM_URL", "https://llm.example.org/v1")
    monkeypatch.setenv("UPFIX_LLM_MODEL", "any")
    assert client_from_environment(tmp_path) is None


@pytest.mark.parametrize(
    ("url", "model"), [("localhost:80", "m"), ("http://localhost:x", "m"), ("http://localhost", "")]
)
def test_bad_settings_are_named(tmp_path, monkeypatch, url, model):
    monkeypatch.setenv("UPFIX_LLM_URL", url)
    monkeypatch.setenv("UPFIX_LLM_MODEL", model)
    with pytest.raises(InputError, match="UPFIX_LLM_"):
        client_from_environment(tmp_path)


def test_a_reasoning_model_gets_only_the_fields_that_it_takes(tmp_path, monkeypatch):
    def strict(request):
        refused = next((name for name in ("max_tokens", "temperature") if name in request), None)
        return (
            Raw(400, json.dumps({"error": {"message": "Unsupported", "param": refused}})) if refused else {"number": 3}
        )

    with mock_llm(strict, monkeypatch=monkeypatch) as mock:
        assert ask(tmp_path, max_tokens=256) == Answer(3)
    assert len(mock.requests) == 3
    assert mock.requests[-1]["max_completion_tokens"] > 256


def ended(reason, **message):
    return Raw(200, json.dumps({"choices": [{"message": {"content": None, **message}, "finish_reason": reason}]}))


def refused(message, **error):
    return Raw(400, json.dumps({"error": {"message": message, **error}}))


def test_a_model_that_thinks_past_the_limit_gets_more_room(tmp_path, monkeypatch):
    def thinker(request):
        return {"number": 3} if request["max_tokens"] > 2000 else ended("length")

    with mock_llm(thinker, monkeypatch=monkeypatch):
        assert ask(tmp_path, max_tokens=256) == Answer(3)


def test_a_reply_that_is_cut_off_gets_more_room_but_not_for_ever(tmp_path, monkeypatch):
    cut_off = ended("length", content='{"numb')
    with mock_llm(cut_off, monkeypatch=monkeypatch) as mock, pytest.raises(BadReplyError, match="still cut off"):
        ask(tmp_path, max_tokens=256)
    assert [request["max_tokens"] for request in mock.requests] == [256, 8256, 16512]


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (ended("stop", refusal="I will not."), "I will not"),
        (ended("content_filter"), "filtered"),
        (refused("Too many tokens for max_tokens", code="context_length_exceeded"), "too long"),
    ],
)
def test_a_refused_question_is_asked_once_and_stops_no_other(tmp_path, monkeypatch, reply, cause):
    with mock_llm(reply, monkeypatch=monkeypatch) as mock, pytest.raises(BadReplyError, match=cause):
        ask(tmp_path)
    assert len(mock.requests) == 1


@pytest.mark.parametrize("unaware", [refused("This response_format type is unavailable"), "Three."])
def test_an_endpoint_without_structured_output_is_told_the_schema(tmp_path, monkeypatch, unaware):
    def answer(request):
        return '```json\n{"number": 3}\n```' if '"number"' in str(request["messages"]) else unaware

    with mock_llm(answer, monkeypatch=monkeypatch):
        assert ask(tmp_path) == Answer(3)
