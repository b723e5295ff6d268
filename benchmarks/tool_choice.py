"""Is the chosen tool call right more often than one sample is?

python benchmarks/tool_choice.py chains.jsonl
"""

import argparse
import asyncio
import json
from pathlib import Path

from orchestrator import Orchestrator
from orchestrator.backends import Message
from orchestrator.records.problem import Problem
from orchestrator.runtime import each

TOOLS = json.loads(Path(__file__).with_name("tool_sets.json").read_text("utf-8"))


def read(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()] if path.exists() else []


def problem(task):
    tools = tuple({"type": "function", "function": function} for function in TOOLS[task["tools"]])
    return Problem((Message("user", task["question"]),), tools)


async def sample(tasks, path, model, k):
    generator = {"name": "hf", "model": model, "cache_gb": 1, "batch_size": 80}
    keys = {"strategy": "sc", "answer": {"name": "text", "instruction": ""}, "sampling": {"max_tokens": 64}}
    async with Orchestrator(generator, k=k, prune=False, **keys) as orchestrator:

        async def record(task):
            result = await orchestrator.asolve(problem(task))
            chains = [
                {"text": c.text, "finish_reason": c.finish_reason, "tokens": c.tokens, "logprob": c.logprob}
                for c in result.candidates
            ]
            with path.open("a", encoding="utf-8") as file:
                print(json.dumps({"question": task["question"], "chains": chains}), file=file)

        await each(record, tasks, 16)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("chains", type=Path)
    parser.add_argument("--model", default="ibm-granite/granite-3.3-2b-instruct")
    parser.add_argument("-k", type=int, default=5)
    args = parser.parse_args()
    done = {row["question"] for row in read(args.chains)}
    tasks = [t for t in read(Path(__file__).with_name("tool_tasks.jsonl")) if t["question"] not in done]
    asyncio.run(sample(tasks, args.chains, args.model, args.k))


if __name__ == "__main__":
    main()
