"""vLLM in this process: one request per chain, aborted when its stream is closed."""

from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing
from functools import cached_property
from typing import Any

from ..chat.detokenizer import Detokenizer
from ..chat.format import TEMPLATE_KWARGS
from ..chat.response_format import json_schema_of
from ..chat.sampling import stream_reply
from ..errors import BackendError, require_extra
from ..options import options
from ..protocols import Capability
from ..remote.bodies import users_fields
from ..remote.logprobs import confidence
from ..types import TOP_LOGPROBS, ChoiceRequest, Chunk, Request, ScoreRequest, Scores, Spend
from .config import VLLMOptions
from .engine import Engine


@options
class VLLM(VLLMOptions):
    """A local model on vLLM, in this process."""

    @property
    def capabilities(self) -> set[Capability]:
        """Not REPRODUCE: on a GPU, what a seed gives depends on what else is in the batch."""
        return set(Capability) - {
            Capability.STEPS,
            Capability.IMAGES,
            Capability.CERTAINTIES,
            Capability.PRICE,
            Capability.REPRODUCE,
        }

    def require_installed(self) -> None:
        require_extra("vllm", "vllm")

    @cached_property
    def engine(self) -> Engine:
        self.require_installed()
        return Engine(self)

    async def stream(self, request: Request) -> AsyncGenerator[Chunk, None]:
        async with aclosing(stream_reply(await self.engine.chat(), request, self._sample)) as chunks:
            async for chunk in chunks:
                yield chunk

    async def score(self, request: ScoreRequest) -> Chunk:
        chat = await self.engine.chat()
        ids, start = chat.continuation(request)
        chat.check_length(len(ids) + 1, "the text to score, with its prompt and the one token that vLLM adds,")
        output = await self.engine.result(ids, prompt_logprobs=TOP_LOGPROBS if request.statistics else 0)
        chunk = _chunk(ids[start:], output.prompt_logprobs[start:], request.statistics)
        chunk.spend = Spend(len(ids))
        return Detokenizer(chat, ids[:start]).spell(chunk)

    async def choose(self, request: ChoiceRequest) -> Scores:
        ids, targets = (await self.engine.chat()).choices(request)
        return Scores(await self.engine.weigh(ids, targets), Spend(len(ids)))

    async def aclose(self) -> None:
        if engine := self.__dict__.pop("engine", None):
            await engine.aclose()

    async def _sample(self, request: Request, prompt: list[int], limit: int) -> AsyncGenerator[Chunk, None]:
        chat, sampling = await self.engine.chat(), request.sampling
        schema = json_schema_of(request.response_format)
        fields: dict[str, Any] = {
            "temperature": sampling.temperature,
            "top_p": sampling.top_p,
            "top_k": sampling.top_k,
            "max_tokens": limit,
            "seed": request.seed,
            "logprobs": TOP_LOGPROBS if request.statistics else 0,
            "stop_token_ids": sorted(chat.end_ids),
            "structured_outputs": None if schema is None else {"json": schema},
            **users_fields(sampling),
        }
        fields.pop(TEMPLATE_KWARGS, None)
        if bias := fields.get("logit_bias"):  # JSON's keys are text
            fields["logit_bias"] = {int(token): value for token, value in bias.items()}
        generated = 0
        async with aclosing(self.engine.run(prompt, fields)) as outputs:
            async for output in outputs:
                step = output.outputs[0]
                if step.finish_reason not in (None, "stop", "length"):
                    raise BackendError(f"vLLM ended the chain with {step.finish_reason}")
                chunk = _chunk(step.token_ids, step.logprobs or (), request.statistics)
                generated += len(step.token_ids)
                chunk.finish_reason, chunk.spend = step.finish_reason, Spend(len(prompt), generated)
                yield chunk


def _chunk(ids: Sequence[int], tops: Sequence[Mapping[int, Any]], statistics: bool) -> Chunk:
    return Chunk(
        token_ids=list(ids),
        logprobs=[top[token].logprob for token, top in zip(ids, tops, strict=True)],
        confidences=[confidence((entry.logprob for entry in top.values()), "vLLM") for top in tops if statistics],
    )
