"""All problems in this process."""

from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import closing, contextmanager, nullcontext

from ... import runtime
from ...backends import options
from ...config.sharing import BackendCache
from ...core import Orchestrator
from ...datasets import Example
from ...store import Activity, Store
from ..solver import Outcome, Solver
from .base import Assignment


@options
class Local:
    """Solves all problems in this process."""

    @contextmanager
    def start(self, store: str | None) -> Iterator["LocalWorkers"]:
        with closing(Store(store)) if store else nullcontext() as opened:
            workers, is_interrupted = LocalWorkers(opened), False
            try:
                yield workers
            except KeyboardInterrupt:
                is_interrupted = True
                raise
            finally:
                freed = runtime.submit(workers.backends.aclose())
                if not is_interrupted:  # a model that is still loading would keep the user waiting
                    runtime.result(freed)


class LocalWorkers:
    def __init__(self, store: Store | None) -> None:
        self.store, self.backends, self.slots = store, BackendCache(), 0

    @property
    def activity(self) -> Activity:
        return self._solver.activity

    def assign(self, job: Assignment) -> None:
        self._solver = Solver(Orchestrator.from_settings(job.settings, self.backends), job.keys, self.store)
        self.slots = job.settings.concurrency

    def submit(self, example: Example) -> Future[Outcome]:
        return runtime.submit(self._solver.solve(example))
