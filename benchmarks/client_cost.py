"""The client's CPU cost against a loopback server that answers at once.

    python benchmarks/client_cost.py [--repeats 5] [--k 16] [--tokens 200]

Each measurement is a fresh process. It counts CPU time on all threads, from after imports and a warm-up to the last
answer. The server sends each token as its own event and HTTP chunk; four chains in five give the right answer.
"""

import argparse
import asyncio
import json
import random
import re
import statistics
import subprocess
import sys
import time
from functools import cache, partial

IN_FLIGHT = 32  # problems
CASES = {
    "sc": {"strategy": "sc"},
    "sc, prune=false": {"strategy": "sc", "prune": False},
    "sc, streaming=false": {"strategy": "sc", "streaming": False},
    "picsar, prune=false": {"strategy": "picsar", "prune": False},
    "picsar, your own client": {"strategy": "picsar", "prune": False, "own_client": True},
}


@cache
def response(tokens: int, answer: int, stream: bool, logprobs: bool) -> bytes:
    words = [f" word{at % 10}" if at % 20 else ".\n\n" for at in range(tokens - 1)] + [f" \\boxed{{{answer}}}"]
    envelope = {"id": "chatcmpl-0123456789abcdef", "object": "chat.completion.chunk", "created": 1, "model": "model"}
    usage = {"prompt_tokens": 50, "completion_tokens": tokens, "total_tokens": 50 + tokens}
    if not stream:
        choice = {"index": 0, "message": {"role": "assistant", "content": "".join(words)}, "finish_reason": "stop"}
        return chunked("application/json", [json.dumps(envelope | {"choices": [choice], "usage": usage})])
    choices = []
    for word in words:
        entry = {"token": word, "logprob": -0.123456789, "bytes": list(word.encode()), "top_logprobs": []}
        values = {"content": [entry]} if logprobs else None
        choices.append({"index": 0, "delta": {"content": word}, "logprobs": values, "finish_reason": None})
    choices.append({"index": 0, "delta": {}, "logprobs": None, "finish_reason": "stop"})
    events = [*({"choices": [choice]} for choice in choices), {"choices": [], "usage": usage}]
    payloads = [*(json.dumps(envelope | event, separators=(",", ":")) for event in events), "[DONE]"]
    return chunked("text/event-stream", [f"data: {payload}\n\n" for payload in payloads])


def chunked(kind: str, parts: list[str]) -> bytes:
    head = f"HTTP/1.1 200 OK\r\nContent-Type: {kind}\r\nTransfer-Encoding: chunked\r\n\r\n"
    return (head + "".join(f"{len(part):x}\r\n{part}\r\n" for part in [*parts, ""])).encode()


async def answer(tokens: int, draw: random.Random, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        while True:
            length = re.search(rb"(?i)content-length: (\d+)", await reader.readuntil(b"\r\n\r\n"))
            body = json.loads(await reader.readexactly(int(length[1]))) if length else {}
            value = 4 if draw.random() < 0.8 else draw.randrange(5, 10)
            writer.write(response(tokens, value, bool(body.get("stream")), bool(body.get("logprobs"))))
    except (asyncio.IncompleteReadError, ConnectionError):
        writer.close()


def orchestrator_at(url: str, k: int, streaming: bool = True, own_client: bool = False, **keys: object):
    """The user's own client has the SDK's default transport."""
    import openai

    from orchestrator import Orchestrator
    from orchestrator.backends import Chunk, OpenAI

    class FreeEvaluator:
        async def score(self, request: object) -> Chunk:
            return Chunk(logprobs=[-0.1])

    client = openai.AsyncOpenAI(base_url=url, api_key="none") if own_client else None
    generator = OpenAI("model", url, streaming=streaming, client=client)
    return Orchestrator(generator, FreeEvaluator(), k=k, concurrency=IN_FLIGHT, **keys)


def measure(arguments: argparse.Namespace) -> None:
    orchestrator = orchestrator_at(arguments.url, arguments.k, **CASES[arguments.case])
    questions = [f"Problem {number}: what is 2 + 2?" for number in range(arguments.problems)]
    orchestrator.solve_many(questions[:8])
    start = time.process_time()
    answers = [result.answer for result in orchestrator.solve_many(questions)]
    print(time.process_time() - start)
    orchestrator.close()
    if answers.count("4") < len(answers) / 2:
        sys.exit(f"{arguments.case} gave wrong answers")


async def compare(arguments: argparse.Namespace) -> None:
    server = await asyncio.start_server(partial(answer, arguments.tokens, random.Random(0)), "127.0.0.1", backlog=999)
    shared = [f"--url=http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1", *sys.argv[1:]]
    rates: dict[str, list[float]] = {case: [] for case in CASES}
    for _ in range(arguments.repeats):
        for case, measured in rates.items():
            command = [sys.executable, __file__, f"--case={case}", *shared]
            measured.append(arguments.problems / float(await asyncio.to_thread(subprocess.check_output, command)))
    print(f"k={arguments.k}, {arguments.tokens} tokens a chain; median (least to most) of {arguments.repeats}")
    for case, measured in rates.items():
        scale, unit = (arguments.k * arguments.tokens, "tokens with log-probs") if "picsar" in case else (1, "problems")
        middle, least, most = (scale * pick(measured) for pick in (statistics.median, min, max))
        print(f"{case:32}{middle:,.0f} ({least:,.0f} to {most:,.0f}) {unit} per CPU second")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name, default in {"repeats": 5, "problems": 200, "k": 16, "tokens": 200}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    for name in ("--case", "--url"):
        parser.add_argument(name, help=argparse.SUPPRESS)
    given = parser.parse_args()
    measure(given) if given.case else asyncio.run(compare(given))
