"""The `Orchestrator` as its users call it."""

import asyncio
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields

import pytest
from loopback import Loopback
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from pydantic import BaseModel, field_validator
from scripted import Chain, Scripted, boxed

from orchestrator import ConfigError, ContextError, InputError, Message, Orchestrator
from orchestrator.backends import Chunk
from orchestrator.config.keywords import Changes
from orchestrator.config.settings import Settings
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


class Order(BaseModel):
    count: int

    @field_validator("count")
    @classmethod
    def _is_even(cls, count):
        assert count % 2 == 0
        return count


def test_a_pydantic_class_is_enforced_checked_and_parsed():
    backend = Scripted([Chain('{"count": 3}'), Chain('{"count": 3}'), Chain('{"count": 4}')])
    result = Orchestrator(backend, answer=Order, k=3).solve("How many?")
    assert result.parsed == Order(count=4)
    assert "count" in backend.requests[0].response_format["json_schema"]["schema"]["properties"]
    assert Orchestrator(Scripted([Chain("No.")]), answer=Order, k=1).solve("How many?").parsed is None


def test_the_typed_keywords_are_the_settings():
    assert Changes.__annotations__.keys() == {field.name for field in fields(Settings)}


def test_replace_takes_names_and_partial_mappings_and_its_owner_closes_new_backends():
    with Loopback() as server, Orchestrator(Echo(), strategy="sc", sampling={"top_p": 0.5}) as base:
        view = base.replace(strategy="greedy", answer="text", sampling={"max_tokens": 9}, generator=server.config())
        assert (view.solve("?").answer, server.requests[0]["max_tokens"]) == ("4", 9)
        assert (view.settings.sampling.top_p, base.settings.sampling.max_tokens) == (0.5, 4096)
        assert base.replace(generator=server.config()).settings.generator is view.settings.generator
        assert base.replace(strategy="prm").replace(strategy={"vote": True}).settings.strategy.vote
        with pytest.raises(ConfigError, match="did you mean strategy"):
            base.replace(stratgy="sc")
        base.close()
        assert server.wait_until(lambda: not server.connections)


def test_a_list_of_generators_shares_one_vote():
    models = [Scripted([boxed(answer) for answer in answers]) for answers in ("112", "322")]
    result = Orchestrator(models, k=6, prune=False).solve("?")
    assert ([chain.answer for chain in result.candidates], result.answer) == (list("131222"), "2")
    with pytest.raises(ConfigError, match="log-probs"):
        Orchestrator(models, strategy="reasoning_only").solve("?")


def test_an_absurd_k_is_refused():
    with pytest.raises(ConfigError, match="k: should be less than or equal to 10000"):
        Orchestrator(Echo(), k=1_000_000)


def test_events_name_their_question(echo):
    events = []
    echo.solve_many(["1", "2"], on_event=events.append)
    assert sorted(event.question for event in events if event.kind == "decide") == ["1", "2"]


def test_spans_join_the_callers_trace_and_hold_no_text(echo, monkeypatch):
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr("opentelemetry.trace.get_tracer", provider.get_tracer)
    with provider.get_tracer("app").start_as_current_span("request") as parent:
        echo.solve_many(["1 confidential", "long confidential"])
    spans = exporter.get_finished_spans()
    solves = [span for span in spans if span.name == "orchestrator.solve"]
    assert {span.parent.span_id for span in solves} == {parent.get_span_context().span_id}
    assert {
        span.attributes.get("gen_ai.usage.output_tokens", span.attributes.get("error.type")) for span in solves
    } == {2, "ContextError"}
    assert any(span.name == "orchestrator.chain" for span in spans)
    assert not any(word in span.to_json() for span in spans for word in ("confidential", "too long"))


def test_a_system_prompt_and_examples_reach_the_generator_and_not_the_evaluator(tmp_path):
    (tmp_path / "shots.csv").write_text("question,solution\n1 + 1?,So \\boxed{2}\n")
    for examples in (
        [("1 + 1?", "So \\boxed{2}")],
        [{"question": "1 + 1?", "answer": "So \\boxed{2}"}],
        tmp_path / "shots.csv",
    ):
        backend, answer = Scripted([boxed(1)]), {"name": "math", "instruction": "Box."}
        Orchestrator(backend, strategy="picsar", k=1, system="Be brief.", examples=examples, answer=answer).solve("Q")
        contents = [message.content for message in backend.requests[0].messages]
        assert contents == ["Be brief.", "1 + 1?\n\nBox.", "So \\boxed{2}", "Q\n\nBox."]
        assert "1 + 1" not in backend.scored[0].messages[0].content


@pytest.mark.parametrize(("reply", "is_shown"), [("So \\boxed{2}", False), ("Do you mean in base 2?", True)])
def test_earlier_turns_reach_the_evaluator_unless_they_are_solved_examples(reply, is_shown):
    backend = Scripted([boxed(1)])
    turns = [Message("user", "1 + 1?"), Message("assistant", reply), Message("user", "Q")]
    Orchestrator(backend, strategy="picsar", k=1).solve(turns)
    assert ("1 + 1" in backend.scored[0].messages[0].content) == is_shown


def test_import_and_help_load_nothing_heavy():
    code = (
        "import sys, contextlib, orchestrator.cli\n"
        "with contextlib.suppress(SystemExit): orchestrator.cli.main(['--help'])\n"
        "print(sorted({'torch', 'transformers', 'sympy', 'openai', 'litellm', 'hydra', 'numpy'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()[-1] == "[]"
