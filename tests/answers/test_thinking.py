import pytest

from orchestrator.answers import (
    ChoiceAnswer,
    JsonAnswer,
    LabelAnswer,
    MathAnswer,
    TextAnswer,
    read_answer,
    split_thinking,
)
from orchestrator.backends.thinking import closing_for

CONVENTIONS = [
    ("<think>\n", "\n</think>\n\n"),
    ("<thinking>", "</thinking>"),
    ("<seed:think>", "</seed:think>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<|begin_of_thought|>", "<|end_of_thought|><|begin_of_solution|>"),
    ("<|channel>thought\n", "<channel|>"),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
    ("<|START_THINKING|>", "<|END_THINKING|><|START_RESPONSE|>"),
    ("<think>", "</think><response>"),
    ("analysis", "assistantfinal"),
]
ANALYSIS, NEXT = "<|channel|>analysis<|message|>", "<|end|><|start|>assistant"
CALL = "<|start|>assistant<|channel|>commentary to=functions.f <|constrain|>json<|message|>{}"


@pytest.mark.parametrize(("opener", "closer"), CONVENTIONS)
def test_finished_and_unfinished_thinking(opener, closer):
    thinking = f"{opener}We add."
    assert split_thinking(f"{thinking}{closer}Done.") == ("We add.", "Done.")
    assert split_thinking(thinking) == ("We add.", "")
    assert split_thinking(f"{thinking}{closing_for(thinking)}Done.") == ("We add.", "Done.")
    assert closing_for(thinking + closer) is closing_for(f"{thinking}{closer}Done.") is None


def test_channels_can_be_closed_after_any_token():
    tokens = [
        "<|channel|>",
        "analysis",
        "<|message|>",
        "Hm",
        "<|end|>",
        "<|start|>",
        "assistant",
        "<|channel|>",
        "final",
    ]
    for count in range(1, len(tokens) + 1):
        text = "".join(tokens[:count])
        assert split_thinking(text)[1] == ""
        assert split_thinking(f"{text}{closing_for(text)}Done.") == ("Hm" * (count > 3), "Done.")


ORDINARY = [
    "Plain.",
    "analysis of the data",
    "analysisResult = run(data)",
    "analysisUser is the name of the variable.",
    "Put your reasoning in <thinking> tags.",
    "Put it between <thinking> and </thinking>, then answer.",
    "<thinking> tags hold the reasoning.",
    "<think> and </think> enclose it.",
    "Qwen writes `<think>` first.",
    "It ends with </think> and then answers.",
    "Close the block with </think>",
    "</think> is the closing tag.",
    "re.sub(r'<think>.*?</think>', '', text)",
    "Use ^(.*)</think>(.*)$ for that.",
    "Strip it with `.*</think>\\s*` first.",
    "reply = text.split('</think>')[-1]",
    "Like so:\n```\nHmm.\n</think>\nDone.\n```",
    "The format is:\n<think>\nsteps\n</think>\nanswer",
    "The format is <think>steps</think>",
    '{"tag": "</think>"}',
    '{"text": "a</think>B"}',
    "[THINK about it] first.",
    "Its header is <|channel|>analysis<|message|> and it ends with <|end|>.",
]


@pytest.mark.parametrize("reply", ORDINARY)
def test_an_ordinary_reply_is_kept_whole(reply):
    assert split_thinking(reply) == ("", reply)
    assert closing_for(reply) is None
    for opener, closer in CONVENTIONS:
        assert split_thinking(f"{opener}Hmm.{closer}{reply}") == ("Hmm.", reply)


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("Opened by the prompt.</think>Done.", ("Opened by the prompt.", "Done.")),
        ("Opened, with `<think>`.\n</think>\n\nso, done", ("Opened, with `<think>`.", "so, done")),
        ("Opened. </thought> Done.", ("Opened.", "Done.")),
        (f"Opened.{NEXT}<|channel|>final<|message|>Done.", ("Opened.", "Done.")),
        ("</think>\n\nDone.", ("", "Done.")),
        ("It is 4.</think>", ("", "It is 4.")),
        ("<think>3?</think>\nIt is 4.\n</think>\n", ("3?", "It is 4.")),
        ("<think>3?</think>It is 4.</think> Yes.", ("3?", "It is 4.</think> Yes.")),
        ("<think>a</think>\n<think>b</think>c", ("a\nb", "c")),
        ("<think>a</think>b<think>c", ("a", "b<think>c")),
        ('<think>Say "hi"</think>"hi"', ('Say "hi"', '"hi"')),
        ("<think><think>a</think>b", ("a", "b")),
        ("<think>Not `</think>` nor [/THINK] yet", ("Not `</think>` nor [/THINK] yet", "")),
        ("<think>a</think><response>b</response>", ("a", "b")),
        ("<response>b</response>", ("", "<response>b</response>")),
        ("<|channel|>final <|constrain|>json<|message|>{}<|return|>", ("", "{}")),
        (f"{ANALYSIS}a{NEXT}<|channel|>commentary<|message|>b<|end|>{CALL}", ("a\nb", CALL)),
    ],
)
def test_split(text, parts):
    assert split_thinking(text) == parts


@pytest.mark.parametrize(
    ("kind", "early", "final"),
    [
        (MathAnswer(), "1", "2"),
        (ChoiceAnswer(), "A", "B"),
        (LabelAnswer(labels=["cat", "dog"]), "cat", "dog"),
        (JsonAnswer(), "[1]", "[2]"),
        (TextAnswer(), "Oslo", "Bern"),
    ],
)
def test_no_kind_reads_the_thinking(kind, early, final):
    assert read_answer(kind, f"<think>Answer: {early}") is None
    assert read_answer(kind, f"<think>Answer: {early}</think>") is None
    assert read_answer(kind, f"Answer: {early}</think>{final}").value == final
