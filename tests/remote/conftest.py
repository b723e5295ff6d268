import os
from contextlib import ExitStack

import pytest
from loopback import MODEL, Loopback

from orchestrator import Orchestrator, runtime
from orchestrator.backends import LiteLLM, Message, OpenAI, Request, aclose
from orchestrator.records.candidate import Candidate
from orchestrator.testing.trial import Trial


@pytest.fixture(autouse=True)
def no_real_keys(monkeypatch):
    for name in [name for name in os.environ if name.endswith(("_API_KEY", "_BASE_URL", "_API_BASE", "_ENDPOINT"))]:
        monkeypatch.delenv(name)


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def serve(stack):
    """Starts a server. Several replies are given in turn, and the last one from then on."""

    def start(*replies, **keys):
        queue = list(replies)

        def script(body):
            reply = queue.pop(0) if len(queue) > 1 else queue[0]
            return reply(body) if callable(reply) else reply

        return stack.enter_context(Loopback(script, **keys))

    return start


@pytest.fixture
def connect(stack):
    def make(server, /, route="openai", model=MODEL, **keys):
        keys = {"base_url": server.url, "backoff": 0.002, **keys}
        backend = OpenAI(model, **keys) if route == "openai" else LiteLLM(f"{route.partition(':')[2]}/{model}", **keys)
        stack.callback(lambda: runtime.run(aclose(backend)))
        return backend

    return make


@pytest.fixture(params=["openai", "litellm:openai", "litellm:hosted_vllm"])
def route(request):
    return request.param


@pytest.fixture
def chain():
    """One chain from a backend, as the loop would collect it."""
    return lambda backend, **fields: runtime.run(Trial(backend, "What is 2 + 2?").chain(**{"max_tokens": 99} | fields))


@pytest.fixture
def solve():
    return lambda backend, **keys: Orchestrator(backend, **{"strategy": "sc", "k": 1} | keys).solve("What is 2 + 2?")


@pytest.fixture
def ask():
    """One chain in answer to these messages."""

    def draw(backend, *messages, **fields):
        return runtime.run(Candidate.drawn(backend, Request(messages or (Message("user", "2 + 2?"),), **fields)))

    return draw
