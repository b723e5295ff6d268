from pathlib import Path

import pytest
from experiments.kit import problems, rows
from hypothesis import given
from hypothesis import strategies as st
from loopback import Loopback, Reply, question

from orchestrator.config.identity import run_identity
from orchestrator.config.secrets import scrub, without_secrets
from orchestrator.experiments import run
from orchestrator.experiments.job import plan

SECRETS = [
    *({name: "hunter2"} for name in ("api_key", "apiKey", "X-Api-Key", "key", "token", "hf_token", "vendor_key")),
    *({name: "hunter2"} for name in ("Authorization", "client_secret", "aws_secret_access_key", "aws_access_key_id")),
    *({name: {"X-Team": "hunter2"}} for name in ("headers", "extra_headers", "vertex_credentials", "auth")),
    {"password": 1234},
    {"user": "sk-hunter2hunter2hunter2"},
    {"forward": "Bearer hunter2hunter2"},
    {"proxy": "http://me:hunter2@localhost"},
    {"hook": "http://localhost/?api-key=hunter2"},
]
SETTINGS = [
    {"min_p": 0.1, "max_new_tokens": 5, "min_tokens": 1, "stop_token_ids": [2], "skip_special_tokens": False},
    {"eos_token": "</s>", "stop_token": "END", "logit_bias": {50256: -100}, "cost_per_token": 0.1, "keywords": "a"},
    {"guided_json": {"type": "object", "properties": {"password": {"type": "string"}, "auth": {"type": "string"}}}},
    {"_target_": "mine.Sorted", "sort_key": "length"},
    {"_target_": "orchestrator.backends.OpenAI", "api_key_env": "MY_KEY"},
]


@given(st.sampled_from(SECRETS), st.sampled_from(SETTINGS[:3]), st.lists(st.sampled_from(["body", None]), max_size=4))
def test_a_secret_goes_at_any_depth_and_its_neighbours_stay(secret, settings, path):
    node, expected = settings | secret, settings
    for name in path:
        node, expected = ({name: node}, {name: expected}) if name else ([node], [expected])
    assert without_secrets(node) == expected


@pytest.mark.parametrize("settings", SETTINGS)
def test_a_setting_that_only_looks_like_one_stays(settings):
    assert without_secrets(settings) == settings


def test_a_value_from_a_secret_variable_is_one_under_any_name(monkeypatch):
    monkeypatch.setenv("GATEWAY_TOKEN", "correct horse")
    assert without_secrets({"tenant": "correct horse", "user": "ada"}) == {"user": "ada"}
    assert scrub("no tenant 'correct horse' for ada", {"tenant": "correct horse", "user": "ada"}) == (
        "no tenant '[secret]' for ada"
    )


@pytest.mark.usefixtures("scratch")
def test_no_file_holds_a_secret_and_a_new_one_changes_nothing():
    def reply(body):
        return Reply(f"bad key in {body['vendor']}", status=400) if "odd" in question(body) else "\\boxed{1}"

    def keys(secret):
        extra = {"vendor": [{"api_key": secret}], "min_p": 0.1}
        return {"generator": server.config(headers={"X-Team": secret}), "sampling": {"extra": extra}}

    with Loopback(reply) as server:
        overrides = [*problems(["fine", "odd"]), "strategy=greedy"]
        [first] = run(overrides, **keys("hunter2"))
        assert server.requests[0]["vendor"] == [{"api_key": "hunter2"}]
        [resumed], [stored] = run(overrides, **keys("hunter3")), run(overrides, output="again", **keys("hunter4"))
    assert (resumed["folder"], stored["identity"], server.count) == (first["folder"], first["identity"], 4)
    assert first["config"]["sampling"]["extra"] == {"vendor": [{}], "min_p": 0.1}
    assert "bad key" in rows(first)[1]["error"]
    assert not [path for path in Path().rglob("*") if path.is_file() and b"hunter" in path.read_bytes()]


@pytest.mark.usefixtures("scratch")
def test_an_engines_arguments_are_no_place_for_one_either():
    Path("model").mkdir()
    jobs = [
        plan(["generator=vllm:model", f"generator.engine_args.loader.s3_secret={secret}"])[0] for secret in ("a1", "b2")
    ]
    assert jobs[0].manifest == jobs[1].manifest
    assert jobs[0].provenance.keys.generators[0].keys[0] == jobs[1].provenance.keys.generators[0].keys[0]


def test_a_config_that_was_saved_with_a_secret_is_read_without_it():
    saved = {"sampling": {"_target_": "orchestrator.backends.types.Sampling", "extra": {"api_key": "hunter2"}}}
    assert run_identity(saved) == {"sampling": {"_target_": "Sampling"}}
