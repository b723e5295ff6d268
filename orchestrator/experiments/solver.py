"""From one problem to its graded row. This is the work that an executor spreads."""

from dataclasses import asdict, dataclass

from ..answers import amatches
from ..backends import OrchestratorError, Spend, one_line
from ..core import Orchestrator
from ..datasets import Example
from ..records.result import Result, Usage
from ..store import StoreClient, StoredOrchestrator, StoreSession
from ..store.keys import StoreKeys
from .folder import Row, Tokens


@dataclass(frozen=True)
class Outcome:
    row: Row
    tokens: list[Tokens]

    @classmethod
    def failure(cls, example: Example, error: str) -> "Outcome":
        correct = None if example.gold is None else False
        row = _row(example, Result(example.question, error=error), correct)
        return cls(row | {"paid": asdict(Spend()), "store_saved": asdict(Spend()), "pruned_usage": None}, [])


class Solver:
    def __init__(self, orchestrator: Orchestrator, keys: StoreKeys, store: StoreClient | None) -> None:
        self.stored, self.settings = StoredOrchestrator(orchestrator, keys, store), orchestrator.settings

    async def solve(self, example: Example) -> Outcome:
        session = self.stored.session()
        try:
            result = await self.stored.ask(lambda orchestrator: orchestrator.attempt(example.asked), session)
        except OrchestratorError:
            raise
        except Exception as error:  # of a user's own backend or strategy; one problem must not block the rest
            result = Result(example.question, error=f"{type(error).__name__}: {one_line(error)}")
        verdicts = await self._grade(example, result)
        row = _row(example, result, verdicts[result.answer])
        for shown, candidate in zip(row["candidates"], result.candidates, strict=True):
            shown["correct"] = verdicts[candidate.answer]
        pruned = await self._simulate_pruning(example, result, session)
        row["paid"], row["store_saved"] = asdict(session.paid), asdict(_beyond(result.usage.total, session.paid))
        row["pruned_usage"] = pruned and pruned.to_dict()
        tokens = [
            Tokens(c.token_logprobs, c.token_texts, c.token_confidences, c.token_certainties) for c in result.candidates
        ]
        return Outcome(row, tokens)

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


def _row(example: Example, result: Result, correct: bool | None) -> Row:
    row = result.to_row(example.id, example.gold, correct)
    optional = {"messages": [message.to_dict() for message in example.messages], "num_options": example.num_options}
    filled = {name: value for name, value in optional.items() if value}
    return row | {"question": example.question, "columns": dict(example.columns)} | filled


def _beyond(needed: Spend, paid: Spend) -> Spend:
    return Spend(
        max(needed.prompt_tokens - paid.prompt_tokens, 0),
        max(needed.generated_tokens - paid.generated_tokens, 0),
        None if needed.cost is None else max(round(needed.cost - (paid.cost or 0.0), 12), 0.0),
    )
