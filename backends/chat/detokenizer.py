"""Token ids back to text."""

from collections.abc import Sequence

from ..types import Chunk
from .format import ChatFormat

_LONGEST_CHARACTER = 8  # in tokens, with room to spare


class Detokenizer:
    """Gives each new token's text, in constant time. A character split over tokens comes with its last one."""

    def __init__(self, chat: ChatFormat, before: Sequence[int], opening: str = "") -> None:
        """`opening` goes in front of the first token's text. `before` may end inside a character."""
        self._chat, self._opening = chat, opening
        self._settled: list[int] = []  # decoded along, since a token's leading space can depend on it
        self._pending: list[int] = []
        is_split = self._decode(list(before[-_LONGEST_CHARACTER:])).endswith("\ufffd")
        if is_split:
            for token in before[-2 * _LONGEST_CHARACTER :]:
                self._text(token)
        else:
            self._settled = list(before[-1:])

    def spell(self, chunk: Chunk) -> Chunk:
        """Gives `chunk` the text of its ids."""
        chunk.pieces = [self.piece(token) for token in chunk.token_ids]
        chunk.text = "".join(chunk.pieces)
        return chunk

    def piece(self, token: int) -> str:
        opening, self._opening = self._opening, ""
        return opening + self._text(token)

    def _text(self, token: int) -> str:
        if token in self._chat.end_ids:
            return ""
        self._pending.append(token)
        text = self._decode(self._settled + self._pending)
        if text.endswith("\ufffd") and len(self._pending) < _LONGEST_CHARACTER:
            return ""
        piece = text[len(self._decode(self._settled)) :]
        self._settled, self._pending = self._pending, []
        return piece

    def _decode(self, ids: list[int]) -> str:
        return str(self._chat.tokenizer.decode(ids, clean_up_tokenization_spaces=False))
