"""The most that a problem can cost, for `--dry-run` and for the cap."""

import math
from collections.abc import Iterator, Sequence
from typing import TypeGuard

from ..backends import (
    Backend,
    Capability,
    Check,
    Checkpoint,
    ConfigError,
    Priced,
    Replay,
    Spend,
    capabilities,
    delegate_of,
    name_of,
)
from ..datasets import Example
from ..search.roles import Roles

_FRAMING = 256  # tokens for a chat template and an evaluator's instruction
_FORCED = 512  # the most tokens of an answer that is forced once thinking has run out
UNBOUNDED = 2**62  # tokens


def ceiling(tiers: Sequence[Roles], example: Example) -> Spend:
    """Every chain at its limit, a token for each byte of the question, and no retries."""
    total = Spend()
    for roles in tiers:
        if Capability.FORK in roles.settings.strategy.needs.generator:  # `k` does not bound forks
            total += Spend(0, UNBOUNDED, math.inf if _is_priced(roles.generator) else None)
        for backend, calls, read, written in _calls(roles, example.question):
            cost = None
            if _is_priced(backend):
                cost = calls * (backend.price(read, written) or 0.0) if calls else math.inf
            total += Spend(calls * read, calls * written, cost)
    return total


def require_prices(tiers: Sequence[Roles]) -> None:
    used = [backend for roles in tiers for backend, *_ in _calls(roles, "")]
    unpriced = [backend for backend in used if not _is_priced(backend)]
    for backend in unpriced:
        is_free = isinstance(backend, Checkpoint | Replay | Check)
        if not is_free or len(unpriced) == len(used):
            raise ConfigError(
                f"cap.cost needs a price, and {name_of(backend)} has none; give it one, or use cap.tokens"
            )


def _calls(roles: Roles, question: str) -> Iterator[tuple[Backend, int, int, int]]:
    """A backend, its calls (0 where there is no bound), and the tokens that each reads and writes."""
    settings, needs = roles.settings, roles.settings.strategy.needs
    chains, longest = 1 if needs.greedy else settings.k, settings.sampling.max_tokens
    turns = [question, *(solved.question + solved.reply for solved in settings.examples)]
    texts = [settings.system or "", *(turn + settings.answer.instruction for turn in turns)]
    prompt = len("".join(texts).encode(errors="replace")) + len(turns) * _FRAMING
    yield roles.generator, chains, prompt, longest
    if Capability.FORK in capabilities(roles.generator):  # a second request, to close the thinking and answer
        yield roles.generator, chains, prompt + longest + _FRAMING, min(_FORCED, math.ceil(longest / 4))
    if needs.proxy:
        yield roles.evaluator, chains, prompt + longest, 1
    if Capability.SCORE in needs.evaluator:  # a verdict takes a call for each of its two options
        yield roles.evaluator, 2 * chains, prompt + longest, 1
    if Capability.JUDGE in needs.evaluator and chains > 1:  # at worst a tournament of pairs
        yield roles.evaluator, chains - 1, prompt + 2 * longest, longest
    if needs.prm:  # a judge is called for every step
        yield delegate_of(roles.prm) or roles.prm, 0, 0, 0


def _is_priced(backend: Backend) -> TypeGuard[Priced]:
    return Capability.PRICE in capabilities(backend) and isinstance(backend, Priced)
