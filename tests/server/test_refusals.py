"""Bad requests get a 4xx in OpenAI's shape, before any work is done."""

import json

import httpx2
import openai
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from orchestrator import ConfigError, config
from orchestrator.backends import HF, Capability
from orchestrator.server import ServeSettings
from orchestrator.server.schema import ChatRequest
from orchestrator.server.service import Service
from orchestrator.server.settings import is_loopback

HELLO = {"model": "default", "messages": [{"role": "user", "content": "Hi"}]}


@pytest.fixture(scope="module")
def http():
    with httpx2.Client() as client:
        yield client


@pytest.fixture
def post(server, http):
    return lambda **request: http.post(f"{server.url}/v1/chat/completions", **request)


def error_of(response, status):
    assert response.status_code == status, response.text
    assert response.json()["error"].keys() == {"message", "type", "param", "code"}
    return response.json()["error"]


def tool(parameters):
    return {"type": "function", "function": {"name": "f", "parameters": parameters}}


def image(url):
    return {"messages": [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": url}}]}]}


def json_schema(schema):
    return {"response_format": {"type": "json_schema", "json_schema": {"name": "s", "schema": schema}}}


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"n": 2}, "n: this server cannot honour"),
        ({"logprobs": True}, "include_candidates"),
        ({"typical_p": 0.5}, "typical_p: this server cannot honour"),
        ({"chat_template_kwargs": {"chat_template": "x"}}, "chat_template_kwargs: chat_template is not a variable"),
        ({"chat_template_kwargs": {"enable_thinking": "no"}}, "true or false"),
        (image("https://pictures.example/a.png"), "image_url: this server's generator cannot read images"),
        (image("file:///a.png"), "image_url: should be an http, https or data URL"),
        ({"messages": [*HELLO["messages"], {"role": "assistant", "content": "So"}]}, "assistant prefill"),
        ({"modalities": ["audio"]}, "modalities"),
        ({"functions": [{"name": "f"}]}, "use tools"),
        ({"generator": {"model": "other"}}, "generator: this server cannot"),
        ({"sampling": {"extra": {}}}, "sampling: this server cannot"),
        ({"strategy": {"_target_": "builtins.dict"}}, "strategy: should be a valid string"),
        ({"strategy": "../generator/hf"}, "strategy: should be one of"),
        ({"answer": "json:schema.json"}, "answer: should be one of"),
        ({"k": 33}, "from 1 to 32"),
        ({"k": True}, "k: should be a valid integer"),
        ({"model": "sc:33"}, "from 1 to 32"),
        ({"model": "sc:0"}, "from 1 to 32"),
        ({"max_completion_tokens": 0}, "max_completion_tokens"),
        ({"temperature": 3}, "temperature"),
        ({"stop": [""]}, "stop[0]"),
        ({"messages": None}, "messages: is required"),
        ({"messages": ["Hi"]}, "messages[0]: should be an object"),
        ({"messages": [{"role": "user", "content": " "}]}, "empty"),
        ({"messages": [{"role": "user", "content": [{"type": "image_url", "image_url": {}}]}]}, "must be text"),
        ({"tools": [{"type": "custom", "custom": {}}]}, "tools[0].type"),
        ({"tools": [tool({}), tool({})]}, "same name"),
        ({"tools": [tool({"type": "text"})]}, "the parameters of the tool f: the schema is not valid"),
        ({"tools": [tool({})], "tool_choice": {"type": "function", "function": {"name": "g"}}}, "tool_choice"),
        ({"tool_choice": "required"}, "tool_choice"),
        ({"response_format": {"type": "xml"}}, "response_format"),
        (json_schema("schema.json"), "must be a JSON Schema object"),
        (json_schema({"pattern": "("}), "pattern"),
        (json_schema({"$ref": "other.json"}), "never fetched"),
    ],
)
def test_what_cannot_be_honoured_is_refused(server, post, fields, said):
    assert said in error_of(post(json=HELLO | fields), 400)["message"]
    assert not server.script.requests


def test_what_clients_send_by_default_is_accepted(server, post):
    usual = {"n": 1, "logprobs": False, "user": "u", "stop": None, "tools": [], "tool_choice": "auto", "top_k": -1}
    assert post(json=HELLO | usual | {"logit_bias": {}, "response_format": {"type": "text"}}).status_code == 200
    neutral = {"store": True, "repetition_penalty": 1.0, "min_p": 0, "typical_p": 1, "best_of": 1, "stop": ""}
    assert post(json=HELLO | neutral | {"presence_penalty": 0, "verbosity": "medium"}).status_code == 200
    assert not any(request.sampling.extra for request in server.script.requests)
    assert post(json=HELLO | {"max_tokens": 50.0, "temperature": 1.0}).status_code == 200
    assert post(content=json.dumps(HELLO, indent=1).replace("\n", "\r\n").encode("utf-8-sig")).status_code == 200


@pytest.mark.parametrize("model", ["hf:some/model", "/models/mine", "sc:-1", "SC", ""])
def test_a_model_name_is_only_ever_looked_up(post, model):
    assert error_of(post(json=HELLO | {"model": model}), 404)["code"] == "model_not_found"


@pytest.mark.parametrize(
    "body",
    [b"", b"{", b"[]", b"\xff", b"[" * 10**5, b'{"temperature": NaN}', b'{"a": "\\ud800"}'],
    ids=lambda body: repr(body[:20]),
)
def test_a_body_that_is_not_a_json_object(post, body):
    assert error_of(post(content=body), 400)["code"] == "invalid_json"


def test_the_body_limit_holds_with_or_without_a_declared_length(serve, script, http):
    url = f"{serve(script, limits={'body_bytes': 100}).url}/v1/chat/completions"
    error_of(http.post(url, content=b" " * 101), 413)
    error_of(http.post(url, content=iter([b" " * 50] * 3)), 413)


def test_unknown_routes_and_methods(server, http):
    error_of(http.post(f"{server.url}/v1/embeddings"), 404)
    error_of(http.get(f"{server.url}/v1/chat/completions"), 405)


WORDS = st.sampled_from(
    ["type", "function", "name", "text", "json_schema", "schema", "role", "user", "content", "$ref"]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=250, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from([*ChatRequest.model_fields, "content", "parameters", "schema"]), VALUES)
def test_no_value_of_any_field_is_an_internal_error(post, name, value):
    nested = {
        "content": {"messages": [{"role": "user", "content": value}]},
        "parameters": {"tools": [tool(value)]},
        "schema": json_schema(value),
    }
    assert post(json=HELLO | nested.get(name, {name: value})).status_code != 500


def test_what_the_generator_lacks_is_refused_and_not_listed(serve, script, weather):
    script.capabilities = {Capability.GENERATE}
    with pytest.raises(ConfigError, match="PiCSAR needs"):
        serve(script, strategy="picsar")
    server = serve(script, strategy="sc", strategies=None)
    assert "picsar" not in [model.id for model in server.client.models.list()]
    with pytest.raises(openai.BadRequestError, match="log-probs"):
        server.ask(model="picsar")
    with pytest.raises(openai.BadRequestError, match="cannot call tools"):
        server.ask(tools=[weather])


def test_a_local_model_refuses_penalties_without_loading():
    service = Service(config.load(values={"generator": HF("unloaded")}, schema=ServeSettings))
    with pytest.raises(Exception, match="presence_penalty: this server's generator cannot honour"):
        service.start(ChatRequest.read(json.dumps(HELLO | {"presence_penalty": 1}).encode()))


def test_the_catalog_follows_the_config(script, tmp_path):
    def menu(*overrides):
        return Service(
            config.load(overrides, tmp_path, values={"generator": script}, schema=ServeSettings), tmp_path
        ).catalog

    (tmp_path / "strategy").mkdir()
    (tmp_path / "strategy" / "mine.yaml").write_text("_target_: orchestrator.strategies.PiCSAR\nnormalize: true\n")
    chosen = menu("strategy=prm", "strategy.aggregate=last", "strategies=[prm,mine]", "answer.instruction=Be kind.")
    assert list(chosen.strategies) == ["default", "prm", "mine"]
    assert (chosen.strategy("prm").aggregate, chosen.strategy("mine").normalize) == ("last", True)
    assert chosen.answer("text").instruction == "Be kind."
    with pytest.raises(ConfigError, match="unknown strategy 'nope'"):
        menu("strategies=[nope]")


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "192.0.2.1", "localhost.example", "0"])
def test_any_other_address_needs_a_key(host, monkeypatch):
    monkeypatch.setenv("ORCHESTRATOR_API_KEY", " ")
    with pytest.raises(ConfigError, match="needs a key; set ORCHESTRATOR_API_KEY"):
        config.load([f"host={host}"], schema=ServeSettings)
    monkeypatch.setenv("ORCHESTRATOR_API_KEY", "hunter2")
    loaded = config.load([f"host={host}"], schema=ServeSettings)
    assert loaded.api_key == "hunter2"
    assert "hunter2" not in repr(loaded) + str(config.describe(loaded))


def test_loopback_is_the_default():
    assert all(map(is_loopback, [config.load(schema=ServeSettings).host, "localhost", "::1", "127.0.0.2"]))


def test_the_key_guards_everything_but_health(serve, script, http):
    server = serve(script, api_key="hunter2")
    with pytest.raises(openai.AuthenticationError):
        server.ask()
    for path in ("/v1/models", "/v1/models/default", "/metrics"):
        error_of(http.get(server.url + path), 401)
        assert http.get(server.url + path, headers={"Authorization": "Bearer hunter2"}).status_code == 200
    assert http.get(f"{server.url}/health").json() == {"status": "ok"}


@pytest.mark.parametrize("headers", [{"Origin": "https://page.example"}, {"Origin": "null"}, {"Host": "page.example"}])
def test_without_a_key_web_pages_are_refused(post, headers):
    error_of(post(json=HELLO, headers=headers), 403)
