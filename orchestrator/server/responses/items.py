"""From input items to chat messages."""

from typing import Any

from ..completion import Json
from ..errors import refusal
from ..schema import NO_STATE
from .state import unpack_state


def messages_of(items: list[Json]) -> list[Json]:
    """A run of the assistant's items, whether reasoning, text or calls, is one message."""
    messages: list[Json] = []
    call_states: dict[str, Json] = {}

    def reply() -> Json:
        if not messages or messages[-1]["role"] != "assistant":
            messages.append({"role": "assistant", "content": [], "tool_calls": []})
        return messages[-1]

    for at, item in enumerate(items):
        param = f"input[{at}]"
        match {"type": "message"} | item:
            case {"type": "message", "role": "assistant", "content": content}:
                reply()["content"] += _parts(content, f"{param}.content")
            case {"type": "message", "role": "user" | "system" | "developer" as role, "content": content}:
                messages.append({"role": role, "content": _parts(content, f"{param}.content")})
            case {"type": "function_call", "call_id": str(call_id), "name": str(name), "arguments": str(arguments)}:
                reply()["tool_calls"].append({"id": call_id, "function": {"name": name, "arguments": arguments}})
            case {"type": "function_call_output", "call_id": str(call_id), "output": output}:
                messages.append({"role": "tool", "tool_call_id": call_id, "content": _parts(output, f"{param}.output")})
            case {"type": "reasoning"}:
                try:
                    fields, calls = unpack_state(item)
                except (ValueError, RecursionError):
                    raise refusal(f"{param}.encrypted_content", "is not as this server sent it") from None
                call_states |= calls
                earlier = reply().get("reasoning_items", [])
                reply().update(fields)
                if earlier and isinstance(later := fields.get("reasoning_items"), list):
                    reply()["reasoning_items"] = [*earlier, *later]
            case {"type": "item_reference"}:
                raise refusal(
                    param, f"this server cannot honour an item_reference; {NO_STATE}", "unsupported_parameter"
                )
            case {"type": "message" | "function_call" | "function_call_output" as kind}:
                raise refusal(param, f"a {kind} needs {_NEEDS[kind]}")
            case {"type": kind}:
                raise refusal(param, f"this server cannot honour a {kind!s:.40} item", "unsupported_parameter")

    for call in (call for message in messages for call in message.get("tool_calls", ())):
        call.update(call_states.get(call["id"], {}) | call)
    return messages


_NEEDS = {
    "message": "content and a role: user, assistant, system or developer",
    "function_call": "call_id, name and arguments, each a string",
    "function_call_output": "call_id and output",
}


def _parts(content: Any, param: str) -> list[Json]:
    parts: list[Json] = []
    for part in content if isinstance(content, list) else [content]:
        match part:
            case str(text) | {"text": str(text)} | {"refusal": str(text)}:
                parts += [{"type": "text", "text": text}] if text else []
            case {"type": "input_image", "image_url": str(url)}:
                detail = {"detail": part["detail"]} if part.get("detail") else {}
                parts.append({"type": "image_url", "image_url": {"url": url, **detail}})
            case {"type": str(kind)}:
                message = f"this server cannot honour this {kind[:40]} part; it takes text, and images by image_url"
                raise refusal(param, message, "unsupported_parameter")
            case _:
                raise refusal(param, "should be a string, or a list of text and image parts")
    return parts
