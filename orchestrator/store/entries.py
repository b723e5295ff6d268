"""What the store holds, and its bytes. Floats survive exactly, so a stored chain's sum is the fresh one's."""

import json
import math
import zlib
from dataclasses import asdict, dataclass, fields
from enum import IntFlag
from typing import Any

from ..backends import Chunk, Request, Scores, Spend, ToolCall


@dataclass(frozen=True)
class Overflow:
    """An evaluator's prompt did not fit. Without this, a stored run would load the model to find that out again."""

    message: str


@dataclass(frozen=True)
class Filtered:
    """A provider's content filter stopped a chain. That is how this sample ended, so it is not drawn again."""

    message: str
    chain: Chunk  # as far as it came


Reply = Chunk | Scores | Overflow | Filtered  # a chunk here is a whole chain, or a whole scored text


class Detail(IntFlag):
    """What is known of each token. A reply serves any request that needs no more."""

    TEXT = 0
    LOGPROBS = 1
    STATISTICS = 2  # and log-probs
    TOKEN_IDS = 4

    @classmethod
    def for_chain(cls, request: Request) -> "Detail":
        level = cls.STATISTICS if request.statistics else cls(request.logprobs)
        return level | cls.TOKEN_IDS if request.token_ids else level


@dataclass(frozen=True)
class Entry:
    key: str
    reply: Reply

    @property
    def detail(self) -> Detail:
        reply = self.reply
        if not isinstance(reply, Chunk):
            return Detail.STATISTICS | Detail.TOKEN_IDS
        if not reply.logprobs or math.isnan(sum(reply.logprobs)):
            return Detail.TEXT
        level = Detail.STATISTICS if reply.confidences or reply.certainties else Detail.LOGPROBS
        return level | Detail.TOKEN_IDS if reply.token_ids else level


def encode(reply: Reply) -> bytes:
    values = {field.name: getattr(reply, field.name) for field in fields(reply) if field.compare}
    return zlib.compress(json.dumps([type(reply).__name__, values], default=asdict).encode(), 1)


DAMAGE = (zlib.error, ValueError, TypeError, KeyError)
"""What `decode` raises for bytes that `encode` did not write."""


def decode(data: bytes) -> Reply:
    values: dict[str, Any]
    kind, values = json.loads(zlib.decompress(data))
    if kind == "Overflow":
        return Overflow(**values)
    if kind == "Filtered":
        return Filtered(values["message"], _chunk(values["chain"]))
    if kind == "Scores":
        return Scores(values["values"], values["spend"] and Spend(**values["spend"]))
    return _chunk(values)


def _chunk(values: dict[str, Any]) -> Chunk:
    values["spend"] = values["spend"] and Spend(**values["spend"])
    values["tool_calls"] = [ToolCall(**call) for call in values["tool_calls"]]
    return Chunk(**values)
