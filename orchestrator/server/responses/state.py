"""Provider state in the one field that clients of the Responses API send back unread, `encrypted_content`.

It is encoded, not encrypted: a chat completion shows the same fields.
"""

import json
from base64 import b64decode, b64encode

from ...records.messages import provider_state
from ..completion import Json

_PREFIX = "orchestrator:"


def pack_state(message: Json) -> str | None:
    """That of a reply and of its calls."""
    calls = {call["id"]: state for call in message.get("tool_calls", ()) if (state := provider_state(call))}
    if not (calls or provider_state(message)):
        return None
    return _PREFIX + b64encode(json.dumps([provider_state(message) or {}, calls]).encode()).decode()


def unpack_state(item: Json) -> tuple[Json, dict[str, Json]]:
    """A reasoning item as fields of its message, and of each call by id. Raises ValueError if it was changed."""
    match item:
        case {"encrypted_content": str(packed)} if packed.startswith(_PREFIX):
            match json.loads(b64decode(packed.removeprefix(_PREFIX))):
                case [dict(fields), dict(calls)] if all(isinstance(state, dict) for state in calls.values()):
                    return provider_state(fields) or {}, calls
            raise ValueError
        case {"encrypted_content": str()}:  # OpenAI's own, from before the client came here
            return {"reasoning_items": [item]}, {}
        case {"content": [{"text": str(thinking)}]}:
            return {"reasoning_content": thinking}, {}
    return {}, {}
