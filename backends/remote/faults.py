"""Sorts a provider's errors by what should happen next: retry, drop this call, or stop everything."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

from ..errors import BackendError, ConfigError, ContextError, FilteredError, OrchestratorError, RejectedError

_LONGEST_QUOTE = 400
_SHORTEST_KEY = 8
_TOO_LONG = re.compile(
    r"context[ _-]?(length|window|size)|maximum (model|context|prompt) length|max_model_len|(prompt|input) is too long"
    r"|input token count|reduce the length|too many input tokens|tokens exceed the configured limit",
    re.IGNORECASE,
)
_HOPELESS = re.compile(  # whatever status comes with it
    r"insufficient_quota|credit balance is too low|missing credentials|api_key client option", re.IGNORECASE
)
_REFUSED_TEXT = re.compile(r"content[ _]?(filter|policy|management)|invalid_prompt|flagged|moderation", re.IGNORECASE)
_MASKED_KEY = re.compile(r"[\w-]*\*{4,}[\w-]*")  # providers quote both ends of a wrong key


class TransientError(BackendError):
    """Worth another attempt."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after  # in seconds; set only where the server itself refused


class UnreachableError(TransientError):
    """No connection could be made."""


def classify(status: int, said: str, name: str, headers: Mapping[str, str] | None = None) -> OrchestratorError:
    """The error for an HTTP `status` with the message `said`, which is already free of keys."""
    message = f"{name} answered {status}: {said[:_LONGEST_QUOTE]}"
    if _HOPELESS.search(said):
        return ConfigError(message)
    if status == 413 or (status != 429 and _TOO_LONG.search(said)):
        return ContextError(message)
    if status in (408, 409, 425, 429) or (status >= 500 and status != 501):
        return TransientError(message, _retry_after(headers or {}))
    if _REFUSED_TEXT.search(said):
        return FilteredError(message)
    return RejectedError(message) if status in (400, 422) else ConfigError(message)


def redact(text: str, *keys: str | None) -> str:
    for key in filter(None, keys):
        edge = r"\b" if len(key) < _SHORTEST_KEY and key.isalnum() else ""  # a placeholder, such as x, is in many words
        text = re.sub(edge + re.escape(key) + edge, "[key]", text)
    return _MASKED_KEY.sub("[key]", " ".join(text.split())[: 10 * _LONGEST_QUOTE])


def _retry_after(headers: Mapping[str, str]) -> float:
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return 0.0
