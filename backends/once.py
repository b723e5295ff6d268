"""A slow load that all callers share, whichever of them is cancelled. After a failure the next caller tries again."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class Once(Generic[T]):
    def __init__(self) -> None:
        self._loading: asyncio.Future[T] | None = None

    async def get(self, load: Callable[[], T]) -> T:
        """The load has a thread of its own, and the helpers that torch starts for that thread end with it."""
        if self._loading is None or (self._loading.done() and self._loading.exception()):
            thread = ThreadPoolExecutor(1, "load")
            self._loading = asyncio.wrap_future(thread.submit(load))
            self._loading.add_done_callback(_claim_error)
            thread.shutdown(wait=False)
        return await asyncio.shield(self._loading)

    async def settle(self) -> None:
        """Wait for a load that is under way, however it ends."""
        if self._loading:
            await asyncio.wait([self._loading])


def _claim_error(loading: asyncio.Future[Any]) -> None:
    """Its callers may all have left, as when the program is exiting. Asyncio would then print the traceback."""
    if not loading.cancelled():
        loading.exception()
