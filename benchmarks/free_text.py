"""Which rule best picks among replies that have no short answer?

    python benchmarks/free_text.py replies.jsonl

Samples replies to free_text_prompts.jsonl into the given file, unless they are there already, and compares the rules
on them. A reply's quality is the share of its prompt's checks that it passes: points it must make, mistakes it must
not make, and the number of sentences asked for. The checks are model-written and were fixed before any sampling.
"""

import argparse
import asyncio
import json
import re
from collections.abc import Callable
from pathlib import Path
from statistics import fmean
from typing import Any

from orchestrator import Orchestrator

Row = dict[str, Any]
PROMPTS = Path(__file__).with_name("free_text_prompts.jsonl")


def read(path: Path) -> list[Row]:
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()] if path.exists() else []


async def sample(prompts: list[Row], path: Path, model: str, k: int, seed: int) -> None:
    """Runs USC, so that the judge's choice is recorded with the replies."""
    chat = {"name": "text", "instruction": ""}
    keys = {"strategy": "usc", "answer": chat, "k": k, "seed": seed, "sampling": {"max_tokens": 160}}
    async with Orchestrator(f"hf:{model}", **keys) as orchestrator:
        for solving in asyncio.as_completed([orchestrator.asolve(row["prompt"]) for row in prompts]):
            result = await solving
            replies = [
                {"text": c.text, "tokens": c.tokens, "logprob": c.logprob, "judged_best": c is result.winner}
                for c in result.candidates
                if c.is_complete
            ]
            with path.open("a", encoding="utf-8") as file:
                print(json.dumps({"prompt": result.question, "seed": seed, "replies": replies}), file=file)


def quality(text: str, checks: Row) -> float:
    passed = [bool(re.search(pattern, text, re.IGNORECASE)) for pattern in checks["must"]]
    passed += [not re.search(pattern, text, re.IGNORECASE) for pattern in checks.get("must_not", ())]
    if "sentences" in checks:
        least, most = checks["sentences"]
        passed.append(least <= len(re.split(r"(?<=[a-z]{2}[.!?])[\"”]?\s+(?=\S)", text.strip())) <= most)
    return fmean(passed)


def rules() -> dict[str, Callable[[list[Row]], list[float]]]:
    """Each gives every reply a score; the first of the highest is chosen."""
    from orchestrator.strategies.overlap import overlaps

    return {
        "log-prob sum": lambda replies: [reply["logprob"] for reply in replies],
        "log-prob mean": lambda replies: [reply["logprob"] / reply["tokens"] for reply in replies],
        "USC": lambda replies: [reply["judged_best"] for reply in replies],
        "overlap": lambda replies: overlaps([reply["text"] for reply in replies]),
        "shortest": lambda replies: [-reply["tokens"] for reply in replies],
        "longest": lambda replies: [reply["tokens"] for reply in replies],
        "oracle": lambda replies: [reply["quality"] for reply in replies],
    }


def interval(gains: list[float], prompts: list[str]) -> tuple[float, float]:
    """A bootstrap over prompts, each with all of its pools."""
    import numpy as np
    from scipy.stats import bootstrap

    which = np.unique(prompts, return_inverse=True)[1]
    data = (np.bincount(which, gains), np.bincount(which))
    found = bootstrap(data, lambda sums, counts: sums.sum() / counts.sum(), paired=True, method="percentile", rng=0)
    return found.confidence_interval


def compare(pools: list[list[Row]], prompts: list[str]) -> None:
    chance = [fmean(reply["quality"] for reply in pool) for pool in pools]
    length = fmean(fmean(reply["tokens"] for reply in pool) for pool in pools)
    print(f"{len(set(prompts))} prompts, {len(pools)} pools, {sum(map(len, pools))} complete replies\n")
    print("| Rule | Checks passed | Against a random reply (95% interval) | Tokens | Picks the shortest |")
    print(f"|---|---|---|---|---|\n| a random reply | {fmean(chance):.1%} | | {length:.0f} | |")
    for name, rule in rules().items():
        chosen = [pool[(scores := rule(pool)).index(max(scores))] for pool in pools]
        gains = [100 * (reply["quality"] - base) for reply, base in zip(chosen, chance, strict=True)]
        low, high = interval(gains, prompts)
        shortest = fmean(c["tokens"] == min(r["tokens"] for r in pool) for c, pool in zip(chosen, pools, strict=True))
        print(
            f"| {name} | {fmean(reply['quality'] for reply in chosen):.1%} "
            f"| {fmean(gains):+.1f} ({low:+.1f} to {high:+.1f}) "
            f"| {fmean(reply['tokens'] for reply in chosen):.0f} | {shortest:.0%} |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("replies", type=Path)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("-k", type=int, default=6)
    parser.add_argument("--seeds", type=int, default=2, help="pools for each prompt")
    args = parser.parse_args()

    checks = {row["prompt"]: row for row in read(PROMPTS)}
    done = {(row["prompt"], row["seed"]) for row in read(args.replies)}
    for seed in range(args.seeds):
        if missing := [row for prompt, row in checks.items() if (prompt, seed) not in done]:
            asyncio.run(sample(missing, args.replies, args.model, args.k, seed))
    rows = [row for row in read(args.replies) if len(row["replies"]) > 1]
    pools = [[r | {"quality": quality(r["text"], checks[row["prompt"]])} for r in row["replies"]] for row in rows]
    compare(pools, [row["prompt"] for row in rows])


if __name__ == "__main__":
    main()
