"""Beam search over steps: the best prefixes by the reward model get `width` children each."""

import math
import random
from collections.abc import Sequence

from ..backends import Count, options
from ..records.candidate import Candidate
from .step_search import Allotment, StepSearch, shared_evenly


@options
class Beam(StepSearch):
    width: Count = 4  # children of each prefix that is kept

    def allot(self, latest: Sequence[Candidate], places: int, draw: random.Random) -> Allotment:
        distinct: dict[str, Candidate] = {}
        for prefix in latest:
            if prefix.is_paused:
                distinct.setdefault(prefix.text, prefix)
        return shared_evenly(list(distinct.values())[: math.ceil(places / self.width)], places)
