"""Notices when Ollama cuts a prompt to fit its window, which its OpenAI route does without a word."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from ..errors import BackendError, ConfigError, ContextError
from ..types import Request
from .bodies import Body
from .text import well_formed

_REMEMBERED = 4096  # prompts
_SMALLEST_WINDOW = 2048  # of its defaults, in tokens
_TEMPLATE_BYTES = 256
_SLACK = 32  # words


class Trials:
    """Tries each long prompt once, for one token, at Ollama's own route, which can be told to refuse it instead."""

    def __init__(self) -> None:
        self._fitting: set[int] = set()
        self._turn = asyncio.Lock()

    async def check(self, model: str, name: str, request: Request, post: Callable[[Body], Awaitable[object]]) -> None:
        messages = [
            {"role": message.role, "content": message.content + "".join(call.arguments for call in message.tool_calls)}
            for message in request.messages
        ]
        body = {"model": model, "messages": messages, "tools": list(request.tools), "options": {"num_predict": 1}}
        spelled = str(body).encode()
        if len(spelled) + _TEMPLATE_BYTES < _SMALLEST_WINDOW:  # no token is shorter than a byte
            return
        async with self._turn:
            if hash(spelled) in self._fitting:
                return
            try:
                with suppress(ConfigError, BackendError):  # a gateway may have no such route
                    await post(well_formed(body | {"stream": False, "truncate": False}))
            except ContextError:
                raise _too_long(name) from None
            if len(self._fitting) >= _REMEMBERED:
                self._fitting.clear()
            self._fitting.add(hash(spelled))


def check_prompt_count(request: Request, counted: int, name: str) -> None:
    """Every word is at least one token. Assistants' turns do not count, since a template may drop their thinking."""
    words = sum(len(message.content.split()) for message in request.messages if message.role != "assistant")
    if 0 < counted < words - _SLACK:
        raise _too_long(name)


def _too_long(name: str) -> ContextError:
    return ContextError(
        f"the prompt is longer than the context length of {name}; raise OLLAMA_CONTEXT_LENGTH or num_ctx"
    )
