"""OpenAI's SDK clients, ours or the user's, behind one way to open a response and read its bytes."""

import asyncio
from collections.abc import AsyncGenerator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import aclosing
from copy import copy
from functools import partial
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import httpx2
import openai

from ...errors import ConfigError
from ..bodies import Body

_CONNECT_SECONDS = 30
_HARMLESS_HEADERS = ("accept", "content-type", "user-agent")


class Client:
    """An async SDK client. It never retries, since we do, and follows no redirect, so that keys go nowhere else."""

    def __init__(self, sdk: Any, headers: Mapping[str, Any], transports: list[Any]) -> None:
        """`transports` are ours to close."""
        self.sdk, self._transports = sdk, transports
        self._options = {
            "headers": headers,
            "max_retries": 0,
            "follow_redirects": False,
            "security": {"bearer_auth": True},
        }

    async def read(self, path: str, body: Body | None) -> AsyncGenerator[bytes, None]:
        """The response's content type, then its bytes as they arrive. Closing this hangs up."""
        response = await self._open(path, body)
        try:
            yield response.headers.get("content-type", "").encode()
            async with aclosing(self._bytes(response)) as chunks:
                async for data in chunks:
                    yield data
        finally:
            await response.aclose()

    async def aclose(self) -> None:
        for transport in self._transports:
            await transport.aclose()

    def _bytes(self, response: Any) -> AsyncGenerator[bytes, None]:
        chunks: AsyncGenerator[bytes, None] = response.aiter_bytes()
        return chunks

    def _open(self, path: str, body: Body | None) -> Any:
        call = self.sdk.get if body is None else partial(self.sdk.post, body=body)
        return call(path, cast_to=httpx2.Response, stream=True, options=self._options)


class BatchingClient(Client):
    """For the SDK's default transport, which hands over one event at a time however many have arrived."""

    async def _bytes(self, response: Any) -> AsyncGenerator[bytes, None]:
        arrived, is_ready = bytearray(), asyncio.Event()

        async def receive() -> None:
            async with aclosing(response.aiter_bytes()) as chunks:
                async for data in chunks:
                    arrived.extend(data)
                    is_ready.set()

        receiving = asyncio.create_task(receive())
        receiving.add_done_callback(lambda _: is_ready.set())
        try:
            while arrived or not receiving.done():
                await is_ready.wait()
                is_ready.clear()
                data = bytes(arrived)
                arrived.clear()
                yield data
            receiving.result()
        finally:
            receiving.cancel()
            await asyncio.gather(receiving, return_exceptions=True)


class BlockingClient(Client):
    """A sync SDK client, on threads. A blocked read cannot be interrupted, so it hangs up when that returns."""

    def __init__(self, sdk: Any, headers: Mapping[str, Any], threads: int) -> None:
        super().__init__(sdk, headers, [])
        self._threads = ThreadPoolExecutor(threads, "openai")

    async def read(self, path: str, body: Body | None) -> AsyncGenerator[bytes, None]:
        pending = opening = self._threads.submit(self._open, path, body)
        try:
            response = await asyncio.wrap_future(opening)
            yield response.headers.get("content-type", "").encode()
            chunks = response.iter_bytes()
            while data := await asyncio.wrap_future(pending := self._threads.submit(next, chunks, b"")):
                yield data
        finally:
            pending.add_done_callback(lambda _: _close_response(opening))

    async def aclose(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)


def own_client(address: str, key: str | None, headers: Mapping[str, str], is_openai: bool) -> Client:
    """On the SDK's aiohttp transport: its default one takes over three times the CPU to read a stream."""
    limits = httpx2.Limits(max_connections=0, keepalive_expiry=15)  # `Caller` bounds them
    http = openai.DefaultAioHttpClient(
        limits=limits, proxy=_proxy_for(address), verify=httpx2.create_ssl_context(), trust_env=False
    )
    timeout = httpx2.Timeout(None, connect=_CONNECT_SECONDS)
    sdk = openai.AsyncOpenAI(api_key="unused", base_url=address, http_client=http, timeout=timeout)
    # From the environment the SDK takes an organisation, a project and headers, all meant for OpenAI.
    ambient = [] if is_openai else [name.lower() for name in sdk.default_headers]
    sent: dict[str, Any] = {name: openai.omit for name in ambient if name not in _HARMLESS_HEADERS}
    sent["authorization"] = f"Bearer {key}" if key else openai.omit
    return Client(sdk, sent | {name.lower(): value for name, value in headers.items()}, [http])


def borrowed_client(sdk: Any, headers: Mapping[str, str], threads: int) -> Client:
    """The user's client stays as it is, and open. Connections belong to one event loop, so we keep our own."""
    if isinstance(sdk, openai.OpenAI):
        return BlockingClient(sdk, headers, threads)
    sdk, pools = copy(sdk), list[Any]()
    sdk._client = http = copy(sdk._client)
    http._transport = _unshared(http._transport, pools)
    http._mounts = {pattern: _unshared(transport, pools) for pattern, transport in http._mounts.items()}
    return BatchingClient(sdk, headers, pools)


def _proxy_for(address: str) -> str | None:
    """Not by the SDK's own reading of the environment, which takes ALL_PROXY too: mostly SOCKS, which aiohttp lacks."""
    parts = urlsplit(address)
    if not (proxy := getproxies().get(parts.scheme)) or proxy_bypass(parts.netloc):
        return None
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    if not proxy.startswith(("http://", "https://")):
        raise ConfigError(f"{parts.scheme.upper()}_PROXY is not an HTTP proxy; for another kind, pass your own client")
    return proxy


def _unshared(transport: Any, made: list[Any]) -> Any:
    """A transport with the same proxy and certificates, and no connections. One of another kind is shared."""
    if hasattr(transport, "_pool"):
        twin = copy(transport)
        twin._pool = copy(twin._pool)
        twin._pool._connections, twin._pool._requests = [], []
    elif hasattr(transport, "get_client") and not callable(transport.client):  # aiohttp's
        twin = copy(transport)
        twin.client = None
    else:
        return transport
    made.append(twin)
    return twin


def _close_response(opening: Future[Any]) -> None:
    if not opening.cancelled() and not opening.exception():
        opening.result().close()
