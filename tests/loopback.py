"""A scriptable OpenAI-style server on loopback, for faults and load.

    with Loopback(lambda body: Reply("So it is \\boxed{4}")) as server:
        Orchestrator(generator=server.config(), strategy="sc").solve("2 + 2?")

`script` gets each request's JSON body and returns a `Reply`, or just a text. It runs on the server's own thread.
"""

import asyncio
import json
import random
import re
import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from aiohttp import web

MODEL = "loopback-model"


@dataclass
class Reply:
    text: str = ""  # sent a word at a time
    logprobs: float | list | None = -0.1  # for every token, or one each; None sends none even when asked
    finish_reason: str | None = "stop"  # None ends the stream politely without one
    reasoning: str = ""
    reasoning_logprobs: bool = True
    hidden_tokens: int = 0  # reasoning that is billed and never shown
    tool_calls: list = field(default_factory=list)  # (name, arguments)
    usage: dict | None = field(default_factory=dict)  # overrides; None sends no usage
    delay: float = 0.0  # seconds before each token
    status: int = 200  # any other is an error whose message is `text`
    headers: dict = field(default_factory=dict)
    fault: str | None = None  # "cut", "stall" or "error", after `fault_after` tokens
    fault_after: int = 1
    raw: bytes | None = None  # the whole body, as it is
    events: Iterable | None = None  # the stream's events as they are, `delay` apart; it may be endless


def question(body):
    return body["messages"][-1]["content"]


def delta(finish_reason=None, logprobs=None, **fields):
    """One event of a stream, for `Reply.events`."""
    choice = {"index": 0, "delta": fields, "logprobs": logprobs, "finish_reason": finish_reason}
    return _ENVELOPE | {"choices": [choice]}


def as_json(body, status=200):
    return Reply(raw=json.dumps(body).encode(), status=status, headers={"Content-Type": "application/json"})


def flaky(script, share=0.2, seed=0):
    """`script`, with a share of its replies spoiled in each of the ways that real servers fail."""
    draw = random.Random(seed)
    faults = [
        {"status": 429, "text": "slow down", "headers": {"Retry-After": "0"}},
        {"status": 500, "text": "internal error"},
        {"fault": "cut"},
        {"fault": "stall"},
        {"fault": "error"},
        {"finish_reason": None},
    ]
    return lambda body: replace(_as_reply(script(body)), **(draw.choice(faults) if draw.random() < share else {}))


class Loopback:
    def __init__(
        self, script=lambda body: "The answer is \\boxed{4}", owned_by="loopback", record=True, port=0, root=MODEL
    ):
        """`root` says in the listing which weights are served, as vLLM does; None leaves that out."""
        self.root, self.pages = root, {}  # `pages` has the JSON for a GET of any other path
        self.script, self.owned_by, self.record, self.port = script, owned_by, record, port
        self.requests, self.headers, self.paths = [], [], []  # of each POST, if `record`
        self.count = self.active = self.peak = self.hangups = self.tokens_sent = 0

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, *exception):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def config(self, **keys):
        """A `generator` or `evaluator` for the SDK."""
        return {"name": "openai", "model": MODEL, "base_url": self.url, **keys}

    def overrides(self, role="generator"):
        return [f"{role}=openai:{MODEL}", f"{role}.base_url={self.url}"]

    @property
    def connections(self):
        return len(self._runner.server.connections)

    def wait_until(self, condition):
        """The server learns of a hang-up a moment after the client has gone."""
        give_up = time.monotonic() + 20
        while not condition() and time.monotonic() < give_up:
            time.sleep(0.01)
        return condition()

    async def _start(self):
        app = web.Application(client_max_size=2**26)
        app.add_routes([web.get("/{path:.*}", self._get), web.post("/{path:.*}", self._handle)])
        self._runner = web.AppRunner(app, handler_cancellation=True, access_log=None, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port, backlog=1024).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}/v1"

    async def _get(self, request):
        model = {"id": MODEL, "owned_by": self.owned_by, "root": self.root, "created": time.time_ns()}
        page = ({"/v1/models": {"object": "list", "data": [model]}} | self.pages).get(request.path)
        return web.json_response(page or {"error": "not found"}, status=200 if page else 404)

    async def _handle(self, request):
        body = await request.json()
        if self.record:
            self.requests.append(body)
            self.headers.append(request.headers)
            self.paths.append(request.raw_path)
        self.count += 1
        self.active += 1
        self.peak = max(self.peak, self.active)
        try:
            reply = _as_reply(self.script(body))
            if reply.raw is not None:
                return web.Response(body=reply.raw, status=reply.status, headers=reply.headers)
            if reply.events is not None:
                return await self._replay(request, reply)
            if reply.status != 200:
                return web.json_response({"error": {"message": reply.text}}, status=reply.status, headers=reply.headers)
            return await (self._stream if body.get("stream") else self._whole)(request, body, reply)
        except (asyncio.CancelledError, ConnectionError):
            self.hangups += 1
            return web.Response()
        finally:
            self.active -= 1

    async def _replay(self, request, reply):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        for event in reply.events:
            await response.write(_data(event))
            await asyncio.sleep(reply.delay)
        return response

    async def _stream(self, request, body, reply):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        tokens, finish_reason = _tokens(body, reply)
        out = [_event({"role": "assistant", "content": ""})]
        for kind, text, entry in tokens[: reply.fault_after] if reply.fault else tokens:
            out.append(_event({kind: text}, entry and {"content": [entry]}))
            self.tokens_sent += 1
            if reply.delay:
                await response.write(b"".join(out))
                out.clear()
                await asyncio.sleep(reply.delay)
        if reply.fault == "error":
            out.append(_data({"error": {"message": "the engine died", "code": 500}}))
        elif reply.fault:
            await response.write(b"".join(out))
            return await _break(request, reply, response)
        else:
            for call in _calls(reply):
                arguments = call["function"]["arguments"]
                out.append(_event({"tool_calls": [call | {"function": call["function"] | {"arguments": ""}}]}))
                parts = [{"index": call["index"], "function": {"arguments": character}} for character in arguments]
                out += [_event({"tool_calls": [part]}) for part in parts]
            out.append(_event({}, finish_reason=finish_reason))
            if reply.usage is not None and body.get("stream_options", {}).get("include_usage"):
                out.append(_data(_ENVELOPE | {"choices": [], "usage": _usage(body, reply, tokens)}))
        await response.write_eof(b"".join([*out, b"data: [DONE]\n\n"]))
        return response

    async def _whole(self, request, body, reply):
        if reply.fault:
            return await _break(request, reply, web.Response())
        tokens, finish_reason = _tokens(body, reply)
        await asyncio.sleep(reply.delay * len(tokens))
        self.tokens_sent += len(tokens)
        message = {"role": "assistant", "content": "".join(text for kind, text, _ in tokens if kind == "content")}
        optional = {"reasoning_content": reply.reasoning, "tool_calls": _calls(reply)}
        entries = [entry for _, _, entry in tokens if entry]
        choice = {
            "index": 0,
            "message": message | {key: value for key, value in optional.items() if value},
            "logprobs": {"content": entries} if entries else None,
            "finish_reason": finish_reason,
        }
        usage = {} if reply.usage is None else {"usage": _usage(body, reply, tokens)}
        return web.json_response(_ENVELOPE | {"object": "chat.completion", "choices": [choice], **usage})


_ENVELOPE = {"id": "chatcmpl-0", "object": "chat.completion.chunk", "created": 0, "model": MODEL}


def _as_reply(reply):
    return Reply(reply) if isinstance(reply, str) else reply


async def _break(request, reply, response):
    if reply.fault == "stall":
        await asyncio.Event().wait()
    request.transport.close()
    return response


def _tokens(body, reply):
    """Each token's field, text and log-prob entry; and the finish reason."""
    parts = {"reasoning_content": reply.reasoning, "content": reply.text}
    words = [(kind, word) for kind, text in parts.items() for word in re.findall(r"\s*\S+|\s+", text)]
    values = reply.logprobs if isinstance(reply.logprobs, list) else [reply.logprobs] * len(words)
    tokens = []
    for (kind, word), value in zip(words, values, strict=True):
        has_entry = body.get("logprobs") and value is not None and (kind == "content" or reply.reasoning_logprobs)
        top = [{"token": "x", "logprob": -1.0 - at, "bytes": [120]} for at in range(body.get("top_logprobs") or 0)]
        entry = {"token": word, "logprob": value, "bytes": list(word.encode()), "top_logprobs": top}
        tokens.append((kind, word, entry if has_entry else None))
    limit = body.get("max_completion_tokens") or body.get("max_tokens") or len(tokens)
    finish_reason = "length" if len(tokens) > limit else "tool_calls" if reply.tool_calls else reply.finish_reason
    return tokens[:limit], finish_reason


def _calls(reply):
    return [
        {"index": at, "id": f"call_{at}", "type": "function", "function": {"name": name, "arguments": arguments}}
        for at, (name, arguments) in enumerate(reply.tool_calls)
    ]


def _usage(body, reply, tokens):
    prompt = sum(len(str(message.get("content")).split()) for message in body["messages"])
    generated = len(tokens) + reply.hidden_tokens
    return {
        "prompt_tokens": prompt,
        "completion_tokens": generated,
        "total_tokens": prompt + generated,
        "completion_tokens_details": {"reasoning_tokens": reply.hidden_tokens},
    } | reply.usage


def _event(fields, logprobs=None, finish_reason=None):
    return _data(delta(finish_reason, logprobs, **fields))


def _data(event):
    return b"data: " + json.dumps(event, separators=(",", ":")).encode() + b"\n\n"
