import os

import pytest
from engine_servers import CPU_ENVIRONMENT, ENGINE_ARGS, llama_server, vllm_serve

from orchestrator import runtime
from orchestrator.backends import VLLM, LiteLLM, OpenAI, aclose


def closing(backend):
    yield backend
    runtime.run(aclose(backend))


@pytest.fixture(scope="module")
def vllm(small_model):
    os.environ.update(CPU_ENVIRONMENT | dict(os.environ))
    yield from closing(VLLM(small_model.model, dtype="float32", engine_args=ENGINE_ARGS))


@pytest.fixture(scope="module")
def vllm_server(small_model):
    with vllm_serve(small_model.model, "--enable-auto-tool-choice", "--tool-call-parser", "hermes") as server:
        yield server


@pytest.fixture(scope="module")
def served(small_model, vllm_server):
    yield from closing(OpenAI(small_model.model, base_url=vllm_server.url, server="vllm"))


@pytest.fixture(scope="module")
def litellm(small_model, vllm_server):
    return LiteLLM(f"hosted_vllm/{small_model.model}", base_url=vllm_server.url)


@pytest.fixture(scope="module")
def llamacpp_server():
    with llama_server(os.environ["GGUF_MODEL"]) as server:
        yield server


@pytest.fixture(scope="module")
def llamacpp(llamacpp_server):
    """Of no stated kind, so that it has to be recognised."""
    yield from closing(OpenAI("model", base_url=llamacpp_server.url))


@pytest.fixture(scope="module")
def llamacpp_by_ids(llamacpp_server, small_model):
    yield from closing(OpenAI("model", base_url=llamacpp_server.url, server="llamacpp", tokenizer=small_model.model))


@pytest.fixture
def backend(request):
    return request.getfixturevalue(request.param)
