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
        chains = [chain for chain in row["candidates"] if chain["finish_reason"] != "paused"]  # that is only a segment
        endings = Counter(chain["finish_reason"] for chain in chains)
        right = sum(bool(chain["correct"]) for chain in chains)
        counts = Counter(
            problems=1,
            failed=int(bool(row["error"])),
            graded=int(row["gold"] is not None),
            correct=int(bool(row["correct"])),
            solvable=int(right > 0),
            simulated=int(bool(row["pruned_usage"])),
            chains=len(chains),
            truncated=endings["length"],
            cut=endings["pruned"],
            failed_chains=endings["error"],
            filtered=sum(chain.get("filtered", False) for chain in chains),
            forced=sum(chain.get("forced", False) for chain in chains),
        )
        usage = _usage(row["usage"])
        pruned_usage = _usage(row["pruned_usage"]) if row["pruned_usage"] else usage
        share = right / (len(chains) or 1)
        return cls(counts, share, usage, pruned_usage, Spend(**row["paid"]), Spend(**row["store_saved"]))

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(**{name: value + getattr(other, name) for name, value in vars(self).items()})

    @property
    def accuracy(self) -> float | None:
        """A failed problem counts as wrong."""
        return self._per_graded(self.counts["correct"])

    def share_of_chains(self, kind: str) -> float:
        return self.counts[kind] / (self.counts["chains"] or 1)

    def to_dict(self, is_pruned: bool) -> dict[str, Any]:
        is_whole = not is_pruned and not self.counts["cut"]
        return {
            **{name: self.counts[name] for name in ("problems", "failed", "failed_chains", "graded", "correct")},
            "accuracy": self.accuracy,
            "mean_sample": self._per_graded(round(self.right_shares, 9)) if is_whole else None,
            "oracle": self._per_graded(self.counts["solvable"]) if is_whole else None,
            "filtered_chains": self.counts["filtered"],
            "truncated_share": self.share_of_chains("truncated"),
            "forced_share": self.share_of_chains("forced"),
            "usage": self.usage.to_dict(),
            "pruned_usage": self.pruned_usage.to_dict() if self.counts["simulated"] else None,
            "paid": asdict(self.paid),
            "store_saved": asdict(self.store_saved),
        }

    def _per_graded(self, count: float) -> float | None:
        return count / self.counts["graded"] if self.counts["graded"] else None


class Totals:
    """A problem in which any call failed is tried again on resume, and its new row replaces the old.

    A chain that a content filter stopped has had its turn.
    """

    def __init__(self) -> None:
        self.settled = Tally()
        self.to_retry: dict[str, Tally] = {}

    @property
    def all(self) -> Tally:
        return sum(self.to_retry.values(), self.settled)

    def add(self, row: Row) -> None:
        tally = Tally.of(row)
        if tally.counts["failed"] or tally.counts["failed_chains"] > tally.counts["filtered"]:
            self.to_retry[row["id"]] = tally
        else:
            self.to_retry.pop(row["id"], None)
            self.settled += tally


def beyond(whole: Spend, part: Spend) -> Spend:
    return Spend(
        max(whole.prompt_tokens - part.prompt_tokens, 0),
        max(whole.generated_tokens - part.generated_tokens, 0),
        None if whole.cost is None else max(round(whole.cost - (part.cost or 0.0), 12), 0.0),
    )


def larger(first: Spend, second: Spend) -> Spend:
    """Of two counts of the same work, the one that saw more of it; or else the first."""
    return max(first, second, key=lambda spend: (spend.generated_tokens, spend.prompt_tokens))


def _usage(shown: dict[str, Any]) -> Usage:
    return Usage({role: Spend(**spend) for role, spend in shown["roles"].items()}, shown["evaluator_calls"])
