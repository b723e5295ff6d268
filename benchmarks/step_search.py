"""Step search against best-of-N and the vote, on the arithmetic policy with its fitted reward model.

    python benchmarks/step_search.py runs/progrs [--problems 300]

The folder is that of progrs_experiment.py, and is prepared if need be. Tokens are those generated plus those that the
reward model read, for each problem. Intervals are paired with best-of-N at the same k.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from progrs_setup import prepare

from orchestrator import Orchestrator
from orchestrator.datasets import Dataset
from orchestrator.experiments.report.statistics import bootstrap

STRATEGIES = {
    "best of N": {"name": "prm", "aggregate": "last"},
    "vote": {"name": "sc"},
    **{name: {"name": name, "separator": "\n"} for name in ("beam", "dvts", "particle")},
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--problems", type=int, default=300)
    parser.add_argument("--k", type=int, nargs="+", default=[4, 8, 16])
    args = parser.parse_args()
    prepare(args.folder)
    examples = Dataset(str(args.folder / "heldout.jsonl"), limit=args.problems).examples
    generator = {"name": "hf", "model": str(args.folder / "policy"), "batch_size": 256}
    keys = {"answer": {"name": "math", "instruction": ""}, "sampling": {"temperature": 1.0, "max_tokens": 32}}
    print("| Strategy | k | Accuracy | Less best of N (95% interval) | Generated | With the reward model's | CPU ms |")
    with Orchestrator(generator, prm=f"quantile:{args.folder / 'prm'}", **keys) as orchestrator:
        orchestrator.solve(examples[0].question)
        for k in args.k:
            baseline = None
            for name, strategy in STRATEGIES.items():
                began = time.process_time()
                results = orchestrator.replace(strategy=strategy, k=k).solve_many([e.question for e in examples])
                seconds = (time.process_time() - began) / len(examples)
                right = np.array([r.answer == e.gold for r, e in zip(results, examples, strict=True)], float)
                baseline = right if baseline is None else baseline
                gap = bootstrap(right - baseline, floor=-1)
                generated = np.mean([result.usage.generated_tokens for result in results])
                read = np.mean([r.usage.roles["prm"].prompt_tokens if "prm" in r.usage.roles else 0 for r in results])
                interval = f"{100 * gap.value:+.1f} ({100 * gap.low:+.1f} to {100 * gap.high:+.1f})"
                cost = f"{generated:.0f} | {generated + read:.0f} | {1000 * seconds:.0f}"
                print(f"| {name} | {k} | {right.mean():.1%} | {interval} | {cost} |", flush=True)


if __name__ == "__main__":
    main()
