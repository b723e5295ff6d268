import pytest
from loopback import MODEL, Reply, delta

from orchestrator import BackendError, runtime


def identity(backend):
    return runtime.run(backend.served_identity())


def llama(weights):
    return {"/v1/models": {"data": [{"id": "any", "owned_by": "llamacpp", "meta": {"size": weights, "n_ctx": 9}}]}}


@pytest.mark.parametrize(
    ("owner", "pages"),
    [
        ("vllm", lambda weights: {"/v1/models": {"data": [{"id": MODEL, "root": weights}]}}),
        ("llamacpp", llama),
        ("llamacpp", lambda weights: llama("same size") | {"/props": {"model_path": weights}}),
        ("sglang", lambda weights: {"/get_model_info": {"model_path": weights}}),
        ("library", lambda weights: {"/api/tags": {"models": [{"name": f"{MODEL}:latest", "digest": weights}]}}),
    ],
)
def test_an_engine_tells_its_model_without_generating(serve, connect, owner, pages):
    server = serve("hi", owned_by=owner)
    backend, seen = connect(server), []
    for weights in ("first", "second", "first"):
        server.pages = pages(weights)
        seen.append(identity(backend))
    assert seen[0] == seen[2] != seen[1] and all(seen) and server.count == 0


def reply(**fields):
    return Reply(events=[delta("stop", content="hi") | fields])


@pytest.mark.parametrize(
    ("first", "second", "is_same"),
    [
        ({"model": "a"}, {"model": "b"}, False),
        ({"model": "a", "created": 1}, {"model": "a", "created": 2}, True),
        ({"model": MODEL, "system_fingerprint": "a"}, {"model": MODEL, "system_fingerprint": "b"}, False),
        ({"model": "m-2026-01-02", "system_fingerprint": "a"}, {"model": "m-2026-01-02"}, True),
    ],
)
def test_where_the_listing_does_not_tell_a_reply_may(serve, connect, first, second, is_same):
    backend = connect(serve(reply(**first), reply(**second), root=None))
    before, after = identity(backend), identity(backend)
    assert before and after and (before == after) == is_same


def test_a_server_that_only_repeats_the_name_has_no_identity(serve, connect, route):
    assert identity(connect(serve("hi", root=None), route)) is None


def test_an_outage_is_not_taken_for_a_server_that_cannot_tell(serve, connect):
    assert identity(connect(serve(Reply("too short", status=400), root=None))) is None
    with pytest.raises(BackendError, match="503"):
        identity(connect(serve(Reply("loading", status=503), root=None)))
