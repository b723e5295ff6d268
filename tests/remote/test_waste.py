"""Servers that would be paid, or waited for, without end."""

from itertools import chain as joined
from itertools import repeat

import pytest
from loopback import Reply, delta

from orchestrator import BackendError, ConfigError, Orchestrator

GOOD = "It is \\boxed{4}"
CALL = {"index": 0, "id": "a", "function": {"name": "f", "arguments": ""}}


@pytest.mark.parametrize("ending", [None, "no-such-reason"])
def test_a_server_that_never_says_why_a_reply_ended_stops_the_work(serve, connect, ending):
    server = serve(Reply(GOOD, finish_reason=ending))
    with pytest.raises(ConfigError, match=f"{ending or 'no finish reason'}, as have all"):
        Orchestrator(connect(server, concurrency=4), strategy="sc", k=4).solve_many(map(str, range(40)))
    assert server.count < 16


def test_a_reply_that_always_breaks_is_paid_for_three_times_unless_others_have_finished(serve, connect, chain):
    replies = [Reply(GOOD, fault="error")]
    backend = connect(serve(lambda body: replies[-1]))
    with pytest.raises(BackendError, match="attempts: 3"):
        chain(backend)
    replies.append(GOOD)
    chain(backend)
    replies.pop()
    with pytest.raises(BackendError, match="attempts: 7"):
        chain(backend)


@pytest.mark.parametrize("idle", [delta(content=""), delta(), {"choices": []}, delta(tool_calls=[{"index": 0}])])
@pytest.mark.parametrize(("start", "limit"), [([], "timeout"), ([delta(content="So")], "stall_timeout")])
def test_keep_alive_events_do_not_put_off_a_timeout(serve, connect, chain, idle, start, limit):
    server = serve(Reply(events=joined(start, repeat(idle)), delay=0.005))
    with pytest.raises(BackendError, match=r"no token for 0\.1 s"):
        chain(connect(server, retries=0, **{limit: 0.1}), logprobs=False)
    assert server.wait_until(lambda: server.active == 0)


def test_a_finished_reply_is_kept_though_its_stream_never_ends(serve, connect, chain):
    events = joined([delta("stop", content=GOOD)], repeat(delta()))
    server = serve(Reply(events=events, delay=0.01))
    assert chain(connect(server, stall_timeout=1), logprobs=False).text == GOOD and server.count == 1


@pytest.mark.parametrize(
    "endless",
    [
        delta(content=" on"),
        delta(content="0123456789"),
        delta(reasoning_content=" hm"),
        delta(tool_calls=[{"index": 0, "function": {"arguments": "x, "}}]),
    ],
)
def test_a_server_that_ignores_max_tokens_is_hung_up_on(serve, connect, chain, route, endless):
    start = [delta(tool_calls=[CALL])] if "tool_calls" in str(endless) else []
    server = serve(Reply(events=joined(start, repeat(endless)), delay=0.0005))
    result = chain(connect(server, route), logprobs=False, max_tokens=20)
    assert result.finish_reason == "length" and result.spend.estimated and result.spend.generated_tokens >= 20
    assert server.wait_until(lambda: server.hangups == 1) and server.count == 1


def test_a_stream_cut_finer_than_tokens_is_not_taken_for_an_overrun(serve, connect, chain):
    text = "internationally " * 40
    events = [*(delta(content=character) for character in text), delta("stop")]
    result = chain(connect(serve(Reply(events=events))), logprobs=False, max_tokens=80)
    assert (result.text, result.finish_reason) == (text, "stop")
