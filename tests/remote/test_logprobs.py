import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from loopback import Reply

from orchestrator import BackendError
from orchestrator.backends import Capability, Message, NoLogprobsError, Request
from orchestrator.backends.remote import reply as replies
from orchestrator.backends.remote.logprobs import CENSORED_FLOOR, align
from orchestrator.records.candidate import Candidate

TEXT = "one two three four five six seven \\boxed{4}"


@pytest.mark.parametrize(
    ("reply", "kind", "message"),
    [
        (Reply(TEXT, None), NoLogprobsError, "gives no log-probs; use strategy=sc"),
        (Reply(TEXT, 0.0), BackendError, "only zeros"),
        (Reply(TEXT, [0.0, -9999.0] * 4), BackendError, "only zeros"),
        (Reply(TEXT, 0.9), BackendError, "0.9 as a log-prob"),
        (Reply(TEXT, [-1.0, float("nan")] * 4), BackendError, "nan as a log-prob"),
        (Reply(TEXT, [-1.0] + [None] * 7), BackendError, "only 1 of 8"),
        (Reply(TEXT, hidden_tokens=2), NoLogprobsError, "2 reasoning tokens"),
        (Reply(TEXT, usage={"completion_tokens": 500}), BackendError, "only 8 of 500"),
        (Reply(TEXT, reasoning="let me think", reasoning_logprobs=False), BackendError, "part of its reply"),
        (Reply(TEXT, reasoning="hm", reasoning_logprobs=False, usage=None), BackendError, "part of its reply"),
        (Reply(TEXT, [-1.0] * 7 + [None], usage=None), BackendError, "part of its reply"),
        (Reply(tool_calls=[("f", "{}")]), NoLogprobsError, "tool calls"),
    ],
)
@pytest.mark.parametrize("route", ["openai", "litellm:hosted_vllm"])
def test_unsound_logprobs_are_an_error_only_where_they_would_be_used(
    serve, connect, chain, route, reply, kind, message
):
    backend = connect(serve(reply), route)
    with pytest.raises(kind, match=message):
        chain(backend)
    plain, hopeful = chain(backend, logprobs=False), chain(backend, logprobs=False, logprobs_if_any=True)
    assert (hopeful.text, hopeful.finish_reason, hopeful.token_logprobs) == (plain.text, "stop", [])
    assert hopeful.tokens == hopeful.spend.generated_tokens


def test_logprobs_that_are_only_hoped_for_come_where_they_can(serve, connect, chain, route):
    hope = {"logprobs": False, "logprobs_if_any": True}
    assert chain(connect(serve(TEXT), route), **hope).token_logprobs == [-0.1] * 8
    server = serve(lambda body: Reply("logprobs is not supported", status=400) if "logprobs" in body else TEXT)
    backend = connect(server, route)
    assert chain(backend, **hope).text == chain(backend, **hope).text == TEXT and server.count == 3


def test_a_server_without_logprobs_is_left_early(serve, connect, chain):
    server = serve(Reply("word " * 5000, None, delay=0.001))
    with pytest.raises(NoLogprobsError):
        chain(connect(server), max_tokens=5000)
    assert server.wait_until(lambda: server.hangups == 1)


def test_a_censored_value_takes_the_lowest_listed_or_the_floor_and_is_counted(serve, connect, chain, route):
    backend = connect(serve(Reply("a b c", [-0.5, -9999.0, -0.25])), route)
    plain = chain(backend)
    assert (plain.token_logprobs, plain.censored) == ([-0.5, CENSORED_FLOOR, -0.25], 1)
    assert chain(backend, statistics=True).token_confidences == [10.5] * 3
    entry = {"token": "a", "logprob": -9999.0, "top_logprobs": [{"logprob": v} for v in (-0.1, -7.5, -9999.0)]}
    assert read([{"choices": [{"delta": {"content": "a"}, "logprobs": {"content": [entry]}}]}]).logprob == -7.5


def test_thinking_comes_inline_with_its_logprobs(serve, connect, chain, route):
    result = chain(connect(serve(Reply("So 4", reasoning="Two and two")), route))
    assert result.text == "<think>Two and two</think>So 4" == "".join(result.token_texts)
    assert result.token_logprobs == [-0.1] * 5


def test_unfinished_thinking_gives_no_answer(serve, connect, solve, route):
    assert solve(connect(serve(Reply(reasoning="It may be \\boxed{5}")), route)).answer is None


def test_an_end_token_without_text_keeps_its_logprob(serve, connect, chain, route):
    def script(body):
        entries = [
            {"token": t, "logprob": v, "bytes": None, "top_logprobs": []} for t, v in [("4", -1), ("<|end|>", -2)]
        ]
        if not body.get("stream"):
            choice = {"message": {"role": "assistant", "content": "4"}, "logprobs": {"content": entries}}
            reply = {"choices": [choice | {"index": 0, "finish_reason": "stop"}]}
            return Reply(raw=json.dumps(reply).encode(), headers={"Content-Type": "application/json"})
        choices = [
            {"delta": {"content": "4"}, "logprobs": {"content": entries[:1]}},
            {"delta": {"content": ""}, "logprobs": {"content": entries[1:]}, "finish_reason": "stop"},
        ]
        events = "".join(f": ping\r\n\r\ndata:{json.dumps({'choices': [choice]})}\r\n\r\n" for choice in choices)
        return Reply(raw=events.strip().encode())

    result = chain(connect(serve(script), route))
    assert (result.token_logprobs, result.token_texts) == ([-1, -2], ["4", ""])


@pytest.mark.parametrize("tempered", [False, True])
def test_an_engine_that_tempers_its_logprobs_is_refused(serve, connect, chain, tempered):
    def script(body):
        if body.get("stream"):
            return TEXT
        top = [{"logprob": -gap / (body["temperature"] if tempered else 1)} for gap in (0.1, 2, 3)]
        return Reply(raw=json.dumps({"choices": [{"logprobs": {"content": [{"top_logprobs": top}]}}]}).encode())

    server = serve(script, owned_by="sglang")
    backend = connect(server)
    if tempered:
        with pytest.raises(NoLogprobsError, match="SGLANG_RETURN_ORIGINAL_LOGPROB"):
            chain(backend)
    else:
        assert chain(backend).text == chain(backend).text == TEXT
        assert server.count == 4  # it is asked only once


def read(*batches):
    reply, chain = replies.Reply(Request((Message("user", "?"),), logprobs=True), "m", None, 1), Candidate(0)
    for batch in batches:
        chain.extend(reply.read(batch))
    return chain


@given(st.lists(st.text(max_size=4), min_size=1, max_size=12), st.integers(0, 12), st.integers(0, 12))
def test_how_events_are_batched_changes_nothing(tokens, thoughts, cut):
    def event(at, text):
        delta = {"reasoning" if at < thoughts else "content": text}
        return {"choices": [{"delta": delta, "logprobs": {"content": [{"token": text, "logprob": -1.0 - at}]}}]}

    events = [event(at, text) for at, text in enumerate(tokens)]
    together, apart = read(events[:cut], events[cut:]), read(*([event] for event in events))
    assert (together.text, together.token_logprobs) == (apart.text, apart.token_logprobs)
    assert "".join(together.token_texts) == together.text and len(together.token_texts) == len(tokens)


def test_pieces_follow_the_text_past_split_characters_and_end_tokens():
    assert align("a ≈ b", ["a", " \\xe2\\x89", "\\x88", " b", "<|end|>"]) == ["a", "", "", " ≈ b", ""]


REFUSAL = Reply("logprobs is not supported", status=400)


@pytest.mark.parametrize("reply", [REFUSAL, Reply(TEXT, None)], ids=["refused", "missing"])
def test_a_server_without_logprobs_is_remembered_unless_only_tools_were_tried(serve, connect, chain, route, reply):
    backend = connect(serve(reply), route)
    with pytest.raises(NoLogprobsError, match="strategy=sc"):
        chain(backend, tools=({"type": "function", "function": {"name": "f", "parameters": {}}},))
    assert Capability.LOGPROBS in backend.capabilities
    with pytest.raises(NoLogprobsError, match="strategy=sc"):
        chain(backend)
    assert not {Capability.LOGPROBS, Capability.CONFIDENCES} & backend.capabilities


def test_one_sound_reply_shows_that_a_fault_is_not_general(serve, connect, chain):
    never, once = connect(serve(Reply(TEXT, 0.0))), connect(serve(TEXT, *[Reply(TEXT, 0.0)] * 3, Reply(TEXT, None)))
    chain(once)
    for kind in (BackendError, BackendError, NoLogprobsError):
        with pytest.raises(kind, match="only zeros"):
            chain(never)
        with pytest.raises(BackendError, match="only zeros"):
            chain(once)
    with pytest.raises(NoLogprobsError):
        chain(once)
    assert Capability.LOGPROBS in once.capabilities
