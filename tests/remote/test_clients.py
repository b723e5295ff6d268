"""The SDK's set-up: the user's own client, Azure, OpenAI's variables, headers and proxies."""

import asyncio
import json
import pickle
import socket
import subprocess
import sys
from dataclasses import replace

import openai
import pytest
from loopback import MODEL, Reply

from orchestrator import ConfigError, Orchestrator, config, runtime
from orchestrator.backends import OpenAI
from orchestrator.backends.remote.servers import SERVERS

GOOD = "It is \\boxed{4}"
KINDS = {
    "async": openai.AsyncOpenAI,
    "sync": openai.OpenAI,
    "aiohttp": lambda **keys: openai.AsyncOpenAI(http_client=openai.DefaultAioHttpClient(), **keys),
}


@pytest.fixture
def borrow(stack):
    def make(client, model=MODEL, **keys):
        backend = OpenAI(model, client=client, backoff=0.002, **keys)
        stack.callback(lambda: runtime.run(backend.aclose()))
        return backend

    return make


@pytest.mark.parametrize("kind", KINDS)
def test_the_users_client_sends_its_own_settings_but_neither_retries_nor_redirects(serve, borrow, chain, kind):
    elsewhere = serve(GOOD)
    moved = Reply("to my-key-123456", status=307, headers={"Location": f"{elsewhere.url}/chat/completions"})
    server = serve(GOOD, Reply("busy", status=500), moved, Reply("on " * 9000, delay=0.001))
    keys = {"api_key": "my-key-123456", "organization": "org-1", "project": "p-1", "default_headers": {"X-A": "a"}}
    backend = borrow(client := KINDS[kind](base_url=server.url, **keys), headers={"X-B": "b"}, retries=0)

    assert chain(backend).token_logprobs == [-0.1] * 3
    sent = [
        server.headers[0][name] for name in ("Authorization", "OpenAI-Organization", "OpenAI-Project", "X-A", "X-B")
    ]
    assert sent == ["Bearer my-key-123456", "org-1", "p-1", "a", "b"]
    for said in ("500: busy", r"307: to \[key\]"):
        with pytest.raises(Exception, match=said):
            chain(backend)
    assert (server.count, elsewhere.count) == (3, 0)

    Orchestrator(backend, strategy="greedy", deadline=0.2).solve("?")
    assert server.wait_until(lambda: server.active == 0) and server.tokens_sent < 9000
    runtime.run(backend.aclose())
    assert not client.is_closed() and config.describe(backend)["base_url"] == server.url
    assert "my-key" not in repr(backend) + json.dumps(config.describe(backend))


@pytest.mark.parametrize("kind", ["async", "aiohttp"])
def test_a_client_stays_usable_on_the_users_own_loop(serve, borrow, kind):
    async def alternate(client):
        async with client:
            orchestrator = Orchestrator(borrow(client, timeout=5, retries=0), strategy="greedy")
            for _ in range(2):
                reply = await client.chat.completions.create(model=MODEL, messages=[{"role": "user", "content": "?"}])
                assert (reply.choices[0].message.content, (await orchestrator.asolve("?")).answer) == (GOOD, "4")

    asyncio.run(alternate(KINDS[kind](base_url=serve(GOOD).url, api_key="k", max_retries=0, timeout=5)))


def test_a_client_that_cannot_be_used_is_refused():
    client = openai.OpenAI(api_key="k", base_url="http://127.0.0.1:1/v1")
    assert replace(OpenAI(client=client), retries=1).base_url == "http://127.0.0.1:1/v1"
    for keys in ({"client": "text"}, {"base_url": "http://127.0.0.1:2/v1"}, {"api_key_env": "KEY"}):
        with pytest.raises(ValueError, match="client"):
            OpenAI(**{"client": client} | keys)


def test_azures_client_routes_by_deployment_with_its_token(serve, borrow, chain):
    server = serve(GOOD, Reply("token eyJhbGciOiJ.e30.c2ln expired", status=401))
    keys = {"azure_endpoint": server.url.removesuffix("/v1"), "api_version": "2026-01-01"}
    backend = borrow(openai.AsyncAzureOpenAI(azure_ad_token_provider=lambda: "eyJhbGciOiJ.e30.c2ln", **keys), "mine")
    assert chain(backend).text == GOOD and server.headers[0]["Authorization"] == "Bearer eyJhbGciOiJ.e30.c2ln"
    assert server.paths == ["/openai/deployments/mine/chat/completions?api-version=2026-01-01"]
    with pytest.raises(ConfigError, match=r"token \[key\] expired$"):
        chain(backend)


def test_the_azure_preset_sends_its_key_to_its_endpoint_only(serve, monkeypatch):
    ours, other = serve(GOOD), serve(GOOD)
    with pytest.raises(ConfigError, match="AZURE_OPENAI_ENDPOINT"):
        config.load(["generator=azure:mine"])
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", ours.url.removesuffix("v1"))
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "azure-key")
    for overrides in ([], [f"generator.base_url={other.url}"]):
        with Orchestrator.from_config(["generator=azure:gpt-6-luna", "strategy=greedy", *overrides]) as orchestrator:
            assert orchestrator.solve("?").answer == "4"
    assert ours.paths == ["/openai/v1/chat/completions"] and "max_completion_tokens" in ours.requests[0]
    assert [server.headers[0].get("Authorization") for server in (ours, other)] == ["Bearer azure-key", None]


def test_what_the_environment_holds_for_openai_goes_only_to_openai(serve, connect, chain, monkeypatch, tmp_path):
    names = ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID")
    for name in names:
        monkeypatch.setenv(f"OPENAI_{name}", f"private-{name}")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Own: private-header\nAuthorization: private-other")
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login me password private")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    openais, other = serve(GOOD), serve(GOOD)
    monkeypatch.setitem(SERVERS, "openai", replace(SERVERS["openai"], address=openais.url))
    for server in (openais, other):
        chain(connect(server, server="openai"))
    sent = {value for value in openais.headers[0].values() if "private" in value}
    assert sent == {"Bearer private-API_KEY", "private-ORG_ID", "private-PROJECT_ID", "private-header"}
    assert "private" not in str(other.headers) and "Authorization" not in other.headers[0]


def test_headers_are_sent_and_never_shown(serve, connect, chain, route):
    server = serve(GOOD)
    backend = connect(server, route, headers={"X-Team": "secret-1", "X-Number": 7})
    chain(backend)
    assert (server.headers[0]["X-Team"], server.headers[0]["X-Number"]) == ("secret-1", "7")
    assert "secret-1" not in repr(backend) + json.dumps(config.describe(backend))
    assert pickle.loads(pickle.dumps(backend)) == backend


def test_headers_come_from_the_command_line_and_a_bad_one_is_not_repeated():
    assert config.load(["generator=openai", "generator.headers.X-Team=a"]).generator.headers == {"X-Team": "a"}
    for headers in ({"X-Team": "secret\nHost: b"}, {"Authorization: Bearer secret": "b"}, "X-Team: secret"):
        with pytest.raises(ConfigError, match="headers") as caught:
            Orchestrator({"name": "openai", "headers": headers})
        assert "secret" not in str(caught.value)


def test_a_header_can_stand_in_for_the_providers_key():
    assert OpenAI(headers={"Authorization": "Basic abc"}).key is None


def test_the_proxy_variables_are_honoured(serve, connect, chain, monkeypatch):
    proxy, target = serve(GOOD), serve(GOOD)
    monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/v1"))
    monkeypatch.setenv("all_proxy", proxy.url.replace("http", "socks5"))
    for bypassed in ("example.invalid", "127.0.0.1"):
        monkeypatch.setenv("no_proxy", bypassed)
        chain(connect(target))
    assert (proxy.paths, target.paths) == ([f"{target.url}/chat/completions"], ["/v1/chat/completions"])


@pytest.mark.parametrize("kind", [None, "async", "sync"])
def test_no_connection_is_told_from_no_secure_one(serve, borrow, chain, kind):
    def backend(url):
        return borrow(KINDS[kind](base_url=url, api_key="k")) if kind else borrow(None, base_url=url)

    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # held, and not listening
        with pytest.raises(ConfigError, match="cannot reach"):
            chain(backend(f"http://127.0.0.1:{ours.getsockname()[1]}/v1"))
    with pytest.raises(ConfigError, match="no secure connection"):
        chain(backend(serve(GOOD).url.replace("http:", "https:")))


def test_neither_library_is_needed_until_a_call_is_made():
    script = """
import sys
sys.modules["litellm"] = None
from orchestrator import Orchestrator
from orchestrator.backends import Capability, LiteLLM
Orchestrator("openai", strategy="sc")
assert Capability.GENERATE in LiteLLM("azure/m").capabilities and LiteLLM("azure/m").price(1, 1) is None
assert not {"openai", "aiohttp"} & set(sys.modules)
LiteLLM("azure/m").require_installed()
"""
    assert (
        "litellm is not installed"
        in subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    )


@pytest.mark.parametrize("kind", KINDS)
def test_a_broken_stream_is_retried_through_any_client(serve, borrow, chain, kind):
    server = serve(Reply("a wrong start", fault="cut", fault_after=2), GOOD)
    assert chain(borrow(KINDS[kind](base_url=server.url, api_key="k"))).text == GOOD and server.count == 2


def test_a_client_can_be_given_in_a_mapping(serve):
    generator = {"name": "openai", "model": MODEL, "client": openai.OpenAI(base_url=serve(GOOD).url, api_key="k")}
    with Orchestrator(generator, strategy="greedy") as orchestrator:
        assert orchestrator.solve("?").answer == "4"
