"""From a result to a chat completion, whole or in chunks."""

import secrets
import string
import time
from collections.abc import Iterator
from typing import Any

from ..answers import split_thinking
from ..backends import json_schema_of, split_calls
from ..records.candidate import Candidate
from ..records.result import Result
from ..strategies.free_text import most_typical
from .errors import ApiError
from .query import Query

Json = dict[str, Any]
_ID_CHARACTERS = string.ascii_letters + string.digits


def completion(query: Query, result: Result) -> Json:
    chain, reason = (result.winner, result.reason) if result.winner else _fallback(query, result)
    if chain.is_complete and chain.answer is None and _must_fit(query, chain):  # USC can choose any reply
        chain, reason = _fallback(query, result)
    message, usage = _message(query, chain), result.usage
    finish_reason = "length" if not chain.is_complete else "tool_calls" if "tool_calls" in message else "stop"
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
    yield from (
        chunk({name: message[name]}) for name in ("reasoning_content", "content") if message.get(name) is not None
    )
    yield from (chunk({"tool_calls": [{"index": at, **call}]}) for at, call in enumerate(message.get("tool_calls", ())))
    yield chunk({}, finish_reason) | {"orchestrator": whole["orchestrator"]}
    if include_usage:
        yield head | {"choices": [], "usage": whole["usage"]}


def _message(query: Query, chain: Candidate) -> Json:
    thinking, content = split_thinking(chain.text)
    message: Json = {"role": "assistant", "content": chain.text if chain.text.strip() == content else content}
    if chain.is_complete and chain.tool_calls:
        message["content"] = split_calls(content, [call.name for call in chain.tool_calls])[0] or None
        message["tool_calls"] = [
            {
                "id": call.id or _call_id(),
                "type": "function",
                "function": {"name": call.name, "arguments": call.arguments.strip() or "{}"},
            }
            for call in chain.tool_calls
        ]
    elif chain.is_complete and _wants_json(query):
        message["content"] = chain.answer_span
    return message | ({"reasoning_content": thinking} if thinking else {})


def _fallback(query: Query, result: Result) -> tuple[Candidate, str]:
    """A client still expects a reply when no chain won, but never broken JSON or a broken call passed off as whole."""
    complete = [chain for chain in result.candidates if chain.is_complete]
    usable = [chain for chain in complete if chain.answer is not None or not _must_fit(query, chain)]
    cut_off = [
        c for c in result.candidates if c.finish_reason == "length" or (result.limit and c.finish_reason == "pruned")
    ]
    decision = most_typical([chain for chain in usable if chain.visible_text] or cut_off or usable)
    if decision.winner is None:
        wanted = "JSON that fits response_format" if _wants_json(query) else "a valid tool call"
        message = (
            f"none of the {len(complete)} complete replies was {wanted}; try a higher k" if complete else result.reason
        )
        raise ApiError(502, message, "no_valid_reply")
    why = "the strategy's choice was not valid" if result.winner else result.reason
    return decision.winner, f"{why}; {decision.reason}"


def _must_fit(query: Query, chain: Candidate) -> bool:
    return bool(chain.tool_calls) or _wants_json(query) or query.problem.tool_choice not in (None, "auto", "none")


def _wants_json(query: Query) -> bool:
    return json_schema_of(query.problem.response_format) is not None


def _call_id() -> str:
    """Nine letters and digits, the only form that Mistral's chat templates take back."""
    return "".join(secrets.choice(_ID_CHARACTERS) for _ in range(9))
