"""Where a server is, what kind it is, and whether it is the provider to which a key belongs."""

import os
import re
from typing import Any
from urllib.parse import urlsplit

from ..policy import check_address
from ..servers import SERVERS, ServerProfile

_AZURE_ENDPOINT = "AZURE_OPENAI_ENDPOINT"


def resolve_address(base_url: str | None, server: str, client: Any) -> str | None:
    """The `base_url` to record, which is None at a provider's or an engine's usual address."""
    if client is not None:
        return _clients_address(client, base_url)
    if server == "azure":
        if not (endpoint := base_url or os.environ.get(_AZURE_ENDPOINT)):
            raise ValueError(f"set {_AZURE_ENDPOINT} or base_url to an address such as https://NAME.openai.azure.com")
        return check_address(endpoint).removesuffix("/v1").removesuffix("/openai") + "/openai/v1"
    if not base_url and server == "generic":
        raise ValueError("server=generic needs a base_url")
    if not base_url and server in ("auto", "openai") and (other := os.environ.get("OPENAI_BASE_URL")):
        return check_address(other)
    return base_url


def provider_at(address: str) -> ServerProfile | None:
    host = urlsplit(address).hostname or ""
    return next((server for server in SERVERS.values() if server.hosts and re.fullmatch(server.hosts, host)), None)


def is_own_address(server: ServerProfile, address: str) -> bool:
    own = os.environ.get(_AZURE_ENDPOINT, "") if server is SERVERS["azure"] else server.address
    return bool(server.key_env) and urlsplit(own)[:2] == urlsplit(address)[:2]


def _clients_address(client: Any, base_url: str | None) -> str | None:
    import openai

    if not isinstance(client, openai.OpenAI | openai.AsyncOpenAI):
        raise ValueError("client should be one of the openai package's, such as openai.AsyncOpenAI()")
    parts = urlsplit(str(client.base_url))
    address = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}".rstrip("/")
    if base_url not in (None, address):
        raise ValueError("give base_url to the client, not beside it")
    return None if address == SERVERS["openai"].address else address
