"""An orchestrator whose backends look in the store first. `solve` and `run` both use it."""

import asyncio
from contextlib import suppress
from typing import Any
from weakref import WeakValueDictionary

from ..backends import InputError
from ..config.identity import digest
from ..core import Orchestrator
from ..records.problem import Problem, Question
from ..records.result import Result
from ..records.trace import Callback
from .backend import Stored
from .database import StoreClient
from .keys import BackendKeys, StoreKeys
from .session import StoreSession


class StoredOrchestrator:
    def __init__(self, orchestrator: Orchestrator, keys: StoreKeys, store: StoreClient | None) -> None:
        self.orchestrator, self.settings, self.keys, self.store = orchestrator, orchestrator.settings, keys, store
        # Once a run is known to cut chains, the pools that happened to escape are a biased sample too.
        self._cuts_chains = self.settings.prune
        self._turns = WeakValueDictionary[str, asyncio.Lock]()  # for a question that a dataset repeats

    def session(self) -> StoreSession:
        """A new one, for one question."""
        return StoreSession(self.store, self.keys.scope)

    async def attempt(self, question: Question, session: StoreSession, on_event: Callback | None = None) -> Result:
        """`Orchestrator.attempt`, keeping what may be reused of it."""
        result, pool = None, self._pool_key(question)
        async with self._turns.setdefault(pool, asyncio.Lock()), session.claiming(pool):
            try:
                result = await self.view(session).attempt(question, on_event)
                return result
            finally:
                self._keep_pool(session, result)

    def view(self, session: StoreSession, **changes: Any) -> Orchestrator:
        """The orchestrator, with every backend behind `session`."""
        settings, wrappers = self.settings, dict[int, Stored]()

        def stored(backend: object, keys: BackendKeys) -> Stored:
            return wrappers.setdefault(id(backend), Stored(backend, keys, session))

        generator, *stronger = map(stored, [settings.generator, *settings.escalate], self.keys.generators)
        evaluator = None if settings.evaluator is None else stored(settings.evaluator, self.keys.evaluator)
        prm = None if settings.prm is None else stored(settings.prm, self.keys.prm)
        return self.orchestrator.replace(
            generator=generator, escalate=stronger, evaluator=evaluator, prm=prm, **changes
        )

    def _keep_pool(self, session: StoreSession, result: Result | None) -> None:
        is_decided = result is not None and not result.error
        self._cuts_chains |= is_decided and session.was_cut
        if is_decided:
            session.keep_overflows()
        session.keep_pool(
            for_all_runs=not self._cuts_chains and (is_decided or session.num_chains >= self.settings.k),
            for_identical_runs=is_decided and not (result and result.limit),
        )

    def _pool_key(self, question: Question) -> str:
        """The same for any two runs that could share chains of this question."""
        with suppress(InputError):  # which the attempt will report
            question = Problem.of(question).text
        return digest([self.keys.generators[0].keys[0], self.settings.seed, str(question)])
