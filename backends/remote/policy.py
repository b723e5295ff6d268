"""The config keys that every remote backend has."""

import os
import re
from collections.abc import Mapping
from dataclasses import field
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field

from ..errors import ConfigError
from ..options import Count, Name, Positive, options

Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False)]


def check_address(address: str) -> str:
    """Never quotes it: what is wrong with it may be a secret."""
    parts = urlsplit(address)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("should be an address such as http://localhost:8000/v1")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise ValueError("should have no password or query, since configs are saved; for a key, set api_key_env")
    return address.rstrip("/").removesuffix("/chat/completions")


def _check_variable(name: str) -> str:
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name):
        raise ValueError("should be the name of an environment variable, in capitals, and never the key itself")
    return name


def _check_headers(headers: Any) -> dict[str, str]:
    """Never quotes them."""
    if not isinstance(headers, Mapping):
        raise ValueError("should map each header's name to its value")
    texts = {str(name): str(value).strip() for name, value in headers.items() if value is not None}
    if not all(re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII) for name in texts):
        raise ValueError("has a name that no HTTP header can have")
    if not all(value.isascii() and value.isprintable() for value in texts.values()):
        raise ValueError("has a value with a line break or another character that is not printable ASCII")
    return texts


Headers = Annotated[dict[str, str], BeforeValidator(_check_headers)]


@options
class Policy:
    model: Name  # the server's name for it
    base_url: Annotated[str, AfterValidator(check_address)] | None = None  # such as http://localhost:8000/v1
    api_key_env: Annotated[str, AfterValidator(_check_variable)] | None = None  # the variable that holds the key
    timeout: Positive = 600.0  # seconds until the first token
    stall_timeout: Positive = 120.0  # seconds between tokens
    retries: Annotated[int, Field(ge=0)] = 6  # further attempts after a failure
    backoff: Positive = 0.5  # the longest first wait, in seconds; it doubles with each retry
    concurrency: Count = 64  # calls in flight
    requests_per_minute: Positive | None = None  # they are spaced evenly
    tokens_per_minute: Positive | None = None  # a call reserves its prompt and max_tokens
    input_price: Dollars | None = None  # US dollars per million tokens
    output_price: Dollars | None = None  # US dollars per million tokens
    logprobs: bool | None = None  # whether the model gives them; None goes by what is known of it
    omit: tuple[Name, ...] = ()  # request fields that the server refuses
    headers: Headers = field(default_factory=dict, repr=False, hash=False, kw_only=True)  # secret: never saved

    def __post_init__(self) -> None:
        if (self.input_price is None) != (self.output_price is None):
            raise ValueError("give both input_price and output_price, in US dollars per million tokens")


def read_key(variable: str) -> str:
    if not (key := os.environ.get(variable, "").strip()):
        raise ConfigError(f"the environment variable {variable} is not set; put the API key in it")
    if not re.fullmatch(r"[!-~]+", key):
        raise ConfigError(f"the environment variable {variable} holds spaces or other characters that no API key has")
    return key
