"""DeepConf (arXiv 2508.15260): score a chain by its least confident stretch, keep the best share, and vote by score.

Online, the first chains set a threshold, and a later one stops as soon as it falls below it.
"""

import math
from collections.abc import Sequence
from itertools import accumulate
from operator import sub

from ..backends import Capability, Count, Share, options
from ..records.candidate import Candidate
from ..records.pool import Pool
from .base import Decision, Needs, Plan
from .ranking import weighted_vote


@options
class DeepConf:
    keep: Share = 0.9
    window: Count = 2048  # tokens
    online: bool = False
    warmup: Count = 16  # chains, when online

    needs = Needs(generator=[Capability.CONFIDENCES], votes=True, confidence=True)

    def plan(self, pool: Pool) -> Plan | Decision:
        first = min(self.warmup, pool.k) if self.online else pool.k
        if pool.num_counted < first:
            return Plan(first)
        for candidate in pool.eligible:
            if "deepconf" not in candidate.scores:
                candidate.scores["deepconf"] = lowest_window_mean(candidate.token_confidences, self.window)
        scores = sorted((c.scores["deepconf"] for c in pool.eligible if c.index < first), reverse=True)
        threshold = scores[math.ceil(round(self.keep * len(scores), 9)) - 1] if scores else -math.inf
        if not pool.is_settled:
            return Plan(pool.k, stop=lambda candidate: self._has_dipped(candidate, threshold))
        reason = f"vote of the most confident {self.keep:.0%}, weighted by confidence"
        return weighted_vote(pool, lambda c: c.scores["deepconf"] * (c.scores["deepconf"] >= threshold), reason)

    def _has_dipped(self, candidate: Candidate, threshold: float) -> bool:
        """Looks at the latest window only. A dip between two looks still costs the chain its vote."""
        latest = candidate.token_confidences[-self.window :]
        return len(latest) == self.window and sum(latest) / self.window < threshold


def lowest_window_mean(values: Sequence[float], window: int) -> float:
    window, sums = min(window, len(values)), [0.0, *accumulate(values)]
    return float(min(map(sub, sums[window:], sums)) / window)
