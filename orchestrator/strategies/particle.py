"""Particle filtering over steps (arXiv 2502.01618): prefixes get children in proportion to their reward."""

import random
from bisect import bisect
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate

from ..backends import options
from ..records.candidate import Candidate
from .step_search import Allotment, StepSearch, reward

_EARLY_STEPS = 3  # in which a reward says too little to let one prefix take over
_FLATTENING = 0.8


@options
class Particle(StepSearch):
    def allot(self, latest: Sequence[Candidate], places: int, draw: random.Random) -> Allotment:
        """Systematic resampling: one draw, then evenly spaced picks."""
        prefixes = [prefix for prefix in latest if prefix.is_paused]
        weights = [max(reward(prefix), 1e-9) for prefix in prefixes]
        while prefixes[0].depth <= _EARLY_STEPS and _effective_size(weights) < len(weights) / 2:
            weights = [weight**_FLATTENING for weight in weights]
        ends, offset = list(accumulate(weights)), draw.random()
        picks = (bisect(ends, (offset + place) / places * ends[-1], hi=len(ends) - 1) for place in range(places))
        return Counter(prefixes[pick] for pick in picks)


def _effective_size(weights: Sequence[float]) -> float:
    return sum(weights) ** 2 / sum(weight**2 for weight in weights)
