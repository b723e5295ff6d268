"""A run's totals, kept up as rows arrive."""

from collections import Counter
from dataclasses import asdict, dataclass, field
from typing import Any

from ..backends import Spend
from ..records.result import Usage
from .folder import Row


@dataclass(frozen=True)
class Tally:
    counts: Counter[str] = field(default_factory=Counter)
    right_shares: float = 0.0  # each problem's share of right chains, summed
    usage: Usage = field(default_factory=Usage)
    pruned_usage: Usage = field(default_factory=Usage)
    paid: Spend = field(default_factory=Spend)
    store_saved: Spend = field(default_factory=Spend)

    @classmethod
    def of(cls, row: Row) -> "Tally":
        endings = Counter(chain["finish_reason"] for chain in row["candidates"])
        del endings["paused"]  # a segment, and no whole chain
        right = sum(bool(chain["correct"]) for chain in row["candidates"])
        counts = Counter(
            problems=1,
            failed=int(bool(row["error"])),
            graded=int(row["gold"] is not None),
            correct=int(bool(row["correct"])),
            solvable=int(right > 0),
            simulated=int(bool(row["pruned_usage"])),
            chains=endings.total(),
            truncated=endings["length"],
            cut=endings["pruned"],
            failed_chains=endings["error"],
        )
        usage = _usage(row["usage"])
        pruned_usage = _usage(row["pruned_usage"]) if row["pruned_usage"] else usage
        share = right / (endings.total() or 1)
        return cls(counts, share, usage, pruned_usage, Spend(**row["paid"]), Spend(**row["store_saved"]))

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(**{name: value + getattr(other, name) for name, value in vars(self).items()})

    @property
    def accuracy(self) -> float | None:
        """A failed problem counts as wrong."""
        return self._per_graded(self.counts["correct"])

    @property
    def truncated_share(self) -> float:
        return self.counts["truncated"] / (self.counts["chains"] or 1)

    def to_dict(self, is_pruned: bool) -> dict[str, Any]:
        is_whole = not is_pruned and not self.counts["cut"]
        return {
            **{name: self.counts[name] for name in ("problems", "failed", "failed_chains", "graded", "correct")},
            "accuracy": self.accuracy,
            "mean_sample": self._per_graded(round(self.right_shares, 9)) if is_whole else None,
            "oracle": self._per_graded(self.counts["solvable"]) if is_whole else None,
            "truncated_share": self.truncated_share,
            "usage": self.usage.to_dict(),
            "pruned_usage": self.pruned_usage.to_dict() if self.counts["simulated"] else None,
            "paid": asdict(self.paid),
            "store_saved": asdict(self.store_saved),
        }

    def _per_graded(self, count: float) -> float | None:
        return count / self.counts["graded"] if self.counts["graded"] else None


class Totals:
    """A problem in which any call failed is tried again on resume, and its new row replaces the old."""

    def __init__(self) -> None:
        self.settled = Tally()
        self.to_retry: dict[str, Tally] = {}

    @property
    def all(self) -> Tally:
        return sum(self.to_retry.values(), self.settled)

    def add(self, row: Row) -> None:
        tally = Tally.of(row)
        if tally.counts["failed"] or tally.counts["failed_chains"]:
            self.to_retry[row["id"]] = tally
        else:
            self.to_retry.pop(row["id"], None)
            self.settled += tally


def _usage(shown: dict[str, Any]) -> Usage:
    return Usage({role: Spend(**spend) for role, spend in shown["roles"].items()}, shown["evaluator_calls"])
