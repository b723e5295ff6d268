"""Forks at a server's completions route, in SGLang's shape. `make test-engines` has real vLLM and llama-server."""

import json

import pytest
import tiny
from forking import in_segments
from loopback import Loopback, Reply

from orchestrator import ConfigError

TOKENIZER = tiny.tokenizer()


def events(ids, finish_reason, with_ids=True):
    choices = [
        {"text": "?", "token_ids": [token] * with_ids, "logprobs": {"token_logprobs": [-0.5], "top_logprobs": [None]}}
        for token in ids
    ]
    lines = [{"choices": [choice]} for choice in [*choices, {"text": "", "finish_reason": finish_reason}]]
    raw = "".join(f"data: {json.dumps(line)}\n\n" for line in lines)
    return Reply(raw=raw.encode(), headers={"Content-Type": "text/event-stream"})


def encode(text):
    return TOKENIZER.encode(text, add_special_tokens=False)


def solve(tmp_path, replies, *steps):
    folder, replies = tiny.save_model(tmp_path), iter(replies)
    with Loopback(lambda body: next(replies) if "prompt" in body else "red") as server:
        result = in_segments(server.config(server="sglang", tokenizer=folder, backoff=0.001), *steps)
    return result, [body for body in server.requests if "prompt" in body]


def test_a_fork_sends_its_parents_ids_and_a_broken_segment_starts_afresh(tmp_path):
    replies = [events(encode("é1\nlost"), "stop"), events(encode("bad"), "abort"), events([*encode("2"), 3], "stop")]
    result, (root, _, fork) = solve(tmp_path, replies, {"stop": ("\n",)}, {"insert": "So "})
    assert (result.text, result.answer, result.winner.logprob) == ("é1\nSo 2", "2", -3.0)
    assert fork["prompt"] == root["prompt"] + encode("é1\nSo ")
    assert (fork["max_tokens"], fork["top_k"]) == (root["max_tokens"] - 4, -1)
    assert fork["seed"] != root["seed"]


def test_a_server_that_keeps_its_ids_to_itself_is_refused(tmp_path):
    with pytest.raises(ConfigError, match="does not say which tokens"):
        solve(tmp_path, [events(encode("1"), "stop", with_ids=False)])
