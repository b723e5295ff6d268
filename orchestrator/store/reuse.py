"""An orchestrator whose backends look in the store first. `solve` and `run` both use it."""

from collections.abc import Awaitable, Callable
from typing import Any

from ..core import Orchestrator
from ..records.result import Result
from .backend import Stored
from .database import StoreClient
from .keys import Keys, StoreKeys
from .session import StoreSession


class StoredOrchestrator:
    def __init__(self, orchestrator: Orchestrator, keys: StoreKeys, store: StoreClient | None) -> None:
        self.orchestrator, self.settings, self.keys, self.store = orchestrator, orchestrator.settings, keys, store
        # Once a run is known to cut chains, the pools that happened to escape are a biased sample too.
        self._cuts_chains = self.settings.prune or self.settings.is_limited

    def session(self) -> StoreSession:
        """A new one, for one question."""
        return StoreSession(self.store, self.keys.scope)

    async def ask(self, work: Callable[[Orchestrator], Awaitable[Result]], session: StoreSession) -> Result:
        """Do one question's `work`, and keep what may be reused of it."""
        is_decided = False
        try:
            result = await work(self.view(session))
            is_decided = not result.error
            self._cuts_chains |= is_decided and session.was_cut
        finally:
            session.keep_pool(
                for_all_runs=not self._cuts_chains and (is_decided or session.num_chains >= self.settings.k),
                for_identical_runs=is_decided and not self.settings.is_limited,
            )
        await session.flush()
        return result

    def view(self, session: StoreSession, **changes: Any) -> Orchestrator:
        """The orchestrator, with every backend behind `session`."""
        settings, wrappers = self.settings, dict[int, Stored]()

        def stored(backend: object, keys: Keys) -> Stored | None:
            return None if backend is None else wrappers.setdefault(id(backend), Stored(backend, keys, session))

        generator, *stronger = map(stored, [settings.generator, *settings.escalate], self.keys.generators)
        evaluator, prm = stored(settings.evaluator, self.keys.evaluator), stored(settings.prm, self.keys.prm)
        return self.orchestrator.replace(
            generator=generator, escalate=stronger, evaluator=evaluator, prm=prm, **changes
        )
