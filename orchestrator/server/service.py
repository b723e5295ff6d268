"""What all requests share: the models, the catalog and the queue."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager

from .. import config
from ..backends import HF, VLLM, ConfigError, Message, Request, Sampling, one_line
from ..core import Orchestrator
from ..records.candidate import Candidate
from .catalog import Catalog
from .completion import Json, completion
from .errors import ApiError, refusal
from .metrics import Metrics
from .query import Query
from .schema import PROVIDER_FIELDS, ChatRequest
from .settings import ServeSettings

_SAMPLING_FIELDS = ("temperature", "top_p", "top_k", "max_tokens", "max_completion_tokens", *PROVIDER_FIELDS)


class Service:
    def __init__(self, settings: ServeSettings, config_dir: config.Folder = None) -> None:
        self.orchestrator = Orchestrator.from_settings(settings)
        self.orchestrator.check()
        assert isinstance(self.orchestrator.settings, ServeSettings)
        self.settings = self.orchestrator.settings
        self.catalog = Catalog(self.orchestrator, self.settings, config_dir)
        self.metrics = Metrics()
        self.num_open = 0
        self._places = asyncio.Semaphore(settings.concurrency)
        self._tasks: set[asyncio.Task[Json]] = set()

    async def load(self) -> None:
        """Local models write one token, so that one that cannot load stops the start and not the first request."""
        request = Request((Message("user", "Hello"),), Sampling(max_tokens=1))
        for backend in (*self.settings.generators, self.settings.evaluator):
            if isinstance(backend, HF | VLLM):
                await Candidate.drawn(backend, request)

    @contextmanager
    def admit(self) -> Iterator[None]:
        if self.num_open >= self.settings.concurrency + self.settings.limits.queue:
            raise ApiError(429, "the queue is full; try again shortly", "queue_full")
        self.num_open += 1
        try:
            yield
        finally:
            self.num_open -= 1

    def start(self, request: ChatRequest) -> asyncio.Task[Json]:
        """Cancelling the task cancels the request's chains."""
        task = asyncio.create_task(self._complete(Query.of(request, self.orchestrator, self.settings, self.catalog)))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def cancel_all(self) -> None:
        for task in self._tasks:
            task.cancel()

    async def aclose(self) -> None:
        self.cancel_all()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self.orchestrator.aclose()

    async def _complete(self, query: Query) -> Json:
        began = time.monotonic()
        with self.metrics.waiting.track_inprogress():
            await self._places.acquire()
        try:
            with self.metrics.running.track_inprogress():
                result = await query.view.attempt(query.problem)
            if result.candidates:
                self.metrics.record(query.strategy, result, time.monotonic() - began)
            return completion(query, result)
        except ConfigError as error:
            raise _blame(query.request, error) from None
        finally:
            self._places.release()


def _blame(request: ChatRequest, error: ConfigError) -> ApiError:
    """A provider's refusal is the client's to mend if it names a field that the client sent."""
    sent = (
        name
        for name in (*_SAMPLING_FIELDS, "chat_template_kwargs", "response_format", "tool_choice", "tools")
        if name in request.model_fields_set
    )
    param = next((name for name in sent if name in str(error)), None)
    return refusal(param, one_line(error), "unsupported_parameter") if param and not error.param else ApiError.of(error)
