"""From a chat completion to a response, whole or as events."""

import secrets
from collections.abc import Iterator

from ..completion import Json
from .request import ResponseRequest
from .state import pack_state

_INCOMPLETE = {"length": "max_output_tokens", "content_filter": "content_filter"}


def response(request: ResponseRequest, completion: Json) -> Json:
    (choice,), usage = completion["choices"], completion["usage"]
    cause = _INCOMPLETE.get(choice["finish_reason"])
    status = "incomplete" if cause else "completed"
    echoed = {"model", "instructions", "max_output_tokens", "parallel_tool_calls", "temperature", "top_p", "tools"}
    return {
        "id": _id("resp"),
        "object": "response",
        "created_at": completion["created"],
        "status": status,
        "error": None,
        "incomplete_details": cause and {"reason": cause},
        **request.model_dump(include=echoed),
        "reasoning": {"effort": request.reasoning.effort, "summary": None},
        "text": {"format": request.text.format or {"type": "text"}},
        "tool_choice": request.tool_choice or "auto",
        "store": False,
        "output": list(_items(choice["message"], status)),
        "usage": {
            "input_tokens": usage["prompt_tokens"],
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens": usage["completion_tokens"],
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": usage["total_tokens"],
        },
        "orchestrator": completion["orchestrator"],
    }


def events(whole: Json) -> Iterator[Json]:
    begun: Json = whole | {"status": "in_progress", "incomplete_details": None, "output": [], "usage": None}
    del begun["orchestrator"]
    stream = [_event("created", response=begun), _event("in_progress", response=begun)]
    for at, item in enumerate(whole["output"]):
        stream += ({**event, "output_index": at} for event in _item_events(item))
    stream.append(_event(whole["status"], response=whole))
    return ({**event, "sequence_number": number} for number, event in enumerate(stream))


def _items(message: Json, status: str) -> Iterator[Json]:
    if state := pack_state(message):
        thinking = message.get("reasoning_content")
        parts = [{"type": "reasoning_text", "text": thinking}] if thinking else []
        yield {"id": _id("rs"), "type": "reasoning", "summary": [], "content": parts, "encrypted_content": state}
    if message["content"] is not None or "refusal" in message:
        text = {"type": "output_text", "text": message["content"], "annotations": [], "logprobs": []}
        part = {"type": "refusal", "refusal": message["refusal"]} if "refusal" in message else text
        yield {"id": _id("msg"), "type": "message", "role": "assistant", "status": status, "content": [part]}
    for call in message.get("tool_calls", ()):
        yield {"id": _id("fc"), "type": "function_call", "status": status, "call_id": call["id"], **call["function"]}


def _item_events(item: Json) -> Iterator[Json]:
    is_call = item["type"] == "function_call"
    empty: Json = {"arguments": ""} if is_call else {"content": []}
    yield _event("output_item.added", item={**item, **empty, "status": "in_progress"})
    if is_call:
        arguments = item["arguments"]
        yield _event("function_call_arguments.delta", item_id=item["id"], delta=arguments)
        yield _event("function_call_arguments.done", item_id=item["id"], name=item["name"], arguments=arguments)
    for at, part in enumerate(item.get("content", ())):
        place, field = {"item_id": item["id"], "content_index": at}, "refusal" if "refusal" in part else "text"
        logprobs: Json = {"logprobs": []} if "logprobs" in part else {}
        yield _event("content_part.added", **place, part={**part, field: ""})
        yield _event(f"{part['type']}.delta", **place, **logprobs, delta=part[field])
        yield _event(f"{part['type']}.done", **place, **logprobs, **{field: part[field]})
        yield _event("content_part.done", **place, part=part)
    yield _event("output_item.done", item=item)


def _event(kind: str, **fields: object) -> Json:
    return {"type": f"response.{kind}", **fields}


def _id(kind: str) -> str:
    return f"{kind}_{secrets.token_hex(12)}"
