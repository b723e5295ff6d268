"""Where a chain comes from."""

from dataclasses import dataclass
from typing import NamedTuple

from ..backends import Chunk


class Turn(NamedTuple):
    """One fork on the way to a chain."""

    branch: int
    kept: int = 0  # tokens
    insert: str = ""
    stop: tuple[str, ...] = ()
    max_tokens: int = 0


@dataclass(frozen=True)
class Lineage:
    path: tuple[Turn, ...]  # from the root on. It names the chain, whatever order chains started in
    seed: int = 0  # of its own segment
    stream: tuple[int, int] = (0, 0)  # the seed of the random stream that it is on, and the token at which that began
    parent: int | None = None  # its index
    inherited: Chunk | None = None  # the tokens that it keeps of its parent
    step_ends: tuple[int, ...] = ()  # the characters of those at which a segment ended at a stop string

    @property
    def num_kept(self) -> int:
        return self.inherited.num_tokens if self.inherited else 0
