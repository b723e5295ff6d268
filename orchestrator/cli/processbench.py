"""`orchestrator processbench`."""

import json
import sys
from argparse import Namespace
from contextlib import redirect_stdout

from rich.console import Console

from ..experiments.processbench import evaluate
from .display import plain


def main(args: Namespace) -> int:
    with redirect_stdout(sys.stderr), Console(stderr=True).status("Starting") as status:

        def show_progress(done: int, total: int) -> None:
            status.update(f"{done:,} of {total:,} solutions scored")

        scores = evaluate(args.overrides, args.config_dir, args.config_name, on_progress=show_progress)
    if args.json:
        print(json.dumps(scores))
        return 0
    lines = [
        f"{name}: F1 {100 * of['f1']:.1f} [{100 * of['f1_interval'][0]:.1f}, {100 * of['f1_interval'][1]:.1f}] "
        f"on {of['solutions']:,} solutions; finds the first error in {of['error_accuracy']:.1%}, "
        f"passes {of['correct_accuracy']:.1%} of those with none"
        for name, of in scores["subsets"].items()
    ]
    f1 = "Mean F1" if len(lines) > 1 else "F1"
    lines.append(
        f"{f1} {100 * scores['f1']:.1f} at threshold={scores['threshold']}; {100 * scores['tuned_f1']:.1f} at "
        f"{scores['tuned_threshold']}, which is tuned on {next(iter(scores['subsets']))} and so flatters it."
    )
    if failures := scores["failures"]:
        id, error = next(iter(failures.items()))
        lines.append(f"{len(failures):,} could not be scored and count as misjudged, such as {id}: {error}")
    Console(highlight=False).print(*map(plain, lines), sep="\n", soft_wrap=True)
    return 0
