"""Separates a model's thinking from its visible reply. Thinking stands at the start; a marker further on is text."""

import re
from typing import NamedTuple

THINK_OPEN, THINK_CLOSE = "<think>", "</think>"
"""Thinking that a provider sends apart from the reply is put at the start of the chain's text, between these tags."""


class Block(NamedTuple):
    """One family's markup for thinking."""

    opener: str
    closer: str
    closing: str  # the closer as the model writes it, up to the first word of the reply


_FINAL = "<|channel|>final<|message|>"
CHANNELS = Block("<|channel|>analysis<|message|>", "<|end|>", f"<|end|><|start|>assistant{_FINAL}")  # gpt-oss
TAGS = (
    Block(THINK_OPEN, THINK_CLOSE, f"\n{THINK_CLOSE}\n\n"),
    Block("<thinking>", "</thinking>", "\n</thinking>\n\n"),
    Block("<thought>", "</thought>", "\n</thought>\n\n"),  # EXAONE
    Block("<seed:think>", "</seed:think>", "</seed:think>"),
    Block("[THINK]", "[/THINK]", "[/THINK]"),  # Magistral
    Block("◁think▷", "◁/think▷", "◁/think▷"),  # Kimi
    Block("<|begin_of_thought|>", "<|end_of_thought|>", "\n\n<|end_of_thought|>\n\n<|begin_of_solution|>\n\n"),
    Block("<|START_THINKING|>", "<|END_THINKING|>", "<|END_THINKING|><|START_RESPONSE|>"),  # Command
    Block("<|channel>thought", "<channel|>", "\n<channel|>"),  # Gemma
)
_FRAMES = {  # around a reply that follows thinking
    "<|begin_of_solution|>": "<|end_of_solution|>",
    "<|START_RESPONSE|>": "<|END_RESPONSE|>",
    "<response>": "</response>",  # Granite
}
_END_TOKENS = ("<|im_end|>", "<|eot_id|>", "<|endoftext|>", "<end_of_turn>", "<｜end▁of▁sentence｜>", "<|return|>")
_CLOSER = re.compile("|".join(re.escape(block.closer) for block in TAGS))
_LONGEST_MARKER = 64

# A message of gpt-oss's has a header that names its channel and, for a tool call, its recipient.
HEADER = re.compile(
    r"(?:<\|start\|>assistant|^)(?: ?to=[\w.-]+)?<\|channel\|>(?P<channel>\w*)(?:[\w .=-]|<\|constrain\|>){0,200}"
    r"(?:<\|message\|>|\Z)"
)
# Decoded without special tokens, a channel's name is glued to the text: "analysisWe need ...assistantfinal".
_BARE_FINAL = "assistantfinal"
_BARE_ANALYSIS = re.compile(r"analysis(?:We|The|This|I|Let|Let's|Need|User(?= asks| wants| says)) [a-z]")

_SPOKEN_OF = re.compile(r" (?:tags?\b|blocks?\b|is (?:an?|the) |and \S?/)")  # "<think> tags wrap the reasoning"
_WORD_BEFORE = re.compile(r"(?:[\w,:] +|[(\[{|\\=])\Z")
_WORD_AFTER = re.compile(r" +[a-z]|[.,;:)\]}|?]|\(\.[*+]|\(\?|\\s")  # prose, or a regular expression, goes on
_OPEN_QUOTE = re.compile(r"(?<![^\s(\[{:,=])[`\"']")


def split_thinking(text: str) -> tuple[str, str]:
    """Return (thinking, visible). Unfinished thinking leaves nothing visible."""
    text = text.rstrip()
    text = next((text.removesuffix(token) for token in _END_TOKENS if text.endswith(token)), text)
    thoughts, reply, _ = _parse(text)
    reply = reply.strip()
    if thoughts:
        for opener, closer in _FRAMES.items():
            if reply.startswith(opener):
                reply = reply.removeprefix(opener).removesuffix(closer).strip()
    return "\n".join(filter(None, map(str.strip, thoughts))), _without_stray_closer(reply)


def closing_for(text: str) -> str | None:
    """What ends the thinking that a chain is still in, and leads into its reply. None if it is not thinking."""
    return _parse(text)[2]


def block_opened_by(prompt: str) -> Block | None:
    """The block of thinking that a prompt begins at its very end."""
    return next((block for block in TAGS if prompt.rstrip().endswith(block.opener)), None)


def may_end_thinking(text: str, start: int, end: int) -> bool:
    """False only if no marker ends in this stretch. It reads little else, however long the text."""
    stretch = text[max(0, start - _LONGEST_MARKER) : end]
    return _BARE_FINAL in stretch or "<|channel|>" in stretch or bool(_CLOSER.search(stretch))


Parts = tuple[list[str], str, str | None]  # the blocks of thinking, the reply, and what would close the last block


def _parse(text: str) -> Parts:
    start = text.lstrip()
    if HEADER.match(start):
        return _parse_channels(start)
    if start.startswith("analysis") and (_BARE_FINAL in start or _BARE_ANALYSIS.match(start)):
        thought, closer, reply = start.removeprefix("analysis").partition(_BARE_FINAL)
        return [thought], reply, None if closer else _BARE_FINAL
    thoughts: list[str] = []
    while block := _block_begun_by(start):
        end = _find_unquoted(start, block.closer)
        thoughts.append(start[:end].removeprefix(block.opener).lstrip().removeprefix(block.opener))
        if end is None:
            return thoughts, "", block.closing
        start = start[end + len(block.closer) :].lstrip()
    return (thoughts, start, None) if thoughts else _parse_opened_by_prompt(start)


def _block_begun_by(text: str) -> Block | None:
    block = next((block for block in TAGS if text.startswith(block.opener)), None)
    return None if block and _SPOKEN_OF.match(text, len(block.opener)) else block


def _parse_channels(text: str) -> Parts:
    """The reply is the final channel's text, or a tool call with its header. What comes before is thinking."""
    thoughts: list[str] = []
    while header := HEADER.match(text):
        body = text[header.end() :]
        if "to=" in header[0]:
            return thoughts, text, None
        if not header[0].endswith("<|message|>"):
            is_final = _FINAL.startswith(written := header[0].removeprefix("<|start|>assistant"))
            return thoughts, "", _FINAL.removeprefix(written) if is_final else f"<|message|>{CHANNELS.closing}"
        if header["channel"] == "final":
            return thoughts, body.removesuffix(CHANNELS.closer), None
        thought, closer, text = body.partition(CHANNELS.closer)
        thoughts.append(thought)
        if not closer:
            return thoughts, "", CHANNELS.closing
    is_begun = CHANNELS.closing.startswith(written := CHANNELS.closer + text)
    return thoughts, "", CHANNELS.closing.removeprefix(written) if is_begun else _FINAL


def _parse_opened_by_prompt(text: str) -> Parts:
    """A recorded chain may lack its opener. Its closer then has a reply after it, and is not one that it speaks of."""
    blocks = (*TAGS, CHANNELS._replace(closer=CHANNELS.closing))
    block = next((block for block in blocks if block.closer in text), None)
    if block is None or (end := _find_unquoted(text, block.closer)) is None:
        return [], text, None
    thought, reply = text[:end], text[end + len(block.closer) :]
    is_ordinary = _find_unquoted(thought, block.opener) is not None or _is_mentioned(text, end, len(text) - len(reply))
    return ([], text, None) if is_ordinary or not reply.strip() else ([thought], reply, None)


def _without_stray_closer(reply: str) -> str:
    """Some models close their thinking once more at the end of the reply."""
    block = next((block for block in TAGS if reply.endswith(block.closer) and block.opener not in reply), None)
    if block is None or _is_mentioned(reply, len(reply) - len(block.closer), len(reply)):
        return reply
    return reply.removesuffix(block.closer).rstrip()


def _find_unquoted(text: str, marker: str) -> int | None:
    """Thinking too may speak of a marker, as in `</think>`."""
    for found in re.finditer(re.escape(marker), text):
        quote = _OPEN_QUOTE.match(text, max(found.start() - 1, 0))
        if not (quote and text.startswith(quote[0], found.end())):
            return found.start()
    return None


def _is_mentioned(text: str, start: int, end: int) -> bool:
    """Whether the marker from `start` to `end` is a word of a sentence, or stands inside code or a string."""
    before, after = text[:start], text[end:]
    left, right = before.rpartition("\n")[2], after.partition("\n")[0]
    is_fenced = before.count("```") % 2 and after.count("```") % 2
    is_quoted = any(left.count(quote) % 2 and right.count(quote) % 2 for quote in '`"')
    return bool(is_fenced or is_quoted or _WORD_BEFORE.search(left[-_LONGEST_MARKER:]) or _WORD_AFTER.match(right))
