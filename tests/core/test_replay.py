"""Recorded chains through the loop, and the reader of their file."""

import asyncio
import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator import ConfigError, InputError, Orchestrator, OrchestratorError
from orchestrator.backends import Chunk, Replay


def problem(number, k=8):
    draw = random.Random(number)
    chains = [
        {
            "text": f"Problem {number}, é.\n\nSo \\boxed{{{draw.randrange(3)}}}",
            "token_logprobs": [-draw.expovariate(3) for _ in range(draw.randrange(40, 200))],
            "answer_logprob": -draw.random(),
            "step_scores": [draw.random(), draw.random()],
        }
        for _ in range(k)
    ]
    return {"question": f"Question {number}", "answer": "1", "candidates": chains}


PROBLEMS = [problem(number) for number in range(20)]
QUESTIONS = [p["question"] for p in PROBLEMS]
LINES = [json.dumps(p, ensure_ascii=False) for p in PROBLEMS]


def replaying(tmp_path, content, **keys):
    (tmp_path / "pool.jsonl").write_bytes(content if isinstance(content, bytes) else content.encode())
    return Orchestrator(f"replay:{tmp_path / 'pool.jsonl'}", **{"k": 8, "strategy": "picsar", **keys})


def test_pruning_is_measured_on_a_replay(tmp_path):
    orchestrator = replaying(tmp_path, "\n".join(LINES))
    pruned, full = orchestrator.solve_many(QUESTIONS), orchestrator.replace(prune=False).solve_many(QUESTIONS)
    for recorded, few, every in zip(PROBLEMS, pruned, full, strict=True):
        totals = [sum(chain["token_logprobs"]) + chain["answer_logprob"] for chain in recorded["candidates"]]
        assert few.selected == every.selected == totals.index(max(totals))
        assert [c.text for c in every.candidates] == [chain["text"] for chain in recorded["candidates"]]
        assert few.text == every.text
    assert sum(r.usage.generated_tokens for r in pruned) < 0.65 * sum(r.usage.generated_tokens for r in full)
    assert sum(r.usage.evaluator_calls for r in pruned) <= 1.5 * len(PROBLEMS)


def test_recorded_step_scores_rerank(tmp_path):
    result = replaying(tmp_path, LINES[0], strategy="prm", prm="replay").solve(QUESTIONS[0])
    lowest = [min(chain["step_scores"]) for chain in PROBLEMS[0]["candidates"]]
    assert result.selected == lowest.index(max(lowest))


def test_other_seeds_draw_other_chains_with_their_own_scores(tmp_path):
    orchestrator = replaying(tmp_path, "\n".join(LINES), prune=False)

    def order(number, seed, k=8):
        recorded = PROBLEMS[number]["candidates"]
        chains = orchestrator.replace(seed=seed, k=k).solve(QUESTIONS[number]).candidates
        found = [[chain["token_logprobs"] for chain in recorded].index(c.token_logprobs) for c in chains]
        assert [c.scores["answer_logprob"] for c in chains] == [recorded[at]["answer_logprob"] for at in found]
        return found

    orders = [order(0, 0), order(0, 1), order(0, 2), order(1, 1)]
    assert [sorted(found) for found in orders] == [orders[0]] * 4
    assert len(set(map(tuple, orders))) == 4
    assert order(0, 1, k=3) == orders[1][:3]


def test_a_file_saved_on_windows_reads_like_a_clean_one(tmp_path):
    content = "\ufeff" + "\r\n\r\n".join([*LINES[:2], LINES[0]]) + "\r\n"
    results = replaying(tmp_path, content).solve_many(QUESTIONS[:2])
    assert [result.text[:12] for result in results] == ["Problem 0, é", "Problem 1, é"]


def test_a_question_is_found_however_its_accents_and_line_ends_are_spelled(tmp_path):
    content = json.dumps({"question": "Cafe\u0301?\r\nWell? ", "candidates": [{"text": "7"}]})
    assert replaying(tmp_path, content, strategy="greedy").solve("Caf\u00e9?\nWell?").answer == "7"


def line(**chain):
    return json.dumps({"question": "Q", "candidates": [{"text": "1", **chain}]})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no problems"),
        (LINES[0] + "\n{", "line 2"),
        (LINES[0].encode("utf-16"), "UTF-8"),
        (LINES[0].encode("cp1252"), "UTF-8"),
        (json.dumps(PROBLEMS[0], indent=1), "one JSON object per line"),
        (line(token_logprobs=[0.5]), "token_logprobs.0"),
        (line(token_logprobs=[-9999]), "token_logprobs.0"),
        ('{"question": "Q", "answer": "1", "output": "1"}', "no chains; .* found 'question', 'answer', 'output'"),
        ('{"title": "Q", "completions": ["1"]}', "line 1: no question"),
        ('["1", "2"]', "item 1: expected an object"),
        ('{"question": "Q", "completions": []}', "line 1: it has no chains"),
        ('{"question": "Q", "completions": [7]}', "completions.0.text"),
        ('{"question": "Q", "completions": ["1"], "finish_reasons": []}', "1 completions, but 0"),
        ('{"doc": {"question": "Q"}, "resps": [[["-1.5", "False"]]]}', "generate_until"),
        (line(token_logprobs=[-1], tokens=5), "tokens is 5"),
        (line(step_scores=[3.5]), "step_scores.0"),
        (line(), "only 1 chains"),
        (LINES[0], "no chains for the question"),
    ],
)
def test_a_faulty_file_gets_a_message_that_names_the_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        replaying(tmp_path, content, strategy="sc").solve("Q")


@pytest.mark.parametrize("strategy", ["picsar", "usc", "prm"])
def test_what_was_not_recorded_is_refused(tmp_path, strategy):
    with pytest.raises(ConfigError, match="cannot"):
        replaying(tmp_path, line(), strategy=strategy, k=1).solve("Q")


@given(st.lists(st.tuples(st.integers(0, 150), st.binary(max_size=3)), max_size=4))
def test_a_damaged_file_is_read_or_refused_but_never_crashes(tmp_path_factory, edits):
    content = bytearray(line(token_logprobs=[-1.5, -2], answer_logprob=-1, step_scores=[0.5], tokens=2).encode())
    for at, replacement in edits:
        content[at : at + 2] = replacement
    path = tmp_path_factory.getbasetemp() / "damaged.jsonl"
    path.write_bytes(content)
    try:
        assert Replay(str(path)).capabilities
    except OrchestratorError as error:
        assert "damaged.jsonl" in str(error)


def test_a_recording_waits_for_a_live_evaluator_so_that_pruning_still_shows(tmp_path):
    class Slow:
        async def score(self, request):
            await asyncio.sleep(0.05)
            return Chunk(logprobs=[PROBLEMS[0]["candidates"][request.origin.index]["answer_logprob"]])

    recorded = replaying(tmp_path, LINES[0]).solve(QUESTIONS[0])
    live = replaying(tmp_path, LINES[0], evaluator=Slow()).solve(QUESTIONS[0])
    assert live.usage.generated_tokens == recorded.usage.generated_tokens
    assert any(candidate.finish_reason == "pruned" for candidate in live.candidates)
