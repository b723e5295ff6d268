import asyncio
import time
from contextlib import ExitStack

import openai
import pytest

from orchestrator import config
from orchestrator.backends import Capability, Chunk, Spend, ToolCall
from orchestrator.server import Server, ServeSettings

_STATISTICS = {"confidences": [1.0], "certainties": [1.0]}


class Script:
    """A backend whose chain i is `replies[i]`: a text, tool calls, chunks or an exception. A word is a token."""

    def __init__(self):
        self.capabilities = {Capability[name] for name in ("GENERATE", "JUDGE", "LOGPROBS", "SCORE", "TOOLS")}
        self.reset()

    def reset(self, *replies):
        self.replies, self.requests = replies or ["Hello"], []
        self.verdict, self.is_held, self.live, self.is_closed = "1", False, 0, False
        self.delays = None  # for each chain, the turns of the event loop before it begins
        return self

    async def stream(self, request):
        self.requests.append(request)
        reply = self.replies[request.origin.index % len(self.replies)] if request.origin else self.verdict
        self.live += 1
        try:
            while self.is_held:  # noqa: ASYNC110
                await asyncio.sleep(0.005)
            for _ in range(self.delays[request.origin.index] if self.delays else 0):
                await asyncio.sleep(0)
            if isinstance(reply, Exception):
                raise reply
            for chunk in self._chunks(reply, request.sampling.max_tokens):
                await asyncio.sleep(0)
                yield chunk
        finally:
            self.live -= 1

    def _chunks(self, reply, limit):
        if isinstance(reply, str):
            first, *rest = reply.split(" ")
            words = [first, *(f" {word}" for word in rest)]
            for count, word in enumerate(words[:limit], 1):
                yield Chunk(word, [-1.0], pieces=[word], **_STATISTICS, spend=Spend(10, count))
            yield Chunk(finish_reason="length" if len(words) > limit else "stop")
        elif isinstance(reply[0], ToolCall):
            yield Chunk("", [-1.0], "stop", tool_calls=reply, **_STATISTICS)
        else:
            yield from reply

    async def score(self, request):
        return Chunk("", [-0.5], spend=Spend(7))

    async def aclose(self):
        self.is_closed = True


def start(stack, generator, **values):
    values = {"generator": generator, "port": 0, "api_key": None, "strategies": [], **values}
    server = stack.enter_context(Server(config.load(values=values, schema=ServeSettings)))
    server.client = stack.enter_context(openai.OpenAI(base_url=f"{server.url}/v1", api_key="none", max_retries=0))

    def ask(content="Hi", model="default", extra=None, **fields):
        messages = [{"role": "user", "content": content}] if isinstance(content, str) else content
        return server.client.chat.completions.create(model=model, messages=messages, extra_body=extra, **fields)

    server.ask = ask
    return server


@pytest.fixture
def serve():
    """Starts a server of the test's own."""
    with ExitStack() as stack:
        yield lambda generator, **values: start(stack, generator, **values)


@pytest.fixture(scope="module")
def serve_module():
    """Starts a server that a module's tests share, by default over a script."""
    with ExitStack() as stack:
        yield lambda generator=None, **values: start(stack, generator or Script(), **values)


@pytest.fixture(scope="session")
def _scripted():
    with ExitStack() as stack:
        yield start(stack, Script(), k=3, strategy="picsar", strategies=None)


@pytest.fixture
def server(_scripted):
    """A shared server with k=3 over `server.script`."""
    _scripted.script = _scripted.settings.generator.reset()
    return _scripted


@pytest.fixture(scope="module")
def real(small_model):
    """A server over SmolLM2-135M. A stand-in holds the model, which stopping the server would otherwise close."""

    class Borrowed:
        capabilities, stream, score = small_model.capabilities, small_model.stream, small_model.score

    with ExitStack() as stack:
        yield start(stack, Borrowed(), k=2, seed=0, strategies=["greedy", "sc"], sampling={"max_tokens": 40})


@pytest.fixture
def script():
    return Script()


@pytest.fixture
def until():
    def wait(condition):
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline, "it never happened"
            time.sleep(0.005)

    return wait


@pytest.fixture
def weather():
    city = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
    function = {"name": "get_weather", "description": "The weather in a city.", "parameters": city}
    return {"type": "function", "function": function}
