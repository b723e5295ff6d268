"""Accuracy against tokens for the rules that decide how much to sample, on replayed pools.

    python benchmarks/adaptive.py report --k 64 POOL...
    python benchmarks/adaptive.py calibrate --k 64 POOL...
    python benchmarks/adaptive.py escalate --k 16 --cost-ratio 8 CHEAP STRONG

A pool is a replay file, or one of Best-of-Infinity's files of answers and lengths (jkomiyama/BoInf-code-publish). Each
is played in several orders of its chains. A problem's score is its mean over orders and pools, and intervals resample
problems, paired with the vote of all k chains.

`adaptive` was fitted on AIME 2024 and GPQA-Diamond, with AM-Thinking, Datarus, EXAONE, MetaStone and Phi-4.
"""

import argparse
import json
import tempfile
from itertools import groupby
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from orchestrator import Orchestrator
from orchestrator.backends import Replay
from orchestrator.experiments.report.statistics import bootstrap
from orchestrator.strategies.adaptive import _CALIBRATION

SCRATCH = tempfile.TemporaryDirectory()
FIELDS = ("right", "tokens", "path", "confidence", "tier")


class Pool:
    def __init__(self, path):
        rows = [json.loads(line) for line in Path(path).read_text().splitlines()]
        if "all_answers" in rows[0]:
            rows, path = [as_replayed(row) for row in rows], Path(SCRATCH.name, Path(path).name)
            path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        self.golds = {row["question"]: row["answer"] for row in rows}
        self.replay = Replay(str(path))

    def play(self, orders, **settings):
        """An array of FIELDS, by order and problem."""
        is_choice = all(gold in tuple("ABCD") for gold in self.golds.values())
        keys = {"answer": "choice" if is_choice else "math", "sampling": {"max_tokens": 10**6}, **settings}
        orchestrator = Orchestrator(self.replay, **keys)
        played = [orchestrator.replace(seed=seed).solve_many(self.golds) for seed in range(orders)]
        return np.array([[self.figures(result, orchestrator.settings.answer) for result in row] for row in played])

    def figures(self, result, kind):
        if result.error:
            raise SystemExit(result.error)
        is_right = result.answer is not None and kind.matches(self.golds[result.question], result.answer)
        figures = is_right, result.usage.generated_tokens, longest_path(result), result.confidence or 0, result.tier
        return np.array(figures, [(name, float) for name in FIELDS])


def as_replayed(row):
    chains = [{"text": f"\\boxed{{{answer}}}" if answer else "", "tokens": n} for answer, n in row["all_answers"]]
    return {"question": f"Problem {row['problem_num']}", "answer": str(row["gold_answer"]), "candidates": chains}


def longest_path(result):
    """The tokens that someone waits for: a chain begins when the last one to finish before it did."""
    ends, now = {}, 0
    for event in result.trace:
        if event.kind == "escalate":
            ends.clear()
        elif event.kind == "start" and event.index < len(result.candidates):
            ends[event.index] = now + result.candidates[event.index].tokens
        elif event.kind == "finish":
            now = max(now, ends.get(event.index, 0))
    return now


def accuracy_columns(played, baseline):
    gap = bootstrap(played["right"].mean(0) - baseline["right"].mean(0), floor=-1)
    return f"{played['right'].mean():.1%} | {100 * gap.value:+.1f} ({100 * gap.low:+.1f} to {100 * gap.high:+.1f})"


def share(name, played, baseline):
    """The mean over pools, some of which count lengths in other units."""
    return np.mean([ours[name].sum() / theirs[name].sum() for ours, theirs in zip(played, baseline, strict=True)])


def report(pools, args):
    rules = {
        f"vote of {args.k}": {"strategy": "sc", "prune": False},
        "sc": {"strategy": "sc"},
        "ac": {"strategy": "ac"},
        "adaptive": {"strategy": "adaptive"},
        f"vote of {args.k // 4}": {"strategy": "sc", "prune": False, "k": args.k // 4},
    }
    rows = {name: [pool.play(args.orders, **{"k": args.k, **keys}) for pool in pools] for name, keys in rules.items()}
    baseline = rows[f"vote of {args.k}"]
    print("| Rule | Accuracy | Less the full vote (95% interval) | Tokens | Longest path |\n|---|---|---|---|---|")
    for name, played in rows.items():
        accuracy = accuracy_columns(np.concatenate(played), np.concatenate(baseline))
        print(
            f"| {name} | {accuracy} | {share('tokens', played, baseline):.0%} | {share('path', played, baseline):.2f} |"
        )
    print(calibration(np.concatenate(rows["adaptive"]).ravel()))


def calibration(played):
    """Equal confidences are in no order, so they are shuffled."""
    played = np.random.default_rng(0).permutation(played)
    ranked = played[np.argsort(-played["confidence"], kind="stable")]
    covered = [f"{ranked['right'][: int(part * len(ranked))].mean():.1%} at {part:.0%}" for part in (0.5, 0.8)]
    bins = groupby(ranked, lambda one: int(10 * one["confidence"]))
    error = sum(abs(sum(one["right"] - one["confidence"] for one in members)) for _, members in bins) / len(ranked)
    return f"adaptive's confidence: calibration error {error:.1%}; accuracy {' and '.join(covered)} coverage"


def calibrate(pools, args):
    """Each pool weighs the same."""
    played = [pool.play(args.orders, strategy="adaptive", k=args.k).ravel() for pool in pools]
    played = [own[own["confidence"] > 0] for own in played]

    raws = [(logit(own["confidence"]) - _CALIBRATION[0]) / _CALIBRATION[1] for own in played]

    def loss(line):
        chances = [expit(line[0] + line[1] * raw) for raw in raws]
        return -sum(np.log(np.where(own["right"], p, 1 - p)).mean() for own, p in zip(played, chances, strict=True))

    print("intercept and slope:", minimize(loss, [0, 1]).x.round(2))


def escalate(pools, args):
    """Cost is generated tokens, the strong model's weighted by the cost ratio."""
    (cheap, strong), keys = pools, {"strategy": "adaptive", "k": args.k}
    alone, baseline = cheap.play(args.orders, **keys), strong.play(args.orders, **keys)
    both = cheap.play(args.orders, escalate=[strong.replay], **keys)
    first = alone["tokens"].sum()
    costs = {"cheap": first, "escalation": first + args.cost_ratio * (both["tokens"].sum() - first)}
    print(f"strong: {baseline['right'].mean():.1%}; {both['tier'].mean():.0%} of questions move up")
    for (name, cost), played in zip(costs.items(), (alone, both), strict=True):
        of_strong = cost / args.cost_ratio / baseline["tokens"].sum()
        print(f"| {name} | {accuracy_columns(played, baseline)} | {of_strong:.0%} |")


def main():
    commands = {"report": report, "calibrate": calibrate, "escalate": escalate}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("command", choices=commands)
    parser.add_argument("pools", nargs="+", help="for a report, all on the same problems")
    parser.add_argument("--k", type=int, default=16)
    parser.add_argument("--orders", type=int, default=8)
    parser.add_argument("--cost-ratio", type=float, default=1.0, help="of the strong model's tokens to the cheap one's")
    args = parser.parse_args()
    with SCRATCH:
        commands[args.command]([Pool(path) for path in args.pools], args)


if __name__ == "__main__":
    main()
