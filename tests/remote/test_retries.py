import asyncio
import re
import socket
import time
from email.utils import formatdate

import pytest
from loopback import Reply, delta, flaky, question

from orchestrator import BackendError, ConfigError, ContextError, Orchestrator, runtime
from orchestrator.backends import FilteredError, LiteLLM, OpenAI, aclose
from orchestrator.backends.remote import retry
from orchestrator.backends.remote.faults import ServerFault, classify

GOOD = "It is \\boxed{4}"
FAULTS = {
    "429": Reply("slow down", status=429),
    "500": Reply("oops", status=500),
    "gateway page": Reply(raw=b"<html>Bad gateway</html>", status=502),
    "cut": Reply("a wrong start", fault="cut", fault_after=2),
    "error in mid-stream": Reply("a wrong start", fault="error"),
    "aborted": Reply("a wrong start", finish_reason="abort"),
    "no finish reason": Reply("a wrong start", finish_reason=None),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_retried_once_and_attempts_are_never_joined(serve, connect, chain, route, fault):
    server = serve(FAULTS[fault], GOOD)
    result = chain(connect(server, route), logprobs=False)
    assert (result.text, result.finish_reason, result.tokens, server.count) == (GOOD, "stop", 3, 2)
    assert server.requests[0] == server.requests[1]


@pytest.mark.parametrize("fault", ["429", "cut", "aborted"])
def test_a_retried_chain_has_only_its_own_logprobs(serve, connect, chain, route, fault):
    server = serve(FAULTS[fault], Reply(GOOD, [-1.0, -2.0, -3.0]))
    assert chain(connect(server, route)).token_logprobs == [-1.0, -2.0, -3.0]


def test_a_stall_is_retried(serve, connect, chain, route):
    server = serve(Reply("a wrong start", fault="stall"), GOOD)
    assert chain(connect(server, route, stall_timeout=0.3), logprobs=False).text == GOOD
    assert server.wait_until(lambda: server.active == 0)


def test_the_sdks_add_no_retries_of_their_own(serve, connect, chain, route):
    server = serve(FAULTS["429"])
    with pytest.raises(BackendError, match=r"429.*slow down.*attempts: 3"):
        chain(connect(server, route, retries=2))
    assert server.count == 3


@pytest.mark.parametrize("status", [400, 401, 403, 404, 422])
def test_a_bad_key_model_or_parameter_fails_at_once(serve, connect, solve, route, status):
    server = serve(Reply("this will never work", status=status))
    with pytest.raises(ConfigError, match="this will never work") as caught:
        solve(connect(server, route))
    assert server.count == 1 and "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("status", "said", "kind"),
    [
        (400, "This model's maximum context length is 2048 tokens. However, you requested 9000", ContextError),
        (400, "Input tokens exceed the configured limit of 272000 tokens [context_length_exceeded]", ContextError),
        (400, "prompt is too long: 210000 tokens > 200000 maximum", ContextError),
        (400, "request (5000 tokens) exceeds the available context size (1024 tokens)", ContextError),
        (400, "The input token count (2000000) exceeds the maximum number of tokens allowed", ContextError),
        (413, "Request Entity Too Large", ContextError),
        (429, "You exceeded your current quota [insufficient_quota]", ConfigError),
        (400, "Your prompt was flagged as potentially violating our usage policy", FilteredError),
        (307, "moved", ConfigError),
    ],
)
def test_errors_are_sorted_by_what_should_follow(status, said, kind):
    assert type(classify(ServerFault(status, said), "m")) is kind


def test_usc_holds_a_tournament_when_the_provider_finds_the_prompt_too_long(serve, connect, solve, route):
    def script(body):
        listed = len(re.findall(r"Response \d+:", question(body)))
        if listed > 2:
            return Reply("This model's maximum context length is 99 tokens", status=400)
        return "The most consistent response is Response 2" if listed else GOOD

    assert solve(connect(serve(script), route), strategy="usc", k=4).selected == 3


def test_a_token_limit_beyond_the_window_is_left_to_the_server(serve, connect, solve, route):
    refusal = Reply("max_tokens=4096 cannot be greater than max_model_len=2048", status=400)
    assert solve(connect(serve(lambda body: refusal if "max_tokens" in body else GOOD), route)).answer == "4"
    with pytest.raises(ContextError):
        solve(connect(serve(refusal), route))


@pytest.fixture
def pauses(monkeypatch):
    """The retry layer's waits, which are recorded and skipped."""
    waits = []

    async def record(seconds):
        waits.append(seconds)

    monkeypatch.setattr(retry, "sleep", record)
    return waits


@pytest.mark.parametrize(
    "header", [lambda: {"Retry-After": "50"}, lambda: {"retry-after-ms": "50000"}], ids=["s", "ms"]
)
def test_retry_after_is_honoured(serve, connect, chain, route, pauses, header):
    chain(connect(serve(Reply("wait", status=429, headers=header()), GOOD), route))
    assert len(pauses) == 1 and 50 <= pauses[0] < 51


def test_retry_after_may_be_a_date():
    fault = ServerFault(503, "", headers={"retry-after": formatdate(time.time() + 1000, usegmt=True)})
    assert 900 < classify(fault, "m").retry_after <= 1000


def test_each_retry_is_logged_below_the_default_level(serve, connect, chain, caplog):
    caplog.set_level("INFO", "orchestrator")
    chain(connect(serve(FAULTS["429"], GOOD)))
    (record,) = caplog.records
    assert record.levelname == "INFO" and re.search(r"429: slow down; attempt 2 follows in", record.message)


def test_a_wait_of_hours_is_reported_instead(serve, connect, chain):
    with pytest.raises(BackendError, match="wait of 7200 s"):
        chain(connect(serve(Reply("wait", status=429, headers={"Retry-After": "7200"}))))


def test_backoff_grows_with_jitter(serve, connect, chain, pauses):
    with pytest.raises(BackendError):
        chain(connect(serve(FAULTS["500"]), backoff=1, retries=8))
    assert len(set(pauses)) == 8 and sum(pauses[4:]) > pauses[0]
    assert all(0.5 <= pause <= min(2**at, 30) for at, pause in enumerate(pauses))


@pytest.mark.parametrize("make", [OpenAI, lambda model, **keys: LiteLLM(f"hosted_vllm/{model}", **keys)])
def test_an_address_where_nothing_listens_is_a_config_error(solve, make):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # held, and not listening
        backend = make("m", base_url=f"http://127.0.0.1:{ours.getsockname()[1]}/v1", backoff=0.002)
        with pytest.raises(ConfigError, match=r"cannot reach.*check base_url"):
            solve(backend)
        runtime.run(aclose(backend))


def test_a_chain_that_fails_for_good_is_reported_and_the_rest_decide(serve, connect, solve):
    doomed = []

    def script(body):
        doomed[:] = doomed or [body["seed"]]
        return FAULTS["500"] if body["seed"] in doomed else GOOD

    result = solve(connect(serve(script), retries=1), k=3)
    (failed,) = [candidate for candidate in result.candidates if candidate.finish_reason == "error"]
    assert result.answer == "4" and "500" in failed.error and failed.answer is None


def test_many_problems_through_a_server_that_fails_a_fifth_of_its_requests(serve, connect):
    async def tasks():
        return len(asyncio.all_tasks())

    server = serve(flaky(lambda body: f"It must be \\boxed{{{question(body).split()[1]}}}"), record=False)
    backend, before = connect(server, stall_timeout=0.25, retries=12), runtime.run(tasks())
    results = Orchestrator(backend, strategy="sc", k=3, concurrency=64).solve_many(f"Say {n}" for n in range(300))

    assert [result.answer for result in results] == [str(n) for n in range(300)]
    assert not any(candidate.error for result in results for candidate in result.candidates)
    assert server.count > 690  # 600 chains, and their retries
    assert runtime.run(tasks()) == before
    assert backend.caller.slots._value == backend.concurrency
    assert server.wait_until(lambda: server.active == 0)
    assert server.connections <= backend.concurrency
    runtime.run(backend.aclose())
    assert server.wait_until(lambda: server.connections == 0)


def test_a_refusal_in_mid_stream_does_not_join_two_replies(serve, connect, chain):
    refusal = {"error": {"message": "max_tokens exceeds the context length", "code": 400}}
    with pytest.raises(ContextError):
        chain(connect(serve(Reply(events=[delta(content="a wrong start"), refusal]), GOOD)), logprobs=False)
