"""OpenAI's Responses API, translated from and to the chat format that everything else here speaks."""

import re
from collections.abc import Iterator, Mapping
from contextlib import aclosing
from typing import Any

from ...errors import BackendError
from ..attempt import Batches
from ..bodies import Body, merged, reasoning_of
from ..reply import UNSEEN, Event
from ..state import REASONING_ITEMS

_ONLY_HERE = re.compile(r"(o\d|gpt-).*-(pro|codex|deep-research|healthcare)\b|gpt-daybreak|codex-mini|computer-use")
_SENT_HERE = re.compile(r"v1/responses|Responses API|not a chat model|chatCompletion operation", re.IGNORECASE)
_FEWEST_TOKENS = 16  # that it accepts as a limit
_DELTAS = {
    "response.output_text.delta": "content",
    "response.refusal.delta": "refusal",
    "response.reasoning_text.delta": "reasoning",
    "response.reasoning_summary_text.delta": "reasoning",
    "response.function_call_arguments.delta": UNSEEN,
}
_INCOMPLETE = {"max_output_tokens": "length", "reasoning_deadline_exceeded": "length"}


def needs_responses(model: str) -> bool:
    """Whether OpenAI serves this model through the Responses API only."""
    return bool(_ONLY_HERE.match(model.removeprefix("ft:")))


def points_to_responses(error: Exception) -> bool:
    return bool(_SENT_HERE.search(str(error)))


def responses_body(chat: Body) -> Body:
    """Fields that the chat format does not have, such as those of `sampling.extra`, pass through."""
    rest = {name: value for name, value in chat.items() if name not in ("seed", "stream_options")}
    body: Body = {"input": [item for message in rest.pop("messages") for item in _items(message)], "store": False}
    include = ["message.output_text.logprobs"] if rest.pop("logprobs", False) else []
    include += ["reasoning.encrypted_content"] if reasoning_of(chat["model"]) else []
    limits = [rest.pop(name) for name in ("max_tokens", "max_completion_tokens") if name in rest]
    effort, response_format = rest.pop("reasoning_effort", None), rest.pop("response_format", None)
    choice = rest.pop("tool_choice", None)
    optional = {
        "include": include,
        "max_output_tokens": max([*limits, _FEWEST_TOKENS]),
        "reasoning": effort and {"effort": effort},
        "text": response_format and {"format": _flat(response_format)},
        "tools": [{"parameters": None, "strict": False} | _flat(tool) for tool in rest.pop("tools", ())],
        "tool_choice": _flat(choice) if isinstance(choice, Mapping) else choice,
    }
    return merged(body | {name: value for name, value in optional.items() if value}, rest)


async def as_chat(batches: Batches, name: str) -> Batches:
    async with aclosing(batches):
        async for events in batches:
            try:
                translated = [chat for event in events for chat in _chat_events(event)]
            except (AttributeError, LookupError, TypeError) as error:
                raise BackendError(f"{name} sent a reply that is not in the Responses format") from error
            yield translated


def _flat(typed: Mapping[str, Any]) -> Body:
    """Chat nests an object's fields under the name of its type."""
    fields = {"type": typed["type"], **typed.get(typed["type"], {})}
    return fields | {"tools": [_flat(tool) for tool in fields["tools"]]} if "tools" in fields else fields


def _items(message: Body) -> Iterator[Body]:
    content = message["content"] if isinstance(message["content"], str) else list(map(_part, message["content"]))
    if message["role"] == "tool":
        yield {"type": "function_call_output", "call_id": message.get("tool_call_id"), "output": content}
        return
    yield from message.get(REASONING_ITEMS) or ()
    if content or "tool_calls" not in message:
        yield {"type": "message", "role": message["role"], "content": content}
    for call in message.get("tool_calls", ()):
        yield {"type": "function_call", "call_id": call["id"], **call["function"]}


def _part(part: Body) -> Body:
    if image := part.get("image_url"):
        return {"type": "input_image", "image_url": image["url"], "detail": image.get("detail") or "auto"}
    return {"type": "input_text", "text": part["text"]}


def _chat_events(event: Event) -> Iterator[Event]:
    kind = event.get("type")
    if kind in _DELTAS:
        yield _delta({_DELTAS[kind]: event["delta"]}, event.get("logprobs"))
    elif kind == "response.output_item.done":
        yield from _whole_item(event["item"])
    elif kind in ("response.completed", "response.incomplete"):
        yield _ending(event["response"])
    elif "output" in event:  # not streamed
        for item in event["output"]:
            yield from _texts(item)
            yield from _whole_item(item)
        yield _ending(event)


def _texts(item: Event) -> Iterator[Event]:
    for part in [*(item.get("summary") or ()), *(item.get("content") or ())]:
        field = "reasoning" if item["type"] == "reasoning" else "refusal" if "refusal" in part else "content"
        yield _delta({field: part.get("text") or part.get("refusal")}, part.get("logprobs"))


def _whole_item(item: Event) -> Iterator[Event]:
    """Without stored state, a reasoning item can be sent back only with its content."""
    if item["type"] == "function_call":
        call = {"id": item["call_id"], "function": {"name": item["name"], "arguments": item["arguments"]}}
        yield _delta({"tool_calls": [call], UNSEEN: item["name"]})
    elif item["type"] == "reasoning" and (item.get("encrypted_content") or item.get("content")):
        kept = {name: value for name, value in item.items() if value is not None and name != "status"}
        yield _delta({REASONING_ITEMS: [kept]})


def _delta(delta: Event, logprobs: Any = None) -> Event:
    return {"choices": [{"delta": delta, "logprobs": {"content": logprobs}}]}


def _ending(response: Event) -> Event:
    reason = (response.get("incomplete_details") or {}).get("reason") or response.get("status")
    usage = {
        name.replace("input_", "prompt_").replace("output_", "completion_"): value
        for name, value in (response.get("usage") or {}).items()
    }
    choice: Event = {
        "delta": {},
        "finish_reason": "stop" if reason == "completed" else _INCOMPLETE.get(str(reason), reason),
    }
    return {"model": response.get("model"), "choices": [choice], "usage": usage}
