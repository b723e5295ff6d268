"""Failures in OpenAI's error shape."""

import logging
import traceback
from typing import Any

from ..backends import BackendError, ConfigError, ContextError, FilteredError, InputError, RejectedError, one_line

log = logging.getLogger("orchestrator")
_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}


class ApiError(Exception):
    def __init__(self, status: int, message: str, code: str, param: str | None = None) -> None:
        super().__init__(message)
        self.status, self.code, self.param = status, code, param

    @classmethod
    def of(cls, error: Exception) -> "ApiError":
        if isinstance(error, ApiError):
            return error
        if isinstance(error, ContextError):
            return cls(400, one_line(error), "context_length_exceeded", "messages")
        if isinstance(error, InputError):
            return cls(400, one_line(error), "invalid_request")
        if isinstance(error, FilteredError):
            return cls(400, one_line(error), error.code or "content_filter", error.param)
        if isinstance(error, RejectedError):
            return cls(400, one_line(error), error.code or "invalid_request", error.param)
        if isinstance(error, BackendError | ConfigError):
            return cls(502, one_line(error), "backend_error")
        # The message of an unforeseen error may quote the request, so only its type and place are logged.
        log.error("%s at\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
        return cls(500, "the server failed; its log says where", "internal_error")

    @property
    def body(self) -> dict[str, Any]:
        kind = _TYPES.get(self.status, "server_error" if self.status >= 500 else "invalid_request_error")
        return {"error": {"message": str(self), "type": kind, "param": self.param, "code": self.code}}

    @property
    def headers(self) -> dict[str, str]:
        # The backend has made its own retries; the client's would multiply them.
        return {"x-should-retry": "false"} if self.status == 502 else _HEADERS.get(self.status, {})


def refusal(param: str, message: str, code: str = "invalid_value") -> ApiError:
    return ApiError(400, f"{param}: {message}", code, param)
