"""Starts and stops one vLLM engine, and runs requests on it."""

import asyncio
import os
import sys
import threading
from collections.abc import AsyncGenerator, Iterator, Mapping, Sequence
from contextlib import aclosing, contextmanager
from importlib.machinery import ModuleSpec
from itertools import count
from typing import Any

from ..chat.format import ChatFormat
from ..checkpoint import base_of
from ..errors import BackendError, ConfigError, one_line
from ..once import Once
from ..protocols import first_share
from .config import REQUIRED_ARGUMENTS, VLLMOptions
from .memory import GpuShares

_ENVIRONMENT = {
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_LOGGING_LEVEL": "WARNING",
    "VLLM_LOGGING_STREAM": "ext://sys.stderr",  # stdout carries results
    "VLLM_WORKER_MULTIPROC_METHOD": "spawn",  # a process with threads cannot fork safely
}
_DEFAULTS = {"scheduling_policy": "priority", "disable_log_stats": True}

_shares = GpuShares()
_starting = threading.Lock()  # an engine measures free memory as it starts


class Engine:
    def __init__(self, backend: VLLMOptions) -> None:
        self._backend = backend
        self._started = Once[ChatFormat]()
        self._ids = count()
        self.llm: Any = None

    async def chat(self) -> ChatFormat:
        """Starts the engine if need be."""
        return await self._started.get(self._start)

    async def run(self, ids: list[int], fields: Mapping[str, Any], urgent: bool = False) -> AsyncGenerator[Any, None]:
        """Each step's new output. Closing this aborts the request."""
        from vllm.exceptions import VLLMClientError, VLLMServerError
        from vllm.inputs import tokens_input
        from vllm.sampling_params import RequestOutputKind, SamplingParams, StructuredOutputsParams

        has_priorities = self.llm.vllm_config.scheduler_config.policy == "priority"
        try:
            if structure := fields.get("structured_outputs"):
                fields = {**fields, "structured_outputs": StructuredOutputsParams(**structure)}
            params = SamplingParams(output_kind=RequestOutputKind.DELTA, detokenize=False, **fields)
            outputs = self.llm.generate(
                tokens_input(ids), params, str(next(self._ids)), priority=-(urgent and has_priorities)
            )
            async with aclosing(outputs):
                async for output in outputs:
                    yield output
        except (VLLMClientError, TypeError, ValueError) as error:
            raise ConfigError(f"vLLM refuses the request: {one_line(error)}") from error
        except VLLMServerError as error:
            raise BackendError(f"vLLM failed: {one_line(error.__cause__ or error)}") from error

    async def result(self, ids: list[int], **fields: Any) -> Any:
        """One pass over `ids`, ahead of waiting chains: a score may spare them."""
        (output,) = [output async for output in self.run(ids, {"max_tokens": 1, "temperature": 0, **fields}, True)]
        return output

    async def weigh(self, ids: Sequence[int], options: Mapping[int, Sequence[int]]) -> list[float]:
        """The first of two tokens' share at each position. The last goes first, and fills the cache for the others."""

        async def share(at: int) -> float:
            output = await self.result(list(ids[:at]), logprobs=2, logprob_token_ids=list(options[at]))
            return first_share(*(output.outputs[0].logprobs[0][token].logprob for token in options[at]))

        *earlier, last = sorted(options)
        final = await share(last)
        return [*await asyncio.gather(*map(share, earlier)), final]

    async def aclose(self) -> None:
        await self._started.settle()
        if self.llm:
            await asyncio.to_thread(self.llm.shutdown)
            self.llm = None
        _shares.release(self)

    def _start(self) -> ChatFormat:
        backend = self._backend
        if base_of(backend.source, backend.revision)[0] != backend.source:
            raise ConfigError(f"{backend.model} is an adapter; give vllm the merged model, or run it on hf")
        for name, value in _ENVIRONMENT.items():
            os.environ.setdefault(name, value)
        with _starting:
            chat = ChatFormat.of(backend)
            try:
                self.llm = self._launch()
            except Exception as error:
                _shares.release(self)
                raise ConfigError(f"vLLM cannot start {backend.model}: {one_line(error)}") from error
        chat.context = self.llm.model_config.max_model_len
        return chat

    def _launch(self) -> Any:
        from vllm.engine.arg_utils import AsyncEngineArgs
        from vllm.platforms import current_platform
        from vllm.v1.engine.async_llm import AsyncLLM

        backend = self._backend
        arguments: dict[str, Any] = {
            "revision": backend.revision,
            "dtype": backend.dtype,
            "trust_remote_code": backend.trust_remote_code,
        }
        arguments |= {"model": backend.source, **_DEFAULTS, **backend.engine_args, **REQUIRED_ARGUMENTS}
        if not current_platform.is_cpu():
            arguments |= backend.placement
            arguments["gpu_memory_utilization"] = _shares.claim(self, backend.model, backend.gpus, backend.memory)
        else:
            arguments |= {"gpu_memory_utilization": backend.memory} if backend.memory else {}
            arguments.setdefault("enable_chunked_prefill", False)  # there, splitting a seeded prompt kills the engine
        with _script_hidden():
            return AsyncLLM.from_engine_args(AsyncEngineArgs(**arguments))


@contextmanager
def _script_hidden() -> Iterator[None]:
    """A spawned process runs the user's script again, unless that is a package's `__main__`. Ours need none of it."""
    main = sys.modules["__main__"]
    spec = getattr(main, "__spec__", None)
    main.__spec__ = ModuleSpec("__main__", None)
    try:
        yield
    finally:
        main.__spec__ = spec
