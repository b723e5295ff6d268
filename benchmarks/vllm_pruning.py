"""PiCSAR on vLLM with and without pruning: time, tokens, and whether the winner is the same.

    .venv-engines/bin/python benchmarks/vllm_pruning.py PROBLEMS.jsonl [--engine vllm|serve] [--k 16]

`make test-engines` makes that environment. `serve` starts `vllm serve` and goes through the openai backend; with
--url it uses a server that is already running. Each repeat takes new problems, and the two sides take turns to go
first. Start-up and a warm-up are not timed.
"""

import argparse
import json
import os
import statistics
import sys
import time
from contextlib import ExitStack
from pathlib import Path

from orchestrator import Orchestrator, Sampling

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from engine_servers import CPU_ENVIRONMENT, ENGINE_ARGS, vllm_serve


def generator(arguments, stack):
    if arguments.engine == "vllm" and not arguments.url:
        os.environ.update(CPU_ENVIRONMENT | dict(os.environ))
        return {"name": "vllm", "model": arguments.model, "dtype": "float32", "engine_args": ENGINE_ARGS}
    url = arguments.url or stack.enter_context(vllm_serve(arguments.model)).url
    return {"name": "vllm_server", "model": arguments.model, "base_url": url}


def timed(orchestrator, questions):
    start = time.perf_counter()
    results = orchestrator.solve_many(questions)
    seconds = time.perf_counter() - start
    if errors := [result.error for result in results if result.error]:
        sys.exit(errors[0])
    return {
        "seconds": seconds,
        "generated tokens": sum(result.usage.generated_tokens for result in results),
        "evaluator calls": sum(result.usage.evaluator_calls for result in results),
        "winners": [result.selected for result in results],
    }


def main(arguments):
    rows = map(json.loads, arguments.path.read_bytes().splitlines())
    questions = [row.get("question") or row["problem"] for row in rows]
    pairs = []
    with ExitStack() as stack:
        keys = {"strategy": "picsar", "k": arguments.k, "sampling": Sampling(max_tokens=arguments.max_tokens)}
        orchestrator = stack.enter_context(Orchestrator(generator(arguments, stack), **keys))
        orchestrator.replace(k=2, sampling=Sampling(max_tokens=4)).solve("Hi")
        orchestrator.select("Warm up", ["\\boxed{1}"])
        for repeat in range(arguments.repeats):
            batch = questions[repeat * arguments.problems :][: arguments.problems]
            order = (True, False) if repeat % 2 == 0 else (False, True)
            sides = {prune: timed(orchestrator.replace(prune=prune), batch) for prune in order}
            pairs.append((sides[False], sides[True]))
            print(f"unpruned {sides[False]}\n  pruned {sides[True]}", flush=True)
    for name in ("seconds", "generated tokens", "evaluator calls"):
        ratios = [full[name] / pruned[name] if pruned[name] else 1.0 for full, pruned in pairs]
        print(f"{name}: {statistics.median(ratios):.2f}x fewer ({min(ratios):.2f} to {max(ratios):.2f})")
    same = sum(a == b for full, pruned in pairs for a, b in zip(full["winners"], pruned["winners"], strict=True))
    print(f"same winner: {same} of {arguments.repeats * arguments.problems}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("path", type=Path, help="JSON lines, each with a question")
    parser.add_argument("--engine", choices=["vllm", "serve"], default="vllm")
    parser.add_argument("--url")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    for name, default in {"k": 16, "problems": 1, "repeats": 3, "max-tokens": 256}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    main(parser.parse_args())
