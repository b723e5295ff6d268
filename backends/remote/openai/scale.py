"""Finds out whether an engine's log-probs are the model's own, or those left after temperature."""

import asyncio

from ...errors import NoLogprobsError
from ...types import Chunk, Message, Request, Sampling
from ..base import Remote
from ..bodies import chat_body
from ..logprobs import top_values
from ..reply import Event
from ..servers import ServerProfile

_TOP = 5


class ScaleCheck:
    """Asks a server once."""

    def __init__(self) -> None:
        self._is_tempered: bool | None = None
        self._asking = asyncio.Lock()

    async def require_raw(self, backend: Remote, server: ServerProfile) -> None:
        """Halving the temperature doubles the gaps between tempered log-probs, and leaves raw ones alone."""
        async with self._asking:
            if self._is_tempered is None:
                self._is_tempered = await _spread(backend, server, 0.5) > 1.5 * await _spread(backend, server, 1.0)
        if self._is_tempered:
            backend.experience.note_none()
            raise NoLogprobsError(
                f"{backend.name} gives log-probs after temperature, which rank chains differently; start vLLM with "
                "--logprobs-mode raw_logprobs, or SGLang with SGLANG_RETURN_ORIGINAL_LOGPROB=1"
            )


async def _spread(backend: Remote, server: ServerProfile, temperature: float) -> float:
    request = Request((Message("user", "Name a colour."),), Sampling(temperature, max_tokens=1), logprobs=True)
    body = {**server.always, **chat_body(backend.model, request, stream=False, top_logprobs=_TOP)}
    top = (await backend.fetch(body, _read_top, 16)).logprobs
    return top[0] - top[-1] if top else 0.0


def _read_top(reply: Event) -> Chunk:
    try:
        top = top_values(reply["choices"][0]["logprobs"]["content"][0])
    except (LookupError, TypeError):  # the chains themselves will show what is missing
        top = []
    return Chunk(logprobs=sorted((v for v in top if v is not None), reverse=True)[:_TOP], finish_reason="stop")
