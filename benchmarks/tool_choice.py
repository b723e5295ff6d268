"""Is the chosen tool call right more often than one sample is?

    python benchmarks/tool_choice.py chains.jsonl

Samples chains for tool_tasks.jsonl into the given file, unless they are there already, and compares rules on them.
The tasks and their right calls are model-written, and were fixed before any sampling. A reply is right if it makes
that one call: a text argument must match a pattern, and any other must be equal.
"""

import argparse
import asyncio
import json
import re
from collections import Counter
from pathlib import Path
from statistics import fmean

from free_text import Row, interval, read

from orchestrator import Orchestrator
from orchestrator.backends import Capability, Chunk, ToolCall, split_calls
from orchestrator.records.candidate import Candidate
from orchestrator.records.problem import Problem
from orchestrator.runtime import each

TOOLS = json.loads(Path(__file__).with_name("tool_sets.json").read_text("utf-8"))
TASKS = read(Path(__file__).with_name("tool_tasks.jsonl"))


def problem(task: Row) -> Problem:
    return Problem(task["question"], [{"type": "function", "function": function} for function in TOOLS[task["tools"]]])


async def sample(tasks: list[Row], path: Path, model: str, k: int) -> None:
    generator = {"name": "hf", "model": model, "cache_gb": 1, "batch_size": 80}
    async with Orchestrator(generator, strategy="sc", k=k, prune=False, sampling={"max_tokens": 64}) as orchestrator:

        async def record(task: Row) -> None:
            result = await orchestrator.asolve(problem(task))
            fields = ("text", "finish_reason", "tokens", "logprob")
            chains = [{name: getattr(chain, name) for name in fields} for chain in result.candidates]
            with path.open("a", encoding="utf-8") as file:
                print(json.dumps({"question": task["question"], "chains": chains}), file=file)

        await each(record, tasks, 16)


class Recorded:
    """Plays the chains back. Words that the low token limit cut off count as a reply, as under a high one."""

    capabilities = frozenset({Capability.GENERATE, Capability.TOOLS, Capability.LOGPROBS})

    def __init__(self, rows: list[Row]) -> None:
        self.chains = {row["question"]: row["chains"] for row in rows}

    async def stream(self, request):
        chain = self.chains[request.origin.question][request.origin.index]
        calls = split_calls(chain["text"], [tool["function"]["name"] for tool in request.tools])[1]
        ending = chain["finish_reason"] if calls else "stop"
        yield Chunk(chain["text"], [chain["logprob"]], ending, chain["tokens"], tool_calls=calls)


def is_right(chain: Candidate | None, task: Row) -> bool:
    match chain and chain.is_eligible and chain.tool_calls:
        case [ToolCall(name, arguments)] if name == task["name"]:
            given = json.loads(arguments)
            return given.keys() == task["arguments"].keys() and all(
                re.search(right["matches"], given[key], re.IGNORECASE | re.DOTALL)
                if isinstance(right, dict)
                else given[key] == right
                for key, right in task["arguments"].items()
            )
    return False


def whole_reply_vote(chains: list[Candidate]) -> Candidate | None:
    """The most common valid call or short answer."""
    eligible = [chain for chain in chains if chain.is_eligible]
    keys = [json.dumps(json.loads(c.answer), sort_keys=True) if c.tool_calls else c.answer for c in eligible]
    return eligible[keys.index(Counter(keys).most_common(1)[0][0])] if eligible else None


def compare(rows: list[Row], k: int) -> None:
    orchestrator, problems = Orchestrator(Recorded(rows), answer="text", k=k), list(map(problem, TASKS))
    pools = [result.candidates for result in orchestrator.replace(prune=False).solve_many(problems)]
    right = [[is_right(chain, task) for chain in pool] for pool, task in zip(pools, TASKS, strict=True)]
    chance = list(map(fmean, right))
    print(f"{len(TASKS)} tasks: all {k} chains are right on {chance.count(1)}, and none is on {chance.count(0)}\n")
    print("| Rule | Right | Against one sample, in points (95% interval) | Chains |")
    print(f"|---|---|---|---|\n| one sample | {fmean(chance):.1%} | | 1 |")

    def report(name: str, chosen: list[Candidate | None], chains: float = k) -> None:
        scores = list(map(is_right, chosen, TASKS))
        gains = [100 * (score - base) for score, base in zip(scores, chance, strict=True)]
        low, high = interval(gains, [task["question"] for task in TASKS])
        print(f"| {name} | {fmean(scores):.1%} | {fmean(gains):+.1f} ({low:+.1f} to {high:+.1f}) | {chains:.1f} |")

    for strategy in ("sc", "adaptive"):
        results = orchestrator.replace(strategy=strategy).solve_many(problems)
        report(f"levels, with `{strategy}`", [r.winner for r in results], fmean(len(r.candidates) for r in results))
    report("a vote among whole replies", list(map(whole_reply_vote, pools)))
    report("the highest log-prob sum", [max(pool, key=lambda chain: chain.logprob) for pool in pools])
    report("the best of each pool", [pool[marks.index(max(marks))] for pool, marks in zip(pools, right, strict=True)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("chains", type=Path)
    parser.add_argument("--model", default="ibm-granite/granite-3.3-2b-instruct")
    parser.add_argument("-k", type=int, default=5)
    args = parser.parse_args()

    done = {row["question"] for row in read(args.chains)}
    if missing := [task for task in TASKS if task["question"] not in done]:
        asyncio.run(sample(missing, args.chains, args.model, args.k))
    compare(read(args.chains), args.k)


if __name__ == "__main__":
    main()
