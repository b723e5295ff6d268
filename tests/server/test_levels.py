"""Choosing among an agent's replies, through the SDK."""

import json
import random

import pytest
from forking import Segments, Words

from orchestrator import Orchestrator, config
from orchestrator.backends import BackendError, Capability, Chunk, ToolCall
from orchestrator.config.compose import Composer
from orchestrator.config.settings import Settings
from orchestrator.records.problem import Problem
from orchestrator.strategies import PiCSAR

VOTERS = ["auto", "sc", "ac", "adaptive", "cisc", "deepconf", "deepconf_online"]
RANKERS = ["picsar", "p_true", "shortest", "reasoning_only", "answer_only", "self_certainty"]
WHY = "The file cannot be written because the disk that holds it is mounted read-only."
SORRY = "Sorry, I cannot."


def tool(name, *required):
    return {"type": "function", "function": {"name": name, "parameters": {"required": list(required)}}}


def call(name, **arguments):
    return [ToolCall(name, json.dumps(arguments))]


def write(text, path="a.txt"):
    return call("write", path=path, text=text)


def cut_off(text="", calls=()):
    return [Chunk(text, [-1.0], "length", tool_calls=calls)]


TASK = Problem("Do it.", [tool("write", "path", "text"), tool("delete", "path")])
CHAT = Problem("Do it.")
DELETE, NO_TEXT = call("delete", path="a.txt"), call("write", path="a.txt")
NOTES = [write(text) for text in ("Buy milk today.", "Buy milk and eggs today.", "Buy milk and eggs.", "Call Ada.")]
BROKEN = [ToolCall("write", '{"path": ')]


@pytest.fixture(scope="module")
def strategies():
    composer = Composer(Settings, None, None)
    return {
        name: config.instantiate(composer.tree([], {"strategy": name})["strategy"], "") for name in VOTERS + RANKERS
    }


@pytest.fixture
def solve(script, strategies):
    script.capabilities |= {Capability.CONFIDENCES, Capability.CERTAINTIES}
    base = Orchestrator(script, answer="text")

    def solve(replies, strategy="sc", problem=TASK, delays=None, **keys):
        script.reset(*replies).delays = delays
        return base.replace(strategy=strategies.get(strategy, strategy), **{"k": len(replies)} | keys).solve_many(
            [problem]
        )[0]

    return solve


def chosen(result):
    return result.winner and (result.winner.tool_calls or result.text)


@pytest.mark.parametrize(
    ("problem", "replies", "best"),
    [
        (TASK, ["Done.", NOTES[0], "Done.", *NOTES[1:]], NOTES[1]),
        (TASK, ["Done.", *[NO_TEXT] * 5], NO_TEXT),
        (TASK, [BROKEN, call("save"), NO_TEXT, "Done.", [ToolCall("", "")]], NO_TEXT),
        (TASK, [DELETE, *NOTES[:3]], NOTES[1]),
        (TASK, [DELETE, NO_TEXT, NO_TEXT, NOTES[0]], NOTES[0]),
        (TASK, [call("save"), call("save"), DELETE], DELETE),
        (TASK, [write("x", "a/1"), write("x", "b/2"), write("y", "b/2"), write("x", "c/3")], write("x", "b/2")),
        (TASK, [NOTES[0], NOTES[0] + DELETE, DELETE + NOTES[0]], NOTES[0] + DELETE),
        (TASK, [SORRY, DELETE, WHY, NOTES[0], WHY, WHY], WHY),
        (TASK, ["Done.", DELETE, "I wrote the file.", "I wrote the file."], "I wrote the file."),
        (TASK, ["Done.", cut_off(calls=BROKEN), cut_off('<tool_call>{"name": "wri')], None),
        (Problem("Do it.", TASK.tools, "required"), ["Done.", "Done.", DELETE], DELETE),
        (CHAT, [SORRY, WHY, "No.", WHY, "Done.", WHY, "Yes."], WHY),
        (CHAT, [SORRY, *[f"{WHY}\nAnswer: no"] * 3], f"{WHY}\nAnswer: no"),
        (CHAT, ["No.", "It is read-only.", "It is read-only."], "It is read-only."),
    ],
)
def test_every_strategy_decides_in_levels(solve, problem, replies, best):
    for strategy in VOTERS + RANKERS:
        assert chosen(solve(replies, strategy, problem)) == best, strategy


def test_an_invalid_call_has_no_answer_and_no_confidence(solve):
    result = solve([NO_TEXT] * 3)
    assert (result.answer, result.confidence) == (None, 0) and "no such call is valid" in result.reason


@pytest.mark.parametrize(("strategy", "chains"), [("sc", 5), ("picsar", 5), ("adaptive", 3), ("ac", 4), ("greedy", 1)])
def test_sampling_stops_once_the_call_is_settled(solve, strategy, chains):
    result = solve([DELETE], strategy, k=9)
    assert (chosen(result), len(result.candidates), result.usage.evaluator_calls) == (DELETE, chains, 0)


def test_the_strategy_breaks_a_tie(solve):
    likely = [Chunk("", [-0.1], "stop", tool_calls=DELETE)]
    assert chosen(solve([NOTES[0], likely], PiCSAR())) == DELETE
    assert "a tie with" in solve([NOTES[0], likely]).reason


def test_a_scorer_that_the_user_names_decides_by_itself(solve):
    assert chosen(solve([*NOTES, DELETE], "auto", prm=lambda _, reply: float("delete" in reply))) == DELETE


def test_a_strategy_that_forks_runs_to_its_own_end():
    orchestrator = Orchestrator(Words(), strategy=Segments(({"max_tokens": 1},)), answer="text")
    results = orchestrator.solve_many(list("ABCDEFGH"))
    assert max(len(result.candidates) for result in results) > 1
    assert all(result.winner is result.candidates[-1] for result in results)


def test_a_tool_request_gets_only_an_instruction_that_the_user_wrote(script):
    for answer in ("math", "text"):
        result = Orchestrator(script.reset(f"Error 30: {WHY}"), answer=answer).solve(TASK)
        assert (script.requests[0].messages, result.text, result.answer) == (TASK.messages, f"Error 30: {WHY}", None)
    Orchestrator(script.reset(), answer={"name": "math", "instruction": "Box it."}).solve(TASK)
    assert script.requests[0].messages[0].content.endswith("If you call no tool: Box it.")


def test_neither_arrival_nor_pruning_changes_the_choice(solve):
    words = ["Paris", "paris.", "Lyon", SORRY, WHY, f"So {WHY}", f"{WHY}\nAnswer: Lyon", "Hm.\nAnswer: Nice", ""]
    words += [cut_off("Well"), BackendError("down")]
    calls = [*NOTES, DELETE, DELETE, NO_TEXT, BROKEN, call("save"), cut_off(calls=BROKEN)]
    rng = random.Random(0)
    for _ in range(150):
        problem, kinds = rng.choice([(CHAT, words), (TASK, words + calls), (TASK, calls)])
        replies = ["Paris", *rng.choices(rng.sample(kinds, 4), k=rng.randint(0, 8))]
        rng.shuffle(replies)
        strategy = rng.choice(["sc", "picsar", "adaptive", "ac", "shortest", "cisc"])
        outcomes = set()
        for prune in (False, True, True):
            result = solve(replies, strategy, problem, [rng.randrange(40) for _ in replies], prune=prune)
            outcomes.add((result.selected, result.confidence))
        assert len(outcomes) == 1, (strategy, replies)
