from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator import Candidate, runtime
from orchestrator.answers import split_thinking
from orchestrator.backends import Chunk, Request, Sampling


def stopped(chunks, stops, tools=()):
    class Source:
        async def stream(self, request):
            for chunk in chunks:
                yield chunk
            yield Chunk(finish_reason="length")

    return runtime.run(Candidate.drawn(Source(), Request((), Sampling(stop=stops), tools=tools)))


def tokens(text):
    return Chunk(text, [-1.0] * len(text), pieces=list(text))


@given(
    st.text("ab\n", max_size=20),
    st.lists(st.text("ab\n", min_size=1, max_size=4), min_size=1, max_size=3),
    st.sets(st.integers(0, 20)),
)
def test_text_and_score_do_not_depend_on_chunking(text, stops, cuts):
    chain = stopped([tokens(text[start:end]) for start, end in pairwise([0, *sorted(cuts), 20])], stops)
    ends = [(text.find(stop) + len(stop), text.find(stop)) for stop in stops if stop in text]
    end, start = min(ends, default=(len(text), len(text)))
    assert (chain.text, chain.logprob, chain.finish_reason) == (text[:start], -end, "stop" if ends else "length")


@pytest.mark.parametrize("stop", ["\n", "<", "think", "a"])
@pytest.mark.parametrize("parts", [["<think>", "a\n", "</think>"], ["<think>a\n</think>"]])
def test_stops_wait_for_the_end_of_thinking(parts, stop):
    reply = f"\n\nYes{stop}no"
    assert stopped(map(tokens, [*parts[:-1], parts[-1] + reply]), [stop]).text == "<think>a\n</think>\n\nYes"


@given(st.lists(st.sampled_from(["<think>", "</think>", "a", "\n", "b" * 70]), max_size=14))
def test_the_first_stop_outside_thinking_ends_the_chain_however_long_it_thinks(parts):
    text = "".join(parts)
    stops = (at for at, character in enumerate(text) if character == "\n")
    end = next((at for at in stops if split_thinking(text[: at + 1])[1] or not text[:at].strip()), None)
    assert stopped(map(tokens, parts), ["\n"]).text == text[:end]


def test_a_retry_starts_afresh():
    assert stopped([tokens("one EN"), Chunk(restart=True), tokens("D two END")], ["END"]).text == "D two "


def test_tool_calls_are_not_cut():
    text = '<tool_call>\n{"name": "f"}\n</tool_call>'
    assert stopped([tokens(text)], ["\n"], tools=({},)).text == text
