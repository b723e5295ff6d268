"""Diverse verifier tree search: separate trees, each of which keeps the best of its `width` next steps."""

import random
from collections.abc import Sequence

from ..backends import Count, options
from ..records.candidate import Candidate
from .step_search import Allotment, StepSearch, shared_evenly


@options
class DVTS(StepSearch):
    width: Count = 4  # next steps that each tree tries

    def allot(self, latest: Sequence[Candidate], places: int, draw: random.Random) -> Allotment:
        """A tree ends when its best next step finishes a chain."""
        best: dict[int, Candidate] = {}
        for chain in latest:
            best.setdefault(chain.root // self.width, chain)
        growing = [chain for chain in best.values() if chain.is_paused]
        return shared_evenly(growing, min(places, self.width * len(growing))) if growing else {}
