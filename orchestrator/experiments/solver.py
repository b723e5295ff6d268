"""From one problem to its graded row. This is the work that an executor spreads."""

from dataclasses import asdict, dataclass

from ..answers import amatches
from ..backends import FilteredError, OrchestratorError, Spend, one_line
from ..core import Orchestrator
from ..datasets import Example
from ..records.candidate import Candidate
from ..records.result import Result, Usage
from ..store import Activity, StoreClient, StoredOrchestrator, StoreSession
from ..store.keys import StoreKeys
from .folder import Row, Tokens
from .rows import dataset_fields
from .totals import beyond


@dataclass(frozen=True)
class Outcome:
    row: Row
    tokens: list[Tokens]
    fault: type[Exception] = Exception  # the kind of the row's error, if it has one

    @classmethod
    def failure(cls, example: Example, error: str) -> "Outcome":
        correct = None if example.gold is None else False
        row = Result(example.question, error=error).to_row(example.id, example.gold, correct) | dataset_fields(example)
        return cls(row | {"paid": asdict(Spend()), "store_saved": asdict(Spend()), "pruned_usage": None}, [])


class Solver:
    def __init__(self, orchestrator: Orchestrator, keys: StoreKeys, store: StoreClient | None) -> None:
        self.stored, self.settings = StoredOrchestrator(orchestrator, keys, store), orchestrator.settings
        self._in_flight: set[StoreSession] = set()
        self._paid = Spend()  # for the problems that have ended, however they did

    @property
    def activity(self) -> Activity:
        """The chains of the problems in flight, and all that was paid for any problem. Any thread may ask."""
        ended = Activity(self._paid)
        return sum((session.activity for session in list(self._in_flight)), ended)

    async def solve(self, example: Example) -> Outcome:
        self._in_flight.add(session := self.stored.session())
        try:
            return await self._solve(example, session)
        finally:
            self._in_flight.remove(session)
            self._paid += session.paid

    async def _solve(self, example: Example, session: StoreSession) -> Outcome:
        try:
            result = await self.stored.attempt(example.asked, session)
        except OrchestratorError:
            raise
        except Exception as error:  # of a user's own backend or strategy; one problem must not block the rest
            result = Result(example.question, error=f"{type(error).__name__}: {one_line(error)}")
        verdicts = await self._grade(example, result)
        row = result.to_row(example.id, example.gold, verdicts[result.answer]) | dataset_fields(example)
        for shown, candidate in zip(row["candidates"], result.candidates, strict=True):
            shown["correct"] = verdicts[candidate.answer]
            if isinstance(candidate.exception, FilteredError):
                shown["filtered"] = True
        pruned = await self._simulate_pruning(example, result, session)
        row["paid"], row["store_saved"] = asdict(session.paid), asdict(beyond(result.usage.total, session.paid))
        row["pruned_usage"] = pruned and pruned.to_dict()
        fault = type(result.exception) if result.exception else Exception
        return Outcome(row, list(map(_tokens, result.candidates)), fault)

    async def _grade(self, example: Example, result: Result) -> dict[str | None, bool | None]:
        answers = {None, *(candidate.answer for candidate in result.candidates)}
        if (gold := example.gold) is None:
            return dict.fromkeys(answers)
        return {answer: answer is not None and await amatches(self.settings.answer, gold, answer) for answer in answers}

    async def _simulate_pruning(self, example: Example, result: Result, session: StoreSession) -> Usage | None:
        """What `prune=true` would have needed: the same loop again, on the chains and scores just seen."""
        if self.settings.prune or self.settings.is_limited or result.error:
            return None
        if any(candidate.finish_reason in ("pruned", "error") for candidate in result.candidates):
            return None
        pruning = self.stored.view(StoreSession(None, replies=session.replies), prune=True)
        simulation = await pruning.attempt(example.asked)
        return None if simulation.error else simulation.usage


def _tokens(chain: Candidate) -> Tokens:
    return Tokens(chain.token_logprobs, chain.token_texts, chain.token_confidences, chain.token_certainties)
