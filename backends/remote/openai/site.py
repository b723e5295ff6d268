"""The connection to one server, and what the server has shown of itself."""

import asyncio
from importlib import import_module
from typing import TYPE_CHECKING, Any

from ...once import Once
from ..base import Remote
from ..identity import listed_identity
from ..reply import Event
from ..servers import SERVERS, ServerProfile

if TYPE_CHECKING:
    from .connection import Connection

_OWNERS = {"vllm": "vllm", "sglang": "sglang", "llamacpp": "llamacpp", "library": "ollama"}


class Site:
    def __init__(self, backend: Remote, address: str, kind: ServerProfile | None, client: Any) -> None:
        """`kind` and `client` are the user's, if given."""
        self._backend, self._address, self._client = backend, address, client
        self._given = self.known_kind = kind
        self._connection: Connection | None = None
        self._models: list[Event] | None = None
        self._sdk, self._asking = Once[object](), asyncio.Lock()

    async def connection(self) -> "Connection":
        """The SDK's import takes half a second, for which other work should not wait."""
        if not self._connection:
            await self._sdk.get(lambda: import_module(".connection", __package__))
            from .connection import connect

            self._connection = self._connection or connect(self._backend, self._address, self._client)
        return self._connection

    async def models(self) -> list[Event]:
        """Asked for once. Empty while the server is down."""
        async with self._asking:
            if self._models is None and (page := await (await self.connection()).page("/models")) is not None:
                listed = page.get("data")
                self._models = (
                    [model for model in listed if isinstance(model, dict)] if isinstance(listed, list) else []
                )
        return self._models or []

    async def kind(self) -> ServerProfile:
        """Engines fill omitted sampling fields from the model's own config, and other servers refuse those fields."""
        if self.known_kind:
            return self.known_kind
        owners = [str(model.get("owned_by")) for model in await self.models()]  # engines give their own name
        owner = "library" if "library" in owners else next(iter(owners), "")  # Ollama gives each model's publisher
        kind = SERVERS[_OWNERS.get(owner, "generic")]
        if self._models is not None:
            self.known_kind = kind
        return kind

    async def identity(self) -> str | None:
        """Asked afresh, since the server may have been restarted."""
        self._models, self.known_kind = None, self._given
        kind = await self.kind()
        engine = next(name for name, profile in SERVERS.items() if profile is kind)
        return await listed_identity(self._backend.model, await self.models(), engine, (await self.connection()).page)

    async def aclose(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            await connection.aclose()
