"""The small requests that the checks make of a backend."""

from contextlib import aclosing
from dataclasses import dataclass
from typing import Any

from ..backends import Capability, Chunk, Message, Origin, Request, Sampling, ScoreRequest, capabilities
from ..records.candidate import Candidate

QUESTION = "Tell me a story about a lighthouse."
MAX_TOKENS = 16  # the least that some providers accept


def expect(condition: object, otherwise: str) -> None:
    if not condition:
        raise AssertionError(otherwise)


@dataclass(frozen=True)
class Trial:
    backend: Any
    question: str

    @property
    def messages(self) -> tuple[Message, ...]:
        return (Message("user", self.question),)

    def can(self, capability: Capability) -> bool:
        return capability in capabilities(self.backend)

    def request(self, temperature: float = 0.7, max_tokens: int = MAX_TOKENS, **fields: Any) -> Request:
        usual: dict[str, Any] = {
            "messages": self.messages,
            "origin": Origin(self.question, 0),
            "logprobs": self.can(Capability.LOGPROBS),
        }
        return Request(sampling=Sampling(temperature, max_tokens=max_tokens, thinking=False), **usual | fields)

    async def chunks(self, **fields: Any) -> list[Chunk]:
        async with aclosing(self.backend.stream(self.request(**fields))) as stream:
            return [chunk async for chunk in stream]

    async def chain(self, **fields: Any) -> Candidate:
        return await Candidate.drawn(self.backend, self.request(**fields))

    async def score(self, text: str) -> Chunk:
        scored: Chunk = await self.backend.score(ScoreRequest(self.messages, text, origin=Origin(self.question, 0)))
        return scored
