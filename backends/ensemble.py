"""Several generators that share one vote."""

from collections.abc import AsyncGenerator
from dataclasses import replace
from typing import Annotated

from pydantic import Field, SkipValidation

from .options import options
from .protocols import Capability, Generator, Priced, capabilities, name_of
from .types import Chunk, Request

# Log-probs are left out, since those of two models cannot be compared.
_SHAREABLE = {
    *(Capability.GENERATE, Capability.JUDGE, Capability.PREFIX, Capability.IMAGES, Capability.TOOLS),
    *(Capability.RESPONSE_FORMAT, Capability.REPRODUCE, Capability.PRICE),
}


@options
class Ensemble:
    """The members take turns: chain i is by member i modulo their number. The first also answers as a judge."""

    members: Annotated[tuple[SkipValidation[Generator], ...], Field(min_length=1)]

    @property
    def model(self) -> str:
        return " + ".join(map(name_of, self.members))

    @property
    def capabilities(self) -> set[Capability]:
        return _SHAREABLE.intersection(*map(capabilities, self.members))

    def price(self, prompt_tokens: int, generated_tokens: int) -> float | None:
        """The dearest member's."""
        prices = [
            member.price(prompt_tokens, generated_tokens) for member in self.members if isinstance(member, Priced)
        ]
        return max((price for price in prices if price is not None), default=None)

    def stream(self, request: Request) -> AsyncGenerator[Chunk, None]:
        if request.origin is None:
            return self.members[0].stream(request)
        own_index, member = divmod(request.origin.index, len(self.members))
        origin = replace(request.origin, index=own_index)
        return self.members[member].stream(replace(request, origin=origin, logprobs_if_any=False))
