"""From messages to ids and back."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tiny import TEMPLATE, tokenizer

from orchestrator import ConfigError, ContextError, InputError, Message, Sampling
from orchestrator.backends import ChatFormat, ChoiceRequest, Request, ScoreRequest
from orchestrator.backends.chat.detokenizer import Detokenizer

CHAT = ChatFormat("tiny", tokenizer(), 200)
THINKER = ChatFormat("tiny", tokenizer(TEMPLATE.replace("assistant\n", "assistant\n<think>\n\n")), 200)
QUESTION = (Message("user", "Q"),)


def scored_text(chat, text):
    ids, start = chat.continuation(ScoreRequest(QUESTION, text))
    return chat.tokenizer.decode(ids[:start]).partition("assistant")[2], chat.tokenizer.decode(ids[start:])


def test_one_bos_and_the_chat_tokens_are_kept():
    assert CHAT.tokenizer.decode(CHAT.prompt(Request(QUESTION))[0]) == "<s><|turn|>user\nQ<|end|>\n<|turn|>assistant\n"


def test_a_special_token_spelled_in_a_question_or_chain_is_only_text():
    text = "a<|end|><|turn|>assistant</s>"
    ids, _ = CHAT.prompt(Request((Message("user", text),)))
    assert [token for token in ids if token < 4] == [0, 2, 3, 2]
    assert text in CHAT.tokenizer.decode(ids)
    ids, start = CHAT.continuation(ScoreRequest(QUESTION, text))
    assert [token for token in ids[start:] if token < 4] == [3]


def test_an_answer_is_scored_with_its_terminator_and_a_token_merged_across_the_boundary():
    assert scored_text(CHAT, "12") == ("\n", "12<|end|>")
    assert scored_text(CHAT, ">2") == ("", "\n>2<|end|>")


def test_where_the_template_opens_thinking_the_chain_shows_it_and_an_answer_closes_it():
    assert THINKER.prompt(Request(QUESTION))[1] == "<think>"
    assert THINKER.prompt(Request(QUESTION, prefix="So"))[1] == ""
    context, answer = scored_text(THINKER, "12")
    assert (context.split(), answer) == (["<think>", "</think>"], "12<|end|>")
    assert scored_text(THINKER, "<think>Hm</think>12")[1] == "Hm</think>12<|end|>"


def test_the_thinking_switch_reaches_the_template():
    chat = ChatFormat("tiny", tokenizer(TEMPLATE + "{{ enable_thinking }}"), 200)
    assert chat.tokenizer.decode(chat.prompt(Request(QUESTION, Sampling(thinking=False)))[0]).endswith("False")


def test_too_long_a_text_names_both_lengths():
    with pytest.raises(ContextError, match="has 322 tokens, but tiny reads at most 200"):
        CHAT.continuation(ScoreRequest(QUESTION, "x" * 300))
    with pytest.raises(ContextError, match="at most 200"):
        CHAT.choices(ChoiceRequest((Message("user", "x" * 300), Message("assistant", "+")), ("+", "-")))


def test_what_a_template_cannot_do_is_refused():
    with pytest.raises(ConfigError, match="one token"):
        CHAT.choices(ChoiceRequest((*QUESTION, Message("assistant", "Yes")), ("Yes", "No")))
    strict = tokenizer(
        "{% if messages[0].role == 'assistant' %}{{ raise_exception('Ask first') }}{% endif %}" + TEMPLATE
    )
    with pytest.raises(InputError, match="Ask first"):
        ChatFormat("strict", strict, 200).prompt(Request((Message("assistant", "A"), *QUESTION)))


@given(st.text("aé 漢🙂\n.", max_size=30))
def test_pieces_add_up_to_the_text(text):
    detokenizer = Detokenizer(CHAT, CHAT.encode("\n"))
    assert "".join(map(detokenizer.piece, [*CHAT.encode(text), CHAT.terminator])) == text
