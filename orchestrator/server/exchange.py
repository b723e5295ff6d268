"""One request over HTTP, from its body to its last byte or the client's hanging up."""

import asyncio
import json
from collections.abc import Mapping
from typing import Any

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from .apis import Api
from .completion import Json
from .errors import ApiError
from .service import Service

KEEP_ALIVE_SECONDS = 5.0
_HUNG_UP = 499
_STREAM_HEADERS = [
    (b"content-type", b"text/event-stream"),
    (b"cache-control", b"no-cache"),
    (b"x-accel-buffering", b"no"),
]


def json_response(body: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(_dump(body), status, headers, "application/json")


def error_response(error: ApiError) -> Response:
    return json_response(error.body, error.status, error.headers)


class Exchange(Response):
    """A stream's headers wait for the result or the first keep-alive, so that an early failure has its own status."""

    def __init__(self, service: Service, api: type[Api]) -> None:
        super().__init__()
        self.service, self.api, self.is_streaming = service, api, False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.send, status = send, 200
        try:
            call = self.api(await self._body(Request(scope, receive)))
            with self.service.admit():
                whole = await self._wait(self.service.start(call.request), receive, call.request.stream)
            if call.request.stream:
                await self._write("".join(map(_event, call.events(whole))), is_last=True)
            else:
                await json_response(call.reply(whole))(scope, receive, send)
        except ClientDisconnect:
            status = _HUNG_UP
        except Exception as cause:
            error = ApiError.of(cause)
            status = error.status
            if self.is_streaming:
                await self._write(_event(self.api.failure(error)), is_last=True)
            else:
                await error_response(error)(scope, receive, send)
            del error  # or it would hold this frame, and the request with it, until the next garbage collection
        self.service.metrics.requests.labels(status).inc()

    async def _body(self, request: Request) -> bytes:
        body, limit = bytearray(), self.service.settings.limits.body_bytes
        if int(request.headers.get("content-length", 0)) <= limit:
            async for part in request.stream():
                body += part
                if len(body) > limit:
                    break
            else:
                return bytes(body)
        raise ApiError(413, f"the body is larger than this server's limit of {limit} bytes", "limit_exceeded")

    async def _wait(self, work: asyncio.Task[Json], receive: Receive, stream: bool) -> Json:
        hang_up = asyncio.ensure_future(receive())  # after the body, the only message is the disconnect
        try:
            timeout = KEEP_ALIVE_SECONDS if stream else None
            while not (await asyncio.wait((work, hang_up), timeout=timeout, return_when=asyncio.FIRST_COMPLETED))[0]:
                await self._write(": working\n\n")
            if not work.done():
                raise ClientDisconnect
            if work.cancelled():
                raise ApiError(503, "the server is shutting down", "shutting_down")
            return work.result()
        finally:
            work.cancel()
            hang_up.cancel()

    async def _write(self, text: str, is_last: bool = False) -> None:
        if not self.is_streaming:
            self.is_streaming = True
            await self.send({"type": "http.response.start", "status": 200, "headers": _STREAM_HEADERS})
        await self.send({"type": "http.response.body", "body": text.encode(), "more_body": not is_last})


def _event(data: Json | str) -> str:
    if isinstance(data, str):
        return f"data: {data}\n\n"
    name = f"event: {data['type']}\n" if "type" in data else ""
    return f"{name}data: {_dump(data)}\n\n"


def _dump(body: Any) -> str:
    """In ASCII, as some clients break lines at U+2028. JSON has no infinity, so a score of -inf becomes null."""
    try:
        return json.dumps(body, allow_nan=False)
    except ValueError:
        return json.dumps(json.loads(json.dumps(body), parse_constant=lambda _: None))
