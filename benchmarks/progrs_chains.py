"""Scored chains of the policy of progrs_experiment.py, as it is before training. As a script, those of the notebook.

python benchmarks/progrs_chains.py runs/progrs > notebooks/centering_chains.jsonl
"""

import json
import sys
from pathlib import Path

from orchestrator import Orchestrator, Result
from orchestrator.answers import MathAnswer
from orchestrator.datasets import Dataset, Example


def sample(root: Path, problems: int, k: int) -> list[tuple[Example, Result]]:
    examples = Dataset(str(root / "heldout.jsonl"), limit=problems).examples
    models = {"generator": f"hf:{root / 'policy'}", "prm": f"quantile:{root / 'prm'}"}
    settings = {"answer": MathAnswer(instruction=""), "sampling": {"temperature": 1.0, "max_tokens": 32}}
    with Orchestrator(**models, **settings, strategy="prm", k=k, prune=False) as orchestrator:
        return list(zip(examples, orchestrator.solve_many([example.question for example in examples]), strict=True))


if __name__ == "__main__":
    for example, result in sample(Path(sys.argv[1]), problems=20, k=8):
        candidates = [
            {"text": c.text, "finish_reason": c.finish_reason, "step_scores": [round(s, 3) for s in c.step_scores]}
            for c in result.candidates
        ]
        print(json.dumps({"question": example.question, "answer": example.gold, "candidates": candidates}))
