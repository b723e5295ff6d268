"""Ray's actors: a worker for each engine, and the store, which stays on the machine that began the run."""

import asyncio
import math
import sys
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import ray
from ray.exceptions import RayActorError, RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ... import config, runtime
from ...backends import ConfigError, StorageError, one_line
from ...config.settings import Settings
from ...config.sharing import BackendCache
from ...core import Orchestrator
from ...datasets import Example
from ...store import Activity, Entry, Store
from ...store.keys import StoreKeys
from ..solver import Outcome, Solver
from .base import Assignment

_ATTEMPTS = 3  # workers that may die under one problem, or in a row while starting
_WATCH_EVERY = 0.1  # seconds
_UNLIMITED = 100_000  # calls at once to an actor; the runner decides how many there are


class StoreActor:
    def __init__(self, path: str) -> None:
        self.store = Store(path)

    async def call(self, method: str, *arguments: Any) -> Any:
        return await asyncio.wrap_future(getattr(self.store, method)(*arguments))

    async def close(self) -> None:
        self.store.close()


class RemoteStore:
    def __init__(self, actor: Any) -> None:
        self.actor = actor

    def get(self, keys: Sequence[str], detail: int) -> Future[Entry | None]:
        return runtime.submit(self._call("get", keys, detail))

    def put(self, entries: Sequence[Entry]) -> Future[None]:
        return runtime.submit(self._call("put", entries))

    def claim(self, pool: str) -> Future[bool]:
        return runtime.submit(self._call("claim", pool))

    def release(self, pool: str) -> Future[None]:
        return runtime.submit(self._call("release", pool))

    async def _call(self, method: str, *arguments: Any) -> Any:
        try:
            return await _result(self.actor.call.remote(method, *arguments))
        except RayActorError as error:
            raise StorageError("the process that holds the store died; the same command resumes") from error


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
        self.store = _start_store(store) if store else None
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
        needs: dict[str, Any] = {**self.resources, "max_concurrency": _UNLIMITED}
        self.actors.append(cast(Any, ray.remote(**needs))(WorkerActor).remote(self.store, sys.path))
        return self.actors[-1]

    def _brief(self, actor: Any, attempts: int = _ATTEMPTS) -> None:
        async def brief() -> None:
            try:
                await _result(actor.assign.remote(*self._assignment))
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
                self._activities[actor] = await _result(actor.activity.remote())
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
                return cast(Outcome, await _result(actor.solve.remote(example)))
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


def _start_store(path: str) -> Any:
    Store(path).close()  # a file that is no store is refused here, in one line
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    actor = cast(Any, ray.remote(num_cpus=0, scheduling_strategy=here, max_concurrency=_UNLIMITED))(StoreActor)
    return actor.remote(str(Path(path).expanduser().resolve()))


async def _result(reference: Any) -> Any:
    """An actor's exception is raised as itself, without Ray's traceback in its message."""
    outcome = asyncio.wrap_future(reference.future())
    outcome.add_done_callback(lambda _: outcome.exception())  # or asyncio logs the death of a worker we gave up on
    await asyncio.wait([outcome])
    try:
        return outcome.result()
    except RayTaskError as error:
        raise error.cause from None
