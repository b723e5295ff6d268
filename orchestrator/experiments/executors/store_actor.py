"""The store as a Ray actor, which stays on the machine that began the run."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Any, cast

import ray
from ray.exceptions import RayActorError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ... import runtime
from ...backends import StorageError
from ...store import Entry, Store

UNLIMITED = 100_000  # calls at once to an actor; the runner decides how many there are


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
            return await result_of(self.actor.call.remote(method, *arguments))
        except RayActorError as error:
            raise StorageError("the process that holds the store died; the same command resumes") from error


def start_store(path: str) -> Any:
    Store(path).close()  # a file that is no store is refused here, in one line
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    actor = cast(Any, ray.remote(num_cpus=0, scheduling_strategy=here, max_concurrency=UNLIMITED))(StoreActor)
    return actor.remote(str(Path(path).expanduser().resolve()))


async def result_of(reference: Any) -> Any:
    """An actor's exception is raised as itself, without Ray's traceback in its message."""
    outcome = asyncio.wrap_future(reference.future())
    outcome.add_done_callback(lambda _: outcome.exception())  # or asyncio logs the death of a worker we gave up on
    await asyncio.wait([outcome])
    try:
        return outcome.result()
    except RayTaskError as error:
        raise error.cause from None
