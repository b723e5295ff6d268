"""Calls to one server through OpenAI's SDK: events out, and every failure as one of our errors."""

import asyncio
import concurrent.futures
import ssl
import threading
import weakref
from collections.abc import Iterator
from contextlib import aclosing
from functools import partial
from typing import Any
from urllib.parse import urljoin

import openai

from ...errors import ConfigError, OrchestratorError
from ..attempt import Batches
from ..base import Remote
from ..bodies import Body
from ..faults import ServerFault, TransientError, UnreachableError, translated
from ..reply import Event
from ..servers import SERVERS
from ..text import quote, secrets_in
from .address import is_own_address
from .clients import Client, borrowed_client, own_client
from .events import parse, server_sent, whole

_PAGE_SECONDS = 30
_CLOSING_SECONDS = 0.2
_STANDARD_HEADERS = ("accept", "content-", "user-agent", "x-stainless", "api-version")
_NETWORK_LIBRARIES = ("httpx", "httpcore", "aiohttp")
_TLS_REFUSALS = (ssl.SSLError, ssl.SSLCertVerificationError)
_NO_CONNECTION = {"ClientConnectorError", "ConnectionTimeoutError", "ConnectError", "ClientHttpProxyError"}


class Connection:
    def __init__(self, client: Client, backend: Remote, has_key: bool) -> None:
        self._client, self._backend, self._has_key = client, backend, has_key
        self._name = backend.name
        self._closer = weakref.finalize(self, _close_forgotten, client, asyncio.get_running_loop())

    async def send(self, path: str, body: Body | None = None) -> Batches:
        """A POST, or without a body a GET. A path with `..` leaves the API's root. Closing this hangs up."""
        url = urljoin(str(self._client.sdk.base_url), path) if path.startswith("..") else path
        with translated(partial(self._failure_of, body or {})):
            async with aclosing(self._client.read(url, body)) as chunks:
                kind = await anext(chunks)
                if kind.startswith(b"text/html"):
                    raise ConfigError(f"{self._name} answers with a web page; base_url usually ends in /v1")
                is_stream = body and body.get("stream") and not kind.startswith(b"application/json")
                async with aclosing(server_sent(chunks) if is_stream else whole(chunks)) as batches:
                    async for payloads in batches:
                        try:
                            events, error = parse(payloads)
                        except (ValueError, RecursionError):
                            raise TransientError(f"{self._name} sent broken JSON") from None
                        yield events
                        events.clear()  # kept while we wait for more, they would busy the garbage collector
                        if error:
                            raise self._error_of(ServerFault.read(error), body or {})

    async def page(self, path: str) -> Event | None:
        """The JSON object at `path`: empty if the server has none, and None if it is down."""
        try:
            async with asyncio.timeout(_PAGE_SECONDS):
                events = [event async for batch in self.send(path) for event in batch]
        except (OrchestratorError, TimeoutError) as error:
            is_down = isinstance(error, UnreachableError) or getattr(error, "status", None) in (429, 502, 503, 504)
            return None if is_down else {}
        return events[0] if events and isinstance(events[0], dict) else {}

    async def aclose(self) -> None:
        self._closer.detach()
        await self._client.aclose()

    def _error_of(self, fault: ServerFault, body: Body) -> OrchestratorError:
        return self._backend.error_of(fault, self._secrets(body), self._has_key)

    def _failure_of(self, body: Body, error: Exception) -> OrchestratorError:
        if isinstance(error, openai.APIStatusError):
            return self._error_of(ServerFault.read(error.body, error.status_code, error.response.headers), body)
        causes = list(_causes(error))
        kinds = {kind for cause in causes for kind in type(cause).__mro__}
        said = quote(next(filter(None, map(str, reversed(causes))), type(error).__name__), self._secrets(body))
        if any(kind.__name__ in _NO_CONNECTION for kind in kinds):
            if any(type(cause) in _TLS_REFUSALS for cause in causes):
                return ConfigError(f"no secure connection to {self._name}: {said}")
            return UnreachableError(f"cannot reach {self._name}: {said}")
        if ConnectionError in kinds or any(kind.__module__.startswith(_NETWORK_LIBRARIES) for kind in kinds):
            return TransientError(f"the connection to {self._name} broke ({type(causes[-1]).__name__})")
        return ConfigError(f"the client for {self._name} failed: {said}")

    def _secrets(self, body: Body) -> list[str]:
        """With the user's own client, its key and headers too."""
        sdk = self._client.sdk
        headers = {**sdk.default_headers, **sdk.auth_headers, **sdk.default_query}
        private = {name: value for name, value in headers.items() if not name.lower().startswith(_STANDARD_HEADERS)}
        return [*self._backend.secrets(body), *secrets_in(private)]


def connect(backend: Remote, address: str, sdk: Any) -> Connection:
    """Through `sdk`, the user's own client, if there is one."""
    if sdk is not None:
        return Connection(borrowed_client(sdk, backend.headers, backend.concurrency), backend, has_key=True)
    client = own_client(address, backend.key, backend.headers, is_own_address(SERVERS["openai"], address))
    return Connection(client, backend, has_key=bool(backend.key or backend.headers))


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


def _close_forgotten(client: Client, loop: asyncio.AbstractEventLoop) -> None:
    """For a backend that is collected, or still open at exit, of which aiohttp would complain on stderr."""
    if loop.is_running():
        closing = asyncio.run_coroutine_threadsafe(client.aclose(), loop)
        if threading.current_thread() is threading.main_thread():
            concurrent.futures.wait([closing], _CLOSING_SECONDS)
