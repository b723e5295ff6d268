"""The grammar of a reply that must fit a JSON Schema, in llguidance's Lark. Thinking and tool calls are left free."""

import json
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

from ..chat.format import ChatFormat
from ..thinking import Block

_JSON_OPTIONS = {
    "whitespace_pattern": r"[ \n\t]{1,40}",  # unbounded, it traps small models
    "lenient": True,  # a keyword that cannot be enforced is left to the check afterwards
    "coerce_one_of": True,
}
_ANY_TEXT = "/(?s:.*)/"


class Grammar:
    def __init__(self, chat: ChatFormat, vocabulary: Any) -> None:
        """`vocabulary` is llguidance's tokenizer, in which a special token is matched by its id and never by text."""
        self._chat, self._vocabulary = chat, vocabulary

    def of(self, schema: Mapping[str, Any], thinking: Sequence[Block], call_marker: str) -> str:
        """JSON, or a call that begins with `call_marker`. One of the blocks of `thinking` may come first."""
        starts = [
            f"{self._spelled(block.opener)} thought{at} {self._after(block)}" for at, block in enumerate(thinking)
        ]
        if self._chat.has_channels:
            starts.append(self._spelled(self._chat.template.lead_in({})))
        rules = [
            f"start: SPACE? ({' | '.join([*(f'{start} SPACE?' for start in starts), ''])}) reply",
            f"reply: json | {self._call(call_marker)}" if call_marker else "reply: json",
            *(self._thought(f"thought{at}", block.closer) for at, block in enumerate(thinking)),
            r"SPACE: /[ \n]{1,4}/",
            f"json: %json {json.dumps({**schema, 'x-guidance': _JSON_OPTIONS})}",
        ]
        return "\n".join(rules)

    def begins_with_special_token(self, text: str) -> bool:
        return bool(self._vocabulary.is_special_token(self._chat.reply_ids([text])[0]))

    def _thought(self, name: str, closer: str) -> str:
        if self.begins_with_special_token(closer):
            return f"{name}: {self._any_tokens(self._chat.reply_ids([closer])[0])} {self._spelled(closer)}"
        return f"{name}[lazy]: {_ANY_TEXT} {json.dumps(closer, ensure_ascii=False)}"

    def _after(self, block: Block) -> str:
        """The markup between thinking and the reply."""
        return self._spelled(block.closing.partition(block.closer)[2].rstrip())

    def _call(self, marker: str) -> str:
        return f"{self._spelled(marker)} {self._any_tokens() if self.begins_with_special_token(marker) else _ANY_TEXT}"

    def _any_tokens(self, *excluded: int) -> str:
        return f"<[^{','.join(map(str, sorted({*excluded, *self._chat.end_ids})))}]>*"

    def _spelled(self, text: str) -> str:
        symbols = []
        for is_special, run in groupby(self._chat.reply_ids([text]), self._vocabulary.is_special_token):
            if is_special:
                symbols += [f"<[{token}]>" for token in run]
            else:
                symbols.append(json.dumps(self._vocabulary.decode_str(list(run)), ensure_ascii=False))
        return " ".join(symbols)
