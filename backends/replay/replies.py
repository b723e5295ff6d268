"""A recorded reply of an OpenAI-compatible API, read and checked as a live one is."""

from dataclasses import replace

from ..errors import BackendError
from ..remote.reply import Reply
from ..types import TOP_LOGPROBS, Request, Spend
from .lines import Row
from .recorded import RecordedChain


def chains_in(body: Row) -> list[RecordedChain]:
    """One for each choice. `usage` is of all choices together, so it counts only where there is one."""
    body = _from_response(body) if "output" in body else body
    choices = sorted(body["choices"], key=lambda choice: choice.get("index") or 0)
    usage = body.get("usage") if len(choices) == 1 else None
    return [_chain(choice if "message" in choice else _from_completion(choice), usage) for choice in choices]


def _chain(choice: Row, usage: Row | None) -> RecordedChain:
    entries = (choice.get("logprobs") or {}).get("content") or ()
    has_top = bool(entries) and all(len(entry.get("top_logprobs") or ()) >= TOP_LOGPROBS for entry in entries)
    reply = Reply(Request((), logprobs=bool(entries), statistics=has_top), "the recorded model", None, 0, strict=False)
    try:
        whole, end = reply.read([{"choices": [choice], "usage": usage}]), reply.finish()
    except BackendError as error:
        return RecordedChain.failed(str(error))
    if end.restart or not whole.logprobs:  # there were none, or unsound ones
        text = end.text if end.restart else whole.text + end.text
        spend = Spend(generated_tokens=reply.spend.generated_tokens, estimated=reply.spend.estimated)
        return RecordedChain(replace(end, text=text, tokens=spend.generated_tokens, spend=spend, restart=False))
    whole.finish_reason, whole.tool_calls = end.finish_reason, end.tool_calls
    whole.censored += end.censored
    return RecordedChain(whole)


def _from_completion(choice: Row) -> Row:
    """A choice of `/v1/completions`, as a chat completion's."""
    logprobs = choice.get("logprobs") or {}
    values = logprobs.get("token_logprobs") or []
    tops = logprobs.get("top_logprobs") or [None] * len(values)
    entries = [
        {"token": token, "logprob": value, "top_logprobs": [{"logprob": other} for other in (top or {}).values()]}
        for token, value, top in zip(logprobs.get("tokens") or (), values, tops, strict=True)
    ]
    return choice | {"message": {"content": choice["text"]}, "logprobs": {"content": entries}}


def _from_response(body: Row) -> Row:
    """A body of `/v1/responses`, as a chat completion."""
    parts = [part for item in body["output"] for part in item.get("content") or ()]
    said = [part for part in parts if part["type"] == "output_text"]
    message = {
        "content": "".join(part["text"] for part in said),
        "reasoning": "".join(part["text"] for part in parts if part["type"] == "reasoning_text"),
    }
    cause = (body.get("incomplete_details") or {}).get("reason") or body.get("status") or "completed"
    choice = {
        "message": message,
        "logprobs": {"content": [entry for part in said for entry in part.get("logprobs") or ()]},
        "finish_reason": {"completed": "stop", "max_output_tokens": "length"}.get(cause, cause),
    }
    counts = body.get("usage") or {}
    usage = {
        "prompt_tokens": counts.get("input_tokens"),
        "completion_tokens": counts.get("output_tokens"),
        "completion_tokens_details": counts.get("output_tokens_details"),
    }
    return {"choices": [choice], "usage": usage}
