"""A recording of any format: checked and indexed once, and then read a question at a time."""

from collections.abc import Mapping
from functools import lru_cache
from hashlib import blake2b
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..protocols import Capability
from ..types import Origin
from .formats import recorded_problems, run_at
from .index import Index
from .recorded import RecordedChain
from .runs import require_same_rule

_SCORES = {Capability.SCORE, Capability.STEPS}


class Recording:
    def __init__(self, path: str, requests: str | None) -> None:
        self.path = Path(path).expanduser()
        self.capabilities: set[Capability] = set()  # those that any chain has
        self._run, self._has_pruned = run_at(self.path), False
        problems = []
        for problem in recorded_problems(self.path, Path(requests).expanduser() if requests else None):
            problems.append(problem)
            for chain in problem.read_chains():
                self.capabilities |= chain.capabilities
                self._has_pruned |= chain.chunk.finish_reason == "pruned"
        if not problems:
            raise InputError(f"{self.path} holds no problems")
        self._index = Index(problems)
        self._chains = lru_cache(maxsize=64)(self._read_chains)

    def admit(self, strategy: Mapping[str, Any], k: int, seed: int) -> None:
        if self._run and self._has_pruned:
            require_same_rule(self._run, strategy, k, seed)

    def chain(self, origin: Origin) -> RecordedChain:
        chains = self._chains(origin.question)
        if origin.index >= len(chains):
            advice = ", or prune=true as the run did" if self._was_pruning else ""
            raise InputError(
                f"{self.path} has only {len(chains)} chains for this question; set k={len(chains)}{advice}"
            )
        return chains[_order(len(chains), origin)[origin.index]]

    def was_cut(self, question: str) -> bool:
        """A run left some of its chains unfinished or unscored. In step, they would be asked for what it never took."""
        if not (self._was_pruning or (self._run and self._has_pruned)):
            return False
        scores = self.capabilities & _SCORES
        return any(c.chunk.finish_reason == "pruned" or scores - c.capabilities for c in self._chains(question))

    @property
    def _was_pruning(self) -> bool:
        return bool(self._run and self._run.manifest["config"].get("prune"))

    def _read_chains(self, question: str) -> list[RecordedChain]:
        """Of every row with this question. A paused chain is only the start of others."""
        if not (problems := self._index.find(question)):
            raise InputError(f"{self.path} has no chains for the question {question[:60]!r}")
        chains = [c for problem in problems for c in problem.read_chains() if c.chunk.finish_reason != "paused"]
        if not chains:
            cause = f"it failed when it was recorded: {problems[0].error}" if problems[0].error else "it has no chains"
            raise InputError(f"{problems[0].place}: {cause}")
        return chains


def _order(count: int, origin: Origin) -> list[int]:
    """The file's order for seed 0; for any other seed, a shuffle that is this question's own."""
    if origin.seed == 0:
        return list(range(count))
    salt = f"{origin.seed} {origin.question}".encode()
    return sorted(range(count), key=lambda index: blake2b(b"%d %b" % (index, salt), digest_size=8).digest())
