"""From a result to a chat completion, whole or in chunks."""

import secrets
import string
import time
from collections.abc import Iterator
from typing import Any

from ..answers import split_thinking
from ..backends import split_calls
from ..records.candidate import Candidate
from ..records.result import Result
from .fallback import reply_of, wants_json
from .query import Query

Json = dict[str, Any]
_FINISH_REASONS: dict[str | None, str] = {"stop": "stop", "error": "content_filter"}
_ID_CHARACTERS = string.ascii_letters + string.digits


def completion(query: Query, result: Result) -> Json:
    chain, reason = reply_of(result, query.problem)
    message, usage = _message(query, chain), result.usage
    finish_reason = "tool_calls" if "tool_calls" in message else _FINISH_REASONS.get(chain.finish_reason, "length")
    details = {
        "strategy": query.strategy,
        "k": query.view.settings.k,
        "seed": query.view.settings.seed,
        "answer": chain.answer,
        "selected": chain.index,
        "reason": reason,
        **{name: getattr(result, name) for name in ("confidence", "truncated_share", "limit", "proxy", "tier")},
        "usage": usage.to_dict(),
    }
    if query.request.include_candidates:
        details["candidates"] = [candidate.to_dict() for candidate in result.candidates]
    return {
        "id": f"chatcmpl-{secrets.token_hex(12)}",
        "object": "chat.completion",
        "created": int(time.time()),
        "model": query.request.model,
        "choices": [{"index": 0, "message": message, "logprobs": None, "finish_reason": finish_reason}],
        "usage": {
            "prompt_tokens": usage.prompt_tokens,
            "completion_tokens": usage.generated_tokens,
            "total_tokens": usage.prompt_tokens + usage.generated_tokens,
        },
        "orchestrator": details,
    }


def chunks(whole: Json, include_usage: bool) -> Iterator[Json]:
    head = {name: whole[name] for name in ("id", "created", "model")} | {"object": "chat.completion.chunk"}
    message, finish_reason = whole["choices"][0]["message"], whole["choices"][0]["finish_reason"]

    def chunk(delta: Json, finish_reason: str | None = None) -> Json:
        return head | {"choices": [{"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish_reason}]}

    yield chunk({"role": "assistant"})
    texts = {name: value for name, value in message.items() if name not in ("role", "tool_calls") and value is not None}
    yield from (chunk({name: value}) for name, value in texts.items())
    yield from (chunk({"tool_calls": [{"index": at, **call}]}) for at, call in enumerate(message.get("tool_calls", ())))
    yield chunk({}, finish_reason) | {"orchestrator": whole["orchestrator"]}
    if include_usage:
        yield head | {"choices": [], "usage": whole["usage"]}


def _message(query: Query, chain: Candidate) -> Json:
    thinking, content = split_thinking(chain.text if chain.finish_reason != "error" else "")
    message: Json = {"role": "assistant"} | ({"reasoning_content": thinking} if thinking else {})
    message["content"] = chain.text if chain.text.strip() == content else content
    if chain.is_refusal:
        message |= {"content": None, "refusal": content}
    elif chain.is_complete and chain.tool_calls:
        message["content"] = split_calls(content, [call.name for call in chain.tool_calls])[0] or None
        message["tool_calls"] = [
            {
                "id": call.id or _call_id(),
                "type": "function",
                "function": {"name": call.name, "arguments": call.arguments.strip() or "{}"},
                **(call.provider_state or {}),
            }
            for call in chain.tool_calls
        ]
    elif chain.is_complete and wants_json(query.problem) and not query.problem.prefill:
        message["content"] = chain.answer_span
    return message | dict(chain.provider_state or {})


def _call_id() -> str:
    """Nine letters and digits, the only form that Mistral's chat templates take back."""
    return "".join(secrets.choice(_ID_CHARACTERS) for _ in range(9))
