"""Separate a model's thinking from its visible reply."""

import re

THINK_OPEN, THINK_CLOSE = "<think>", "</think>"
"""Thinking that a provider sends apart from the reply is put in the chain's text, between these tags."""

MARKERS = {  # what opens a model's thinking, and what closes it
    THINK_OPEN: THINK_CLOSE,
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",  # Magistral
    "◁think▷": "◁/think▷",  # Kimi
    "<|begin_of_thought|>": "<|end_of_thought|>",  # OpenThinker
    "<|START_THINKING|>": "<|END_THINKING|>",  # Command
    "<|channel>thought": "<channel|>",  # Gemma
}
_OPENERS = [*map(re.escape, MARKERS), r"<\|channel\|>(?:analysis|commentary)(?:<\|message\|>)?"]  # the last: gpt-oss
_CLOSERS = [*map(re.escape, MARKERS.values()), r"<\|channel\|>final(?: ?<\|constrain\|>\w{1,20})?<\|message\|>"]
_MARKER = re.compile("|".join(_OPENERS + _CLOSERS))
_OPENER = re.compile("|".join(_OPENERS))
_FRAMING = re.compile(r"<\|(?:start\|>assistant|(?:end|return|(?:begin|end)_of_solution|(?:START|END)_RESPONSE)\|>)")
_END_TOKENS = ("<|im_end|>", "<|eot_id|>", "<|endoftext|>", "<end_of_turn>", "<｜end▁of▁sentence｜>")
# gpt-oss decoded without special tokens glues the channel's name to the text: "analysisWe need".
_BARE_ANALYSIS = re.compile(r"analysis(?=[A-Z])")
_BARE_FINAL = "assistantfinal"
_LONGEST_MARKER = 64


def split_thinking(text: str) -> tuple[str, str]:
    """Return (thinking, visible). Unfinished thinking leaves nothing visible.

    A closing marker alone ends a block that the prompt opened.
    """
    text = text.rstrip()
    text = next((text.removesuffix(token) for token in _END_TOKENS if text.endswith(token)), text)
    if text.startswith("analysis") and (_BARE_FINAL in text or _BARE_ANALYSIS.match(text)):
        thought, _, reply = text.removeprefix("analysis").partition(_BARE_FINAL)
        return thought.strip(), reply.strip()
    thinking: list[str] = []
    visible: list[str] = []
    position, is_open = 0, False
    for marker in _MARKER.finditer(text):
        if _is_quoted(marker):
            continue
        opens = bool(_OPENER.match(marker[0]))
        (visible if opens and not is_open else thinking).append(text[position : marker.start()])
        position, is_open = marker.end(), opens
    if position == 0:
        return "", text.strip()
    (thinking if is_open else visible).append(text[position:])
    return _join(thinking), "" if is_open else _join(visible)


def after_thinking(text: str) -> str:
    """Without the block of thinking that it begins with. Markers further on are left as text."""
    start = text.lstrip()
    return next((start.partition(close)[2] for opener, close in MARKERS.items() if start.startswith(opener)), text)


def is_thinking(text: str) -> bool:
    """Whether what comes next is thinking too."""
    return not split_thinking(text + " .")[1]


def may_end_thinking(text: str, start: int, end: int) -> bool:
    """False only if no marker ends in this stretch. It reads little else, however long the text."""
    stretch = text[max(0, start - _LONGEST_MARKER) : end]
    return _BARE_FINAL in stretch or bool(_MARKER.search(stretch))


def _is_quoted(marker: re.Match[str]) -> bool:
    """A reply may talk about the markers, as in `<think>`, or hold one as a JSON string."""
    before = marker.string[marker.start() - 1 : marker.start()]
    return before in ("`", '"', "'") and marker.string.startswith(before, marker.end())


def _join(parts: list[str]) -> str:
    return "\n".join(filter(None, (_FRAMING.sub("", part).strip() for part in parts)))
