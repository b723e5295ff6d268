"""What servers say is made safe to keep and to show."""

import traceback

import pytest
from hypothesis import given
from hypothesis import strategies as st
from loopback import Reply, as_json, delta, question

from orchestrator import BackendError, ConfigError, Sampling
from orchestrator.backends import FilteredError, Message, RejectedError, Request, split_thinking
from orchestrator.backends.remote import reply as replies
from orchestrator.backends.remote.text import quote
from orchestrator.records.candidate import Candidate


@pytest.mark.parametrize("logprobs", [False, True])
def test_half_a_character_is_joined_to_its_other_half_or_replaced(serve, connect, chain, logprobs):
    pieces = ["a \ud83d", "\ude00 b \udc00", " c \ud83d"]
    events = [delta(content=text, logprobs={"content": [{"token": text, "logprob": -1}]}) for text in pieces]
    result = chain(connect(serve(Reply(events=[*events, delta("stop")], delay=0.002))), logprobs=logprobs)
    assert result.text == "a 😀 b \ufffd c \ufffd" and "".join(result.token_texts).encode() is not None


def test_half_a_character_in_a_prompt_or_a_call_is_replaced(serve, connect, ask):
    server = serve(Reply(tool_calls=[("f", '{"a": "\ud800"}')]))
    (call,) = ask(connect(server), Message("user", "what is \udfff?")).tool_calls
    assert (question(server.requests[0]), call.arguments) == ("what is \ufffd?", '{"a": "\ufffd"}')


@pytest.mark.parametrize(
    "spoil",
    [
        lambda said: Reply(said, status=400),
        lambda said: Reply(raw=said.encode(errors="replace"), status=503),
        lambda said: Reply(events=[{"error": {"message": said}}]),
    ],
)
def test_an_error_shows_no_escape_code_and_no_secret(serve, connect, solve, route, spoil):
    said = "bad \x1b[2J\x1b]0;title\x07\x9b1m\u202e\ud800request: tenant-SECRET1, abcdSECRET2, SEC3, user-SECRET4"
    headers = {"X-Tenant": "tenant-SECRET1", "X-Gateway": "Bearer abcdSECRET2"}
    sampling = Sampling(extra={"metadata": {"token": "SEC3"}, "user": "user-SECRET4"})
    with pytest.raises((ConfigError, BackendError), match=r"request|503") as caught:
        solve(connect(serve(spoil(said)), route, headers=headers, retries=0), sampling=sampling)
    assert str(caught.value).isprintable() and "SEC" not in "".join(traceback.format_exception(caught.value))


def test_a_finish_reason_is_quoted_as_safely(serve, connect, chain):
    with pytest.raises(BackendError, match="ended with red "):
        chain(connect(serve(Reply("a", finish_reason="\x1b[31mred")), retries=0))


@given(st.text("a \n\x1b[\ud800é", max_size=9), st.integers(380, 410))
def test_no_part_of_a_secret_survives_the_cut(noise, start):
    line = quote(noise + "." * start + "QQQQ\x1b[0mZZZZ" + noise, ["QQQQZZZZ"])
    assert line.isprintable() and "QQ" not in line.replace(noise, "")


@pytest.mark.parametrize(
    ("status", "code", "kind"),
    [(400, "bad", RejectedError), (422, None, RejectedError), (400, "content_filter", FilteredError)],
)
def test_a_refusal_keeps_its_status_code_and_param(serve, connect, chain, status, code, kind):
    server = serve(as_json({"error": {"message": "no", "code": code, "param": "tools[0]"}}, status))
    with pytest.raises(kind) as caught:
        chain(connect(server))
    assert (caught.value.status, caught.value.code, caught.value.param, server.count) == (status, code, "tools[0]", 1)


def test_a_filter_in_mid_stream_is_not_retried(serve, connect, chain):
    server = serve(Reply(events=[delta(content="a"), {"error": {"message": "no", "code": "content_filter"}}]))
    with pytest.raises(FilteredError):
        chain(connect(server), logprobs=False)
    assert server.count == 1


def test_a_refusal_by_the_model_is_marked(serve, connect, ask):
    result = ask(connect(serve(Reply(events=[delta(refusal="I can"), delta(refusal="not."), delta("stop")]))))
    assert (result.text, result.is_refusal) == ("I cannot.", True)
    assert not ask(connect(serve("I cannot."))).is_refusal


def test_thinking_cannot_pass_for_the_reply():
    events = [delta(reasoning="a </thi"), delta(reasoning="nk> \\boxed{1}"), delta(content="2"), delta(reasoning="3")]
    reply, result = replies.Reply(Request(()), "m", None, 1), Candidate(0)
    for event in events:
        result.extend(reply.read([event]))
    assert split_thinking(result.text) == ("a </think > \\boxed{1}", "2")
