"""Cut a reply where the model's turn ends. Unstopped, a model goes on to ask and answer questions of its own."""

import re

from .statements import has_box, stated

_TOKENS = """
    <|im_end|> <|eot_id|> <|eom_id|> <|eot|> <|endoftext|> <|end_of_text|> <|end_of_turn|> <|END_OF_TURN_TOKEN|>
    <|return|> <|end|> <end_of_turn> <turn|> <eos> </s> <seed:eos> <｜end▁of▁sentence｜> [|endofturn|]
    <|im_start|>user <|start_header_id|>user <|header_start|>user <|start_of_role|>user <|start|>user <|user|>
    <start_of_turn>user <|turn>user <｜User｜> [|user|] [INST]
"""
_TOKEN = re.compile("|".join(map(re.escape, _TOKENS.split())))
_INITIALS = {token[0] for token in _TOKENS.split()}
_NEXT_CHANNEL = re.compile(r"<\|end\|>\s*<\|(?:start\|>assistant|channel\|>)")
_NEXT_QUESTION = re.compile(r"\n[#* ]{0,6}(?:(?:User|USER|Human|Question|Q|Problem|Instruction)\**:|user\r?\n)")
_NEARBY = 400


def before_end_token(text: str) -> str:
    """Up to the first special token that ends the turn or begins the user's."""
    if not any(map(text.__contains__, _INITIALS)):
        return text
    return next((text[: token.start()] for token in _TOKEN.finditer(text) if _ends_turn(token)), text)


def before_next_question(text: str) -> str:
    """Up to a "User:" or "Question:" line that follows an answer. A reply that began by asking one is left whole."""
    question = _NEXT_QUESTION.search("\n" + text)
    if not question:
        return text
    reply = text[: question.start()].rstrip()
    ending = reply[-_NEARBY:]
    return reply if has_box(ending) or any(stated(ending)) else text


def _ends_turn(token: re.Match[str]) -> bool:
    """Not between gpt-oss's channels, at the end of HTML's strike-through, or inside quotes."""
    text = token.string
    before = text[max(0, token.start() - _NEARBY) : token.start()].rpartition("\n")[2]
    after = text[token.end() : token.end() + _NEARBY].partition("\n")[0]
    is_quoted = any(before.count(quote) % 2 and quote in after for quote in '`"')
    is_html = token[0] == "</s>" and before.rfind("<s>") > 0
    return not (is_quoted or is_html or _NEXT_CHANNEL.match(text, token.start()))
