"""Sorts a provider's errors by what should happen next: retry, drop this call, or stop everything."""

import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from typing import Any

from ..errors import BackendError, ConfigError, ContextError, FilteredError, OrchestratorError, RejectedError
from .text import quote

_TOO_LONG = re.compile(
    r"context[ _-]?(length|window|size)|maximum (model|context|prompt) length|max_model_len|(prompt|input) is too long"
    r"|input token count|reduce the length|too many input tokens|tokens exceed the configured limit",
    re.IGNORECASE,
)
_HOPELESS = re.compile(  # whatever status comes with it
    r"insufficient_quota|credit balance is too low|missing credentials|api_key client option", re.IGNORECASE
)
_REFUSED_TEXT = re.compile(r"content[ _]?(filter|policy|management)|invalid_prompt|flagged|moderation", re.IGNORECASE)


class TransientError(BackendError):
    """Worth another attempt."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after  # in seconds; set only where the server itself refused


class UnreachableError(TransientError):
    """No connection could be made."""


class UnfinishedError(TransientError):
    """A reply ended in good order, but did not say why, so it may be cut short."""

    def __init__(self, name: str, ending: object) -> None:
        super().__init__(f"the reply of {name} ended with {quote(ending or 'no finish reason')}")


@dataclass(frozen=True)
class ServerFault:
    """An error as a server sent it. Its text may hold secrets."""

    status: int
    message: str = field(repr=False)
    code: str | None = None
    param: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)

    @classmethod
    def read(cls, reply: Any, status: int | None = None, headers: Mapping[str, str] | None = None) -> "ServerFault":
        """From an error's JSON or text. One in mid-stream has no `status`, since its response began with 200."""
        reply = reply[0] if isinstance(reply, list) and reply else reply  # Gemini
        error = reply.get("error") or reply if isinstance(reply, dict) else reply
        fields = error if isinstance(error, dict) else {}
        code, param = (value if isinstance(value := fields.get(name), str) else None for name in ("code", "param"))
        message = f"{fields.get('message') or error or '(no message)'}" + (f" [{code}]" if code else "")
        return cls(status or _status_in(fields), message, code, param, headers or {})


def classify(fault: ServerFault, name: str, secrets: Iterable[str] = ()) -> OrchestratorError:
    """The error to raise, which keeps the server's status, code and param."""
    secrets = list(secrets)
    error = _kind(fault)(f"{name} answered {fault.status}: {quote(fault.message, secrets)}")
    error.status = fault.status
    error.code, error.param = (value and quote(value, secrets) for value in (fault.code, fault.param))
    if isinstance(error, TransientError):
        error.retry_after = _retry_after(fault.headers)
    return error


@contextmanager
def translated(failure_of: Callable[[Exception], OrchestratorError]) -> Iterator[None]:
    """Raises ours in place of a library's error, which can quote keys and whole requests and so is not kept."""
    try:
        yield
    except OrchestratorError:
        raise
    except Exception as error:
        raise failure_of(error) from None


def _kind(fault: ServerFault) -> type[OrchestratorError]:
    status, said = fault.status, fault.message
    if _HOPELESS.search(said):
        return ConfigError
    if status == 413 or (status != 429 and _TOO_LONG.search(said)):
        return ContextError
    if status in (408, 409, 425, 429) or (status >= 500 and status != 501):
        return TransientError
    if _REFUSED_TEXT.search(said):
        return FilteredError
    return RejectedError if status in (400, 422) else ConfigError


def _status_in(error: Mapping[str, Any]) -> int:
    code = error.get("code")
    if isinstance(code, int) and 400 <= code < 600:
        return code
    return 400 if error.get("type") == "invalid_request_error" or _REFUSED_TEXT.search(str(code)) else 500


def _retry_after(headers: Mapping[str, str]) -> float:
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return 0.0
