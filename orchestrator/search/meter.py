"""What one search has spent, against its deadline and budgets."""

from ..backends import Spend
from ..config.settings import Settings
from ..records.candidate import Candidate
from ..records.result import Usage
from ..records.trace import Trace
from .calls import CountedCalls


class Meter:
    def __init__(self, settings: Settings, trace: Trace, calls: CountedCalls, earlier: Usage) -> None:
        self.settings, self.trace, self.calls, self.earlier = settings, trace, calls, earlier
        self.limit: str | None = None  # the one that ran out
        self._generated = Spend()  # a running total, since the budget is checked at every chunk
        self._counted: dict[int, Spend] = {}  # each chain's part of it

    def usage(self, generated: Spend) -> Usage:
        return self.earlier + Usage({"generator": generated}) + self.calls.usage

    def count(self, candidate: Candidate) -> None:
        if self.settings.is_limited:
            was, now = self._counted.get(candidate.index, Spend()), candidate.spend
            self._counted[candidate.index] = now
            self._generated += Spend(0, now.generated_tokens - was.generated_tokens, (now.cost or 0) - (was.cost or 0))

    @property
    def has_run_out(self) -> bool:
        if not self.limit and self.settings.is_limited:
            self.limit = self.settings.exhausted(self.usage(self._generated), self.trace.seconds)
        return self.limit is not None
