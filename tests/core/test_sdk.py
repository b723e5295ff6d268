"""The `Orchestrator` as its users call it."""

import asyncio
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from scripted import Scripted, boxed

from orchestrator import ContextError, InputError, Message, Orchestrator
from orchestrator.backends import Chunk
from orchestrator.records.problem import Problem, chain_seed


class Echo:
    """Answers with the question's first word."""

    async def stream(self, request):
        word = request.messages[-1].content.split()[0]
        await asyncio.sleep(request.seed % 3 / 1000)
        if word == "long":
            raise ContextError("too long")
        yield Chunk(f"\\boxed{{{word}}}", [-1.0], "stop")


@pytest.fixture(scope="module")
def echo():
    return Orchestrator(Echo(), strategy="sc", k=3)


def test_solve_many_keeps_order_and_one_bad_question_loses_nothing(echo):
    results = echo.solve_many([*map(str, range(100)), "", "long", "7"])
    assert [result.answer for result in results] == [*map(str, range(100)), None, None, "7"]
    assert [result.error for result in results[100:]] == ["the question is empty", "too long", None]


async def test_blocking_and_async_forms_both_work_inside_a_running_loop(echo):
    assert echo.solve("1").answer == "1"
    assert (await echo.asolve("2")).answer == "2"
    assert [result.answer for result in await echo.asolve_many(["3", "4"])] == ["3", "4"]


def test_threads_share_one_orchestrator(echo):
    with ThreadPoolExecutor(8) as threads:
        assert [r.answer for r in threads.map(echo.solve, map(str, range(40)))] == [*map(str, range(40))]


async def test_cancelling_the_caller_cancels_the_chains():
    backend = Scripted([boxed(1, finish_reason="never")] * 2)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(Orchestrator(backend, k=2).asolve("?"), 0.3)
    await asyncio.sleep(0.2)
    assert (len(backend.requests), backend.open) == (2, 0)


def test_chat_messages_keep_their_turns_and_the_last_gets_the_instruction():
    backend = Scripted([boxed(1)])
    turns = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": [{"type": "text", "text": "Q"}]}]
    Orchestrator(backend, k=1, answer={"name": "math", "instruction": "Box it."}).solve(turns)
    assert backend.requests[0].messages == (Message("system", "Be brief."), Message("user", "Q\n\nBox it."))


@pytest.mark.parametrize(
    "question",
    [
        " \n",
        None,
        [],
        ["a", "b"],
        "\ud800",
        [{"role": "user", "content": "Q"}, {"role": "assistant", "content": "A"}],
        [{"role": "user", "content": [{"type": "image_url", "image_url": {}}]}],
    ],
)
def test_unusable_questions_are_refused(echo, question):
    with pytest.raises(InputError):
        echo.solve(question)


def test_select_by_vote_needs_no_model():
    result = Orchestrator("hf:never/loaded", strategy="sc").select("?", ["It is 3.", "\\boxed{0.5}", "Answer: 1/2"])
    assert (result.selected, result.usage.generated_tokens) == (1, 0)


def test_the_callback_receives_the_trace_live(echo):
    events = []
    result = echo.solve("1", on_event=events.append)
    assert [event for event in events if event.kind != "tokens"] == result.trace
    assert [event.kind for event in result.trace] == ["start", "start", "finish", "finish", "decide"]


def test_a_row_has_the_documented_fields(echo):
    row = json.loads(json.dumps(echo.solve("1").to_row()))
    assert row.keys() >= {"id", "question", "gold", "answer", "correct", "selected", "error", "usage", "candidates"}
    assert row["candidates"][0].keys() == {"text", "answer", "tokens", "finish_reason", "scores"}
    assert (row["usage"]["generated_tokens"], row["usage"]["cost"]) == (2, None)


def test_chain_seeds_are_fixed_and_differ_by_seed_question_and_index():
    one, two = Problem.of("a").messages, Problem.of("b").messages
    assert chain_seed(0, one, 0) == 8113908496429591319
    assert len({chain_seed(seed, prompt, at) for seed in range(9) for prompt in (one, two) for at in range(9)}) == 162


@pytest.mark.parametrize("make", [Orchestrator, lambda **keys: Orchestrator.from_config(keys)])
def test_closing_leaves_the_callers_own_backend_open(make):
    class Own(Echo):
        closed = False

        async def aclose(self):
            self.closed = True

    generator, judge = Own(), Own()
    with make(generator=generator, strategy="greedy", prm={"backend": judge}) as orchestrator:
        orchestrator.solve("1")
    assert not generator.closed
    assert not judge.closed


def test_import_and_help_load_nothing_heavy():
    code = (
        "import sys, contextlib, orchestrator.cli\n"
        "with contextlib.suppress(SystemExit): orchestrator.cli.main(['--help'])\n"
        "print(sorted({'torch', 'transformers', 'sympy', 'openai', 'litellm', 'hydra', 'numpy'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()[-1] == "[]"
