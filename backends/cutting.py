"""Ends a chain part-way through a chunk."""

import math
from collections.abc import Iterable
from dataclasses import replace
from itertools import accumulate, takewhile
from operator import eq

from .types import Chunk, FinishReason


def shared_length(first: Iterable[object], second: Iterable[object]) -> int:
    """How many characters or tokens two sequences begin with alike."""
    return sum(takewhile(bool, map(eq, first, second)))


def last_chunk(chunk: Chunk, characters: int, finish_reason: FinishReason = "stop") -> Chunk:
    """Keeps the tokens that hold the first `characters`, so that a chain's score does not depend on its chunking."""
    if chunk.pieces:
        count = min(1 + sum(end < characters for end in accumulate(map(len, chunk.pieces))), len(chunk.pieces))
        text = "".join(chunk.pieces[:count])
    else:
        count, text = math.ceil(chunk.num_tokens * characters / len(chunk.text)), chunk.text[:characters]
    kept = chunk.part(0, count)
    return replace(kept, text=text, finish_reason=finish_reason, spend=chunk.spend, playhead=chunk.playhead)
