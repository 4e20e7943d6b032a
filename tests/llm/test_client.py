import logging
import subprocess
import sys
import threading

import pytest

from corpusmill.config.settings import Settings
from corpusmill.errors import CorpusmillError
from corpusmill.training.llm import Llm, LlmSettings, Question, llm_settings
from tests.llm_server import Cut, LlmServer, Raw

KEY = "sk-test-0123456789"


def client(server, **settings):
    return Llm(LlmSettings(**{"model": "test-model", "base_url": server.url, **settings}))


def question(text, parse=str, **options):
    return Question([{"role": "user", "content": text}], parse, **options)


def test_calls_run_at_once_and_answers_keep_their_order():
    together = threading.Barrier(4, timeout=60)

    def answer(messages):
        together.wait()
        return messages[-1]["content"]

    with LlmServer(answer) as server:
        assert client(server, concurrency=4).ask([question(str(n), int) for n in range(12)]) == list(range(12))


def test_a_rerun_costs_nothing_and_tokens_are_counted():
    questions = [question("một hai ba"), question("bốn"), question("bốn")]
    with LlmServer(lambda messages: "xin chào") as server:
        first, second = client(server), client(server)
        assert (first.estimate(questions).calls, server.requests) == (2, [])
        assert first.ask(questions) == second.ask(questions) == ["xin chào"] * 3
        assert len(server.requests) == 2
        assert (first.usage.calls, first.usage.input_tokens, first.usage.output_tokens) == (2, 4, 4)
        assert (second.usage.calls, second.usage.cached, second.estimate(questions).input_tokens) == (0, 3, 0)
        assert client(server, model="another").estimate(questions).calls == 2
        assert second.estimate([question("bốn", seed=1)]).calls == 1


def test_a_damaged_cache_entry_is_asked_again(cache):
    with LlmServer() as server:
        client(server).ask([question("một")])
        next(cache.rglob("*.json")).write_bytes(b'{"text": "m')
        assert client(server).ask([question("một")]) == ["một"]


def test_busy_servers_are_retried():
    answers = iter([Raw(429), Raw(503), "được"])
    with LlmServer(lambda messages: next(answers)) as server:
        assert client(server).ask([question("?")]) == ["được"]


def test_a_failure_stops_the_run_and_the_next_resumes():
    questions = [question(str(n)) for n in range(10)]
    with LlmServer(lambda messages: Raw(500) if messages[0]["content"] == "4" else "ok") as server:
        with pytest.raises(CorpusmillError, match="answered 500"):
            client(server, concurrency=1, retries=0).ask(questions)
        assert len(server.requests) == 5
        server.answer = lambda messages: "ok"
        llm = client(server)
        assert llm.ask(questions) == ["ok"] * 10
        assert (llm.usage.cached, llm.usage.calls) == (4, 6)


def test_a_malformed_reply_is_corrected_and_never_cached():
    with LlmServer(lambda messages: "seven") as server:
        with pytest.raises(CorpusmillError, match=r"no usable reply to 1 of 1 questions in 3 attempts.*'seven'"):
            client(server).ask([question("?", int)])
        assert client(server).try_to_ask([question("?", int)]) == [None]
        server.answer = lambda messages: "<think>3 + 4</think> 7" if "cannot be used" in str(messages) else "seven"
        llm = client(server)
        assert llm.ask([question("?", int)]) == llm.ask([question("?", int)]) == [7]
        assert (llm.usage.calls, llm.usage.malformed, llm.usage.cached) == (2, 1, 1)


def test_a_cut_reply_is_asked_for_with_more_room():
    with LlmServer(lambda messages: Cut("1") if len(messages) == 1 else "12") as server:
        assert client(server).ask([question("?", int, max_tokens=5)]) == [12]
        assert [request["max_tokens"] for request in server.requests] == [5, 10]


def test_fields_can_be_added_and_left_out():
    with LlmServer() as server:
        client(server, omit=("temperature", "seed"), extra={"reasoning_effort": "low"}).ask([question("?")])
    assert set(server.requests[0]) == {"model", "messages", "max_tokens", "reasoning_effort"}


def test_the_key_is_in_no_log_error_or_cache(monkeypatch, cache, caplog):
    monkeypatch.setenv("MY_KEY", KEY)
    caplog.set_level(logging.DEBUG)
    with LlmServer(lambda messages: f"your key is {KEY}", key=KEY) as server:
        said = client(server, api_key_env="MY_KEY").ask([question("?")])
        for server.key, server.answer in [("other", None), (KEY, lambda messages: Raw(400, f"bad {KEY}"))]:
            with pytest.raises(CorpusmillError) as failure:
                client(server, api_key_env="MY_KEY").ask([question("!")])
            said.append(str(failure.value))
    assert KEY not in str([said, caplog.text, [file.read_text() for file in cache.rglob("*.json")]])


def test_a_key_goes_only_to_the_host_that_it_was_meant_for(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with LlmServer() as own, LlmServer() as other:
        client(other).ask([question("1")])
        monkeypatch.setenv("OPENAI_BASE_URL", own.url)
        Llm(LlmSettings(model="m")).ask([question("2")])
        settings = Settings({"llm": {"model": "m", "base_url": own.url, "api_key_env": "OPENAI_API_KEY"}})
        Llm(llm_settings(settings, base_url=other.url)).ask([question("3")])
        own.answer = lambda messages: Raw(307, headers={"Location": f"{other.url}/chat/completions"})
        with pytest.raises(CorpusmillError, match="Redirects are not followed"):
            Llm(llm_settings(settings)).ask([question("4")])
    assert own.headers[0]["authorization"] == f"Bearer {KEY}"
    assert len(other.headers) == 2
    assert KEY not in str(other.headers)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "needs a language model"),
        ({"model": "m"}, "has no endpoint"),
        ({"model": "m", "base_url": "localhost:8000"}, "must look like"),
        ({"model": "m", "base_url": f"http://me:{KEY}@127.0.0.1/v1"}, "no password"),
    ],
)
def test_no_endpoint_is_assumed(settings, message):
    with pytest.raises(CorpusmillError, match=message) as failure:
        Llm(LlmSettings(**settings))
    assert KEY not in str(failure.value)


def test_wrong_addresses_are_explained():
    with LlmServer(lambda messages: Raw(200, "<html>")) as server:
        with pytest.raises(CorpusmillError, match="did not answer with a chat completion"):
            client(server).ask([question("?")])
        with pytest.raises(CorpusmillError, match=r"404.*ends in /v1"):
            client(server, base_url=server.url.removesuffix("/v1")).ask([question("?")])
    with pytest.raises(CorpusmillError, match="Cannot reach"):
        client(server, retries=0).ask([question("?")])


def test_the_client_imports_no_heavy_package():
    script = (
        "import sys; from corpusmill.training.llm import *; Llm(LlmSettings(model='m', local=True)).estimate([]);"
        "print({'torch', 'transformers', 'openai'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_a_real_local_model_answers(download_model):
    llm = Llm(LlmSettings(model=download_model("HuggingFaceTB/SmolLM2-135M-Instruct"), local=True, device="cpu"))
    questions = [question(f"What is the capital of {land}? Be brief.", max_tokens=40) for land in ("France", "Japan")]
    france, japan = llm.ask(questions)
    assert "Paris" in france
    assert "Tokyo" in japan
    assert llm.ask(questions) == [france, japan]
    assert (llm.usage.calls, llm.usage.cached) == (2, 2)
    assert 0 < llm.usage.output_tokens <= 80 and llm.usage.input_tokens > 24


def test_a_model_that_fails_the_first_questions_is_not_asked_the_rest():
    with LlmServer(lambda messages: "seven") as server:
        with pytest.raises(CorpusmillError, match="32 of 32 questions"):
            client(server, attempts=1).ask([question(str(n), int) for n in range(500)])
        assert len(server.requests) == 32


@pytest.mark.parametrize("answer", ["7" * 100_001, Raw(200, '{"x":' + "[" * 100_000)], ids=["long", "nested"])
def test_a_monstrous_reply_is_refused(answer):
    with LlmServer(lambda messages: answer) as server, pytest.raises(CorpusmillError):
        client(server, attempts=1).ask([question("?")])
