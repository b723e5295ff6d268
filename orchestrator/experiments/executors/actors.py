"""Ray's workers: an actor for each engine."""

import asyncio
import math
import sys
from collections import Counter
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, cast

import ray
from ray.exceptions import RayActorError, RayError

from ... import config, runtime
from ...backends import ConfigError, one_line
from ...config.settings import Settings
from ...config.sharing import BackendCache
from ...core import Orchestrator
from ...datasets import Example
from ...store import Activity
from ...store.keys import StoreKeys
from ..solver import Outcome, Solver
from .base import Assignment
from .store_actor import UNLIMITED, RemoteStore, result_of, start_store

_ATTEMPTS = 3  # workers that may die under one problem, or in a row while starting
_WATCH_EVERY = 0.1  # seconds


class WorkerActor:
    def __init__(self, store: Any, import_path: list[str]) -> None:
        sys.path.extend(entry for entry in import_path if entry not in sys.path)  # for the user's own `_target_`s
        self.store, self.backends = store and RemoteStore(store), BackendCache()

    async def assign(self, tree: dict[str, Any], keys: StoreKeys) -> None:
        orchestrator = Orchestrator.from_settings(config.build(Settings, tree), self.backends)
        self.solver = Solver(orchestrator, keys, self.store)

    async def solve(self, example: Example) -> Outcome:
        return await runtime.arun(self.solver.solve(example))

    async def activity(self) -> Activity:
        return self.solver.activity

    async def close(self) -> None:
        await runtime.arun(self.backends.aclose())


class RayWorkers:
    """A problem goes to the least busy worker that is ready. A dead worker is replaced, and its problems go again."""

    def __init__(self, num_workers: int, resources: dict[str, float], store: str | None) -> None:
        self.num_workers, self.resources, self.slots = num_workers, resources, 0
        self.store = start_store(store) if store else None
        self.actors: list[Any] = []
        self.loads: Counter[Any] = Counter()  # of the workers that are ready
        self._activities: dict[Any, Activity] = {}  # as each worker last told, the dead ones too
        self._watching: set[asyncio.Task[None]] = set()
        self._changed = asyncio.Event()
        self._fault: Exception | None = None

    @property
    def activity(self) -> Activity:
        return sum(list(self._activities.values()), Activity())

    def assign(self, job: Assignment) -> None:
        keys = Settings.__dataclass_fields__
        self._assignment = ({key: node for key, node in job.tree.items() if key in keys}, job.keys)
        self._concurrency = min(job.settings.concurrency, math.ceil(job.num_problems / self.num_workers))
        self.slots = self._concurrency * self.num_workers
        runtime.run(self._brief_all())

    def submit(self, example: Example) -> Future[Outcome]:
        return runtime.submit(self._solve(example))

    def close(self) -> None:
        runtime.run(self._stop_watching())
        actors = [*self.actors, *filter(None, [self.store])]
        if closed := [actor.close.remote() for actor in actors]:
            ray.wait(closed, num_returns=len(closed), timeout=5)
        for actor in actors:
            ray.kill(actor)

    async def _stop_watching(self) -> None:
        for task in self._watching:
            task.cancel()

    async def _brief_all(self) -> None:
        await self._stop_watching()
        self.loads.clear()
        self._activities.clear()
        for actor in self.actors:
            self._brief(actor)
        while len(self.actors) < self.num_workers:
            self._brief(self._new_actor())

    def _new_actor(self) -> Any:
        needs: dict[str, Any] = {**self.resources, "max_concurrency": UNLIMITED}
        self.actors.append(cast(Any, ray.remote(**needs))(WorkerActor).remote(self.store, sys.path))
        return self.actors[-1]

    def _brief(self, actor: Any, attempts: int = _ATTEMPTS) -> None:
        async def brief() -> None:
            try:
                await result_of(actor.assign.remote(*self._assignment))
                self.loads[actor] = 0
            except RayActorError as error:
                self._replace(actor, attempts - 1)
                if attempts == 1:
                    self._fault = ConfigError(f"a Ray worker cannot start: {one_line(error)}")
            except Exception as error:
                self._fault = error
            self._changed.set()
            await self._watch(actor)

        task = asyncio.create_task(brief())
        self._watching.add(task)
        task.add_done_callback(self._watching.discard)

    async def _watch(self, actor: Any) -> None:
        """Of a worker that dies, what it paid for stays."""
        with suppress(RayError):
            while actor in self.loads:
                self._activities[actor] = await result_of(actor.activity.remote())
                await asyncio.sleep(_WATCH_EVERY)
        self._activities[actor] = Activity(self._activities.get(actor, Activity()).paid)

    def _replace(self, actor: Any, attempts: int = _ATTEMPTS) -> None:
        if actor in self.actors:
            self.actors.remove(actor)
            self.loads.pop(actor, None)
            ray.kill(actor)  # it may only be out of reach
            if attempts:
                self._brief(self._new_actor(), attempts)

    async def _solve(self, example: Example) -> Outcome:
        for _ in range(_ATTEMPTS):
            actor = await self._least_busy()
            try:
                return cast(Outcome, await result_of(actor.solve.remote(example)))
            except RayError as error:
                cause = one_line(error)
                self._replace(actor)
            finally:
                if actor in self.loads:
                    self.loads[actor] -= 1
                self._changed.set()
        return Outcome.failure(example, f"{_ATTEMPTS} workers died while on this problem: {cause[:200]}")

    async def _least_busy(self) -> Any:
        while not (self._fault or any(load < self._concurrency for load in self.loads.values())):
            self._changed.clear()
            await self._changed.wait()
        if self._fault:
            raise self._fault
        actor = min(self.loads, key=self.loads.__getitem__)
        self.loads[actor] += 1
        return actor
