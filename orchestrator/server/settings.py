"""The config keys of `orchestrator serve`."""

import os
from dataclasses import field
from ipaddress import ip_address
from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator, Field

from ..backends import Count, Ensemble, Generator, Name, options
from ..config.settings import Settings

KEY_VARIABLE = "ORCHESTRATOR_API_KEY"


def _as_aliases(value: Any) -> Any:
    """Names alone stand for the default model."""
    names = [value] if isinstance(value, str) else value
    return dict.fromkeys(names, "default") if isinstance(names, list | tuple) else names


@options
class Limits:
    """What a request may ask for. The server's own `k` and `sampling.max_tokens` are always allowed."""

    k: Count = 32  # the most chains
    max_tokens: Count = 16384  # for each chain; a request for more gets this many
    body_bytes: Count = 20 * 2**20  # the largest request, images included
    queue: Annotated[int, Field(ge=0)] = 256  # requests waiting for one of the `concurrency` places


@options
class ServeSettings(Settings):
    groups: ClassVar[dict[str, str]] = Settings.groups | {"answer": "text"}

    seed: int | None = None  # type: ignore[assignment]  # None draws a fresh one for each request
    host: Name = "127.0.0.1"  # any but loopback needs api_key
    port: Annotated[int, Field(ge=0, le=65535)] = 8000  # 0 takes any free one
    api_key: str | None = field(default_factory=lambda: os.environ.get(KEY_VARIABLE), repr=False)  # clients' token
    strategies: list[str] | None = None  # those a request may name; None is all that the backends can run
    aliases: Annotated[dict[str, str], BeforeValidator(_as_aliases)] = field(default_factory=dict)  # such as [gpt-4o]
    limits: Limits = field(default_factory=Limits)
    grace: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 10.0  # seconds for open requests at shutdown

    def __post_init__(self) -> None:
        Settings.__post_init__(self)
        object.__setattr__(self, "api_key", (self.api_key or "").strip() or None)
        if not self.api_key and not is_loopback(self.host):
            raise ValueError(
                f"host={self.host} can be reached from other machines, so it needs a key; set {KEY_VARIABLE}"
            )

    @property
    def most_chains(self) -> int:
        return max(self.limits.k, self.k)

    @property
    def generators(self) -> list[Generator]:
        """Every one that a request may reach."""
        tiers = (self.generator, *self.escalate)
        return [member for tier in tiers for member in (tier.members if isinstance(tier, Ensemble) else [tier])]


def is_loopback(host: str) -> bool:
    """No name but localhost is trusted, since what a name resolves to can change."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
