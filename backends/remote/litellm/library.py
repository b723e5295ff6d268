"""Imports LiteLLM so that it keeps to itself, and undoes what it makes up in a reply."""

import asyncio
import atexit
import concurrent.futures
import os
import sys
from functools import cache
from typing import Any

from ...errors import require_extra
from ..reply import Event

_OFFLINE = {  # or LiteLLM fetches tables from the internet, and reads whatever .env file it finds
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_MODE": "PRODUCTION",
}


def plain_event(response: Any) -> Event:
    """LiteLLM turns a finish reason that it does not know, such as abort, into stop."""
    event: dict[str, Any] = response.model_dump(warnings=False)
    for choice in event.get("choices") or ():
        native = (choice.get("provider_specific_fields") or {}).get("native_finish_reason")
        choice["finish_reason"] = native if native in ("abort", "error") else choice.get("finish_reason")
    return event


def streamed_event(event: Any, stream: Any) -> Event:
    """It also makes up a stop for a stream that had no finish reason, and a count for one that had no usage."""
    plain = dict(plain_event(event))
    sent = stream.received_finish_reason or stream.intermittent_finish_reason
    if getattr(stream, "uses_openai_chat_stream", False) and not getattr(stream, "received_any_finish_reason", True):
        sent = None
    if plain.get("usage") and not any(getattr(chunk, "usage", None) for chunk in stream.chunks):
        del plain["usage"]
    for choice in plain.get("choices") or ():
        if choice["finish_reason"] and sent in (None, "abort", "error"):
            choice["finish_reason"] = sent
    return plain


async def imported() -> Any:
    """The first import takes seconds, for which other work should not wait."""
    litellm = import_litellm() if import_litellm.cache_info().currsize else await asyncio.to_thread(import_litellm)
    _close_at_exit(litellm, asyncio.get_running_loop())
    return litellm


@cache
def _close_at_exit(litellm: Any, loop: asyncio.AbstractEventLoop) -> None:
    """Ahead of LiteLLM's own handler, which closes the connections on the wrong loop and so prints warnings."""

    @atexit.register
    def close() -> None:
        if loop.is_running():
            concurrent.futures.wait([asyncio.run_coroutine_threadsafe(litellm.close_litellm_async_clients(), loop)], 1)


@cache
def import_litellm() -> Any:
    require_extra("litellm", "litellm")
    for name, value in _OFFLINE.items():
        os.environ.setdefault(name, value)
    import litellm

    litellm.suppress_debug_info = True  # it would print to stdout
    litellm.disable_hf_tokenizer_download = True
    litellm.REPEATED_STREAMING_CHUNK_LIMIT = sys.maxsize  # a chain that loops must end by length, not be redrawn
    return litellm
