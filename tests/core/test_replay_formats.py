"""Other tools' recordings: lists of completions, lm-evaluation-harness samples, and batch output."""

import json
import random
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator import ConfigError, InputError, Orchestrator, OrchestratorError
from orchestrator.backends import Replay
from orchestrator.backends.replay import recorded_dataset

BASE = Orchestrator(strategy="sc", prune=False)
SUM, PRODUCT = "What is 2 plus 3?", "What is 2 times 3?"


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(name, *rows):
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return name


def chains(path, question, k, **keys):
    return BASE.replace(generator=Replay(path, **keys), k=k).solve(question).candidates


def texts(path, question, k=1, **keys):
    return [chain.text for chain in chains(path, question, k, **keys)]


def cells(path):
    return [row for _, row in recorded_dataset(Path(path)).rows]


@pytest.mark.parametrize(
    "rows",
    [
        [{"problem": SUM, "answer": "5", "completions": ["5", "6"]}],
        [{"Question": SUM, "solution": "5", "code": ["print(5)"], "response": ["5", "6"], "pred": ["5", "6"]}],
        [{"prompt": [{"role": "user", "content": SUM}], "outputs": [{"text": "5"}, {"content": "6"}]}],
        [{"messages": [{"role": "user", "content": SUM}, {"role": "assistant"}], "generations": ["5", "6"]}],
        [
            {"prompt": SUM, "completion": "5"},
            {"prompt": PRODUCT, "completion": "7"},
            {"prompt": SUM, "completion": "6"},
        ],
        [{"question": SUM, "candidates": [{"text": "5"}]}, {"question": SUM, "candidates": [{"text": "6"}]}],
    ],
)
def test_lists_of_completions(rows, tmp_path):
    (tmp_path / "list.json").write_text(json.dumps(rows, indent=2))
    assert texts(save("pool.jsonl", *rows), SUM, 2) == texts("list.json", SUM, 2) == ["5", "6"]
    assert recorded_dataset(tmp_path / "pool.jsonl") is None


def test_equal_completions_each_count_and_a_cut_one_does_not_vote():
    assert texts(save("rows.jsonl", *[{"prompt": SUM, "completion": "5"}] * 2), SUM, 2) == ["5", "5"]
    row = {"problem": SUM, "generations": ["5", "6", None], "finish_reasons": ["stop", "length", None]}
    found = chains(save("pool.jsonl", row | {"completion_tokens": [3, 9, 0]}), SUM, 3)
    assert [(c.answer, c.finish_reason, c.tokens) for c in found] == [
        ("5", "stop", 3),
        (None, "length", 9),
        (None, "error", 0),
    ]


def sample(id, doc, prompt, replies, target="5", filter="none"):
    arguments = {"gen_args_0": {"arg_0": prompt, "arg_1": {"until": ["Q:"]}}}
    return {"doc_id": id, "doc": doc, "target": target, "arguments": arguments, "resps": [replies], "filter": filter}


def test_harness_samples_count_once_whatever_the_filters():
    doc = {"question": SUM, "answer": "2+3\n#### 5", "level": 1}
    rows = [sample(0, doc, f"Q: {SUM}\nA:", ["5", "6"], "#### 5", name) for name in ("strict", "flexible")]
    path = save("samples.jsonl", *rows, sample(1, {"sentence": "Six"}, "Digits for: Six", ["6"], "6"))
    assert texts(path, SUM, 2) == ["5", "6"] and texts(path, "Digits for: Six") == ["6"]
    with pytest.raises(InputError, match="only 2 chains"):
        texts(path, SUM, 3)
    assert cells(path) == [
        {"question": SUM, "level": 1, "id": 0, "answer": "#### 5"},
        {"question": "Digits for: Six", "id": 1, "answer": "6"},
    ]


def test_added_options_must_be_those_that_the_model_saw_in_their_order():
    stem, menus = "Which is true?", [["snow is red", "ice is cold"], ["fire is hot", "rain is dry"]]

    def asked(options):
        return f"{stem}\n\nA) {options[0]}\nB) {options[1]}"

    listed = [{"question": stem, "choices": menu, "completions": [menu[0]]} for menu in menus]
    sampled = [
        sample(at, {"question": stem, "choices": menu[::-1]}, f"{stem}\n(A) {menu[0]}\n(B) {menu[1]}", [menu[0]])
        for at, menu in enumerate(menus)
    ]
    for path in (save("pool.jsonl", *listed), save("samples.jsonl", *sampled)):
        assert [texts(path, asked(menu)) for menu in menus] == [["snow is red"], ["fire is hot"]]
        for other in (menus[0][::-1], ["snow is white", "ice is hot"]):
            with pytest.raises(InputError, match="no chains for the question"):
                texts(path, asked(other))


@pytest.mark.parametrize(
    "template",
    [
        "{}\nBox it.",
        "Solve this. {} Think first.",
        "Q: What is 1 plus 1?\nA: 2\n\nQ: {}\nA:",
        "<|user|>{}<|assistant|>",
    ],
)
def test_a_question_is_found_inside_the_prompts_template(template):
    questions = [SUM, f"{SUM} Then add 4.", f"Let x be 1. {SUM}", "What is 2 plus 35?", "What is 2 plus 3"]
    for count in (1, 2, 5):
        path = save("pool.jsonl", *({"prompt": template.format(q), "completions": [q]} for q in questions[:count]))
        assert [texts(path, question)[0] for question in questions[:count]] == questions[:count]
    path = save("pool.jsonl", *({"prompt": template.format(q), "completions": [q]} for q in questions[1:4]))
    for absent in (SUM, "What is 2 plus 3", "What is 1 plus 1?"):
        with pytest.raises(InputError, match="no chains for the question"):
            texts(path, absent)


@pytest.mark.parametrize("asked", ["What is 2 plus 3", "2 plus 3 times 4?", "What is 2 plus 3 times 4? 20"])
def test_part_of_a_question_is_another_question(asked):
    path = save("pool.jsonl", {"question": "What is 2 plus 3 times 4?", "answer": "14", "completions": ["14"]})
    with pytest.raises(InputError, match="no chains for the question"):
        texts(path, asked)


def request(id, question, **body):
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": f"{question}\nBox it."}]
    return {"custom_id": id, "method": "POST", "url": "/v1/chat/completions", "body": body or {"messages": messages}}


def output(id, *choices, **body):
    body = {"choices": [{"index": at, **choice} for at, choice in enumerate(choices)], **body}
    return {"id": "batch_req", "custom_id": id, "response": {"status_code": 200, "body": body}, "error": None}


def choice(text, *logprobs, finish_reason="stop", **message):
    entries = [{"token": t, "logprob": value, "top_logprobs": []} for t, value in zip(text, logprobs, strict=False)]
    logprobs = {"content": entries} if entries else None
    return {"message": {"content": text, **message}, "logprobs": logprobs, "finish_reason": finish_reason}


def test_batch_output_is_paired_with_the_requests_beside_it_in_their_order():
    save("in.jsonl", *(request(f"r{n}", PRODUCT if n == 2 else SUM) for n in range(7)))
    save("earlier.jsonl", request("r0", "Another batch?"))
    outputs = [
        output("r0", choice("=5", -0.5, -0.25), choice("=6", -1, -9999.0)),
        output("r1", choice("5", reasoning="Hm."), usage={"prompt_tokens": 9, "completion_tokens": 30}),
        output("r2", choice("6")),
        output("r3", choice("It i", finish_reason="length")),
        {"custom_id": "r4", "response": {"status_code": 400, "body": None}, "error": {"error": {"message": "long"}}},
        output("r5", choice("", finish_reason="content_filter")),
    ]
    random.Random(0).shuffle(outputs)
    found = chains(save("out.jsonl", *outputs), SUM, 7)
    assert [c.text for c in found] == ["=5", "=6", "<think>Hm.</think>5", "It i", "", "", ""]
    assert [c.finish_reason for c in found] == ["stop"] * 3 + ["length"] + ["error"] * 3
    assert (found[0].token_logprobs, found[0].token_texts) == ([-0.5, -0.25], ["=", "5"])
    assert (found[1].censored, found[2].tokens) == (1, 30)
    assert (found[2].spend.estimated, found[3].spend.estimated) == (False, True)
    assert [word in c.error for word, c in zip(("long", "filter", "no output"), found[4:], strict=True)] == [True] * 3
    rows = cells("out.jsonl")
    assert rows == cells("in.jsonl") and [row["id"] for row in rows] == ["r0", "r2"]
    assert texts("out.jsonl", rows[1]["messages"]) == texts("out.jsonl", PRODUCT) == ["6"]


def test_log_probs_that_leave_out_the_thinking_never_rank_chains():
    usage = {"prompt_tokens": 9, "completion_tokens": 50, "completion_tokens_details": {"reasoning_tokens": 48}}
    path = save("both.jsonl", request("a", SUM), output("a", choice("=5", -0.5, -0.25), usage=usage))
    assert [(c.text, c.tokens, c.token_logprobs) for c in chains(path, SUM, 1)] == [("=5", 50, [])]
    with pytest.raises(ConfigError, match="cannot"):
        Orchestrator(Replay(path), strategy="reasoning_only", k=1).solve(SUM)


def test_completions_and_responses_bodies():
    logprobs = {"tokens": ["=", "5"], "token_logprobs": [-0.5, -1], "top_logprobs": None}
    said = {"type": "output_text", "text": "6", "logprobs": [{"token": "6", "logprob": -2, "top_logprobs": []}]}
    items = [{"type": "reasoning", "summary": []}, {"type": "message", "content": [said]}]
    cut = {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    path = save(
        "both.jsonl",
        request("a", SUM, prompt=SUM),
        request("b", SUM, input=[{"role": "user", "content": [{"type": "input_text", "text": SUM}]}]),
        request("c", SUM, input=SUM),
        output("a", {"text": "=5", "logprobs": logprobs, "finish_reason": "stop"}),
        output("b", output=items, status="completed", usage={"input_tokens": 9, "output_tokens": 1}),
        output("c", output=items, **cut),
    )
    assert [(c.text, c.token_logprobs, c.finish_reason) for c in chains(path, SUM, 3)] == [
        ("=5", [-0.5, -1], "stop"),
        ("6", [-2], "stop"),
        ("6", [-2], "length"),
    ]


def test_a_request_file_is_never_guessed():
    path = save("out.jsonl", output("a", choice("5")))
    with pytest.raises(InputError, match=r"none in its folder fits.*generator.requests"):
        texts(path, SUM)
    save("one.jsonl", request("a", SUM))
    save("two.jsonl", request("a", PRODUCT))
    with pytest.raises(InputError, match=r"one.jsonl and two.jsonl both fit"):
        texts(path, SUM)
    assert texts(path, SUM, requests="one.jsonl") == ["5"]
    with pytest.raises(InputError, match="no request with the custom_id 'a'"):
        texts(path, SUM, requests=save("three.jsonl", request("b", SUM)))
    with pytest.raises(InputError, match="name its output file"):
        texts("one.jsonl", SUM)


def test_a_failed_request_that_was_sent_again_counts_once():
    failed = {"custom_id": "a", "response": None, "error": {"code": "batch_expired", "message": "expired"}}
    for outputs in ([failed, output("a", choice("5"))], [output("a", choice("5")), failed]):
        assert texts(save("both.jsonl", request("a", SUM), *outputs), SUM) == ["5"]
    with pytest.raises(InputError, match="line 3: the custom_id 'a' was used before"):
        texts(save("both.jsonl", request("a", SUM), *[output("a", choice("5"))] * 2), SUM)


def places(node):
    for key in list(node) if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from places(node[key])


@given(st.integers(0, 2), st.integers(0, 99), st.sampled_from([None, 7, -1.5, "x", [], [None], {}, {"a": 1}]))
def test_a_value_of_another_type_is_read_or_refused_but_never_crashes(tmp_path_factory, which, at, value):
    rows = [
        [request("a", SUM), output("a", choice("=5", -1, -2), usage={"prompt_tokens": 9, "completion_tokens": 2})],
        [sample(0, {"question": SUM}, SUM, ["5"])],
        [{"prompt": [{"role": "user", "content": SUM}], "outputs": [{"text": "5"}], "finish_reasons": ["stop"]}],
    ][which]
    found = list(places(rows))
    node, key = found[at % len(found)]
    node[key] = value
    path = save(tmp_path_factory.getbasetemp() / "odd.jsonl", *rows)
    try:
        assert isinstance(texts(str(path), SUM)[0], str)
    except OrchestratorError as error:
        assert str(error)
