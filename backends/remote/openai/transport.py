"""HTTP and server-sent events, on aiohttp.

OpenAI's SDK builds several objects for each token, which costs far more CPU than everything else we do with it.
"""

import asyncio
import concurrent.futures
import json
import re
import threading
import weakref
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any
from urllib.request import getproxies, proxy_bypass

import aiohttp
from pydantic_core import from_json
from yarl import URL

from ...errors import ConfigError, OrchestratorError, one_line
from ..faults import TransientError, UnreachableError
from ..reply import Event

_DATA = re.compile(rb"\ndata: *(\S.*)")  # these servers put each event on one line
_CONNECT_SECONDS = 30
_LISTING_SECONDS = 30
_DRAIN_SECONDS = 0.2  # for the end of a finished stream, which keeps its connection usable


class Transport:
    def __init__(self, address: str, key: str | None, name: str, fault: Callable[..., OrchestratorError]) -> None:
        self._name, self._fault = name, fault
        self._urls = {route: URL(f"{address}/{route}") for route in ("chat/completions", "completions", "models")}
        url = URL(address)
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            headers={"Content-Type": "application/json"} | ({"Authorization": f"Bearer {key}"} if key else {}),
            timeout=aiohttp.ClientTimeout(connect=_CONNECT_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
            # `trust_env` would also send the passwords in ~/.netrc.
            proxy=None if proxy_bypass(url.host or "") else getproxies().get(url.scheme),
        )
        self._closer = weakref.finalize(self, _close_forgotten, self._session, asyncio.get_running_loop())

    async def post(self, route: str, body: Mapping[str, Any]) -> AsyncGenerator[Sequence[Event], None]:
        """Closing this hangs up. A redirect is an error, so that prompts and keys go nowhere else."""
        payload = json.dumps(body).encode()
        try:
            async with self._session.post(self._urls[route], data=payload, allow_redirects=False) as response:
                if response.status != 200:
                    raise self._fault(response.status, _said(await response.read()), response.headers)
                if response.content_type == "text/html":
                    raise ConfigError(f"{self._name} answers with a web page; base_url usually ends in /v1")
                if not body.get("stream") or response.content_type == "application/json":
                    yield self._parse([await response.read()])
                    return
                rest, is_done = b"", False
                while not is_done:
                    data = await response.content.readany()
                    lines, newline, rest = (rest + (data or b"\n")).rpartition(b"\n")
                    payloads, is_done = _DATA.findall(newline + lines), not data
                    if payloads and payloads[-1].strip() == b"[DONE]":
                        is_done = bool(payloads.pop())
                    if payloads:
                        yield self._parse(payloads)
                if not response.content.is_eof():
                    with suppress(TimeoutError, aiohttp.ClientError):
                        await asyncio.wait_for(response.content.wait_eof(), _DRAIN_SECONDS)
        except aiohttp.ClientSSLError as error:
            raise ConfigError(f"no secure connection to {self._name}: {one_line(error)}") from None
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            raise UnreachableError(f"cannot reach {self._name}: {one_line(error)}") from None
        except (aiohttp.ClientError, ConnectionError) as error:  # its text can hold the request's headers
            raise TransientError(f"the connection to {self._name} broke ({type(error).__name__})") from None

    async def models(self) -> list[Event] | None:
        """The server's listing of its models: empty if it has none, and None if it is down."""
        try:
            async with (
                asyncio.timeout(_LISTING_SECONDS),
                self._session.get(self._urls["models"], allow_redirects=False) as response,
            ):
                if response.status in (429, 502, 503, 504):
                    return None
                return [dict(model) for model in json.loads(await response.read())["data"]]
        except aiohttp.ClientConnectorError:
            return None
        except (aiohttp.ClientError, TimeoutError, ValueError, LookupError, TypeError):
            return []

    async def get(self, path: str) -> Event:
        with suppress(aiohttp.ClientError, ValueError, TypeError):
            async with self._session.get(self._urls["models"].join(URL(path)), allow_redirects=False) as response:
                return dict(json.loads(await response.read()))
        return {}

    async def aclose(self) -> None:
        self._closer.detach()
        await self._session.close()

    def _parse(self, payloads: Sequence[bytes]) -> Sequence[Event]:
        text = b"[%b]" % b",".join(payloads)
        try:
            events: list[Event] = from_json(text, cache_strings="keys")
        except ValueError:
            events = self._parse_leniently(text)
        if b'"error"' in text:
            for event in events:
                if isinstance(event, dict) and (event.get("error") or event.get("object") == "error"):
                    raise self._fault(_status_in(event), _message_in(event))
        return events

    def _parse_leniently(self, text: bytes) -> Any:
        """A token that is part of a character may be spelled as invalid UTF-8 or a lone surrogate."""
        try:
            return json.loads(text.decode(errors="replace"))
        except ValueError:
            raise TransientError(f"{self._name} sent broken JSON") from None


def _close_forgotten(session: aiohttp.ClientSession, loop: asyncio.AbstractEventLoop) -> None:
    """For a backend that is collected, or still open at exit, of which aiohttp would complain on stderr."""
    if loop.is_running():
        closing = asyncio.run_coroutine_threadsafe(session.close(), loop)
        if threading.current_thread() is threading.main_thread():
            concurrent.futures.wait([closing], _DRAIN_SECONDS)


def _said(body: bytes) -> str:
    with suppress(ValueError, AttributeError):
        return _message_in(json.loads(body))
    return body.decode(errors="replace") or "(no message)"


def _message_in(reply: Event) -> str:
    error = reply.get("error") or reply
    if not isinstance(error, dict) or "message" not in error:
        return str(error)
    return f"{error['message']} [{error['code']}]" if isinstance(error.get("code"), str) else str(error["message"])


def _status_in(event: Event) -> int:
    """An error in mid-stream comes on a response whose status is 200."""
    error = event.get("error") or event
    code = error.get("code") if isinstance(error, dict) else None
    return code if isinstance(code, int) and 400 <= code < 600 else 500
