"""The report's CPU time, peak memory and page size for a large run.

    python benchmarks/report_scale.py FOLDER [--problems 10000]

A small real run of PiCSAR is repeated under new ids, with a text for every token as a live model gives.
At 10,000 problems the folder takes 1 GB.
"""

import argparse
import json
import os
import random
import sys
from pathlib import Path

from orchestrator.experiments import run
from orchestrator.experiments.folder import MANIFEST, RESULTS, TOKENS, RunFolder, Tokens

CHAINS, TOKENS_PER_CHAIN, DISTINCT = 16, 300, 20
WORDS = [" the", " sum", " of", " both", " numbers", " is", " 12", " so", " we", " add", " then", " 7", " +", ".\n"]


def small_run(folder: Path) -> RunFolder:
    rng = random.Random(0)

    def chain() -> dict[str, object]:
        text = "".join(rng.choices(WORDS, k=TOKENS_PER_CHAIN - 1)) + f" \\boxed{{{rng.randint(1, 3)}}}"
        logprobs = [-rng.expovariate(6) for _ in range(TOKENS_PER_CHAIN)]
        return {"text": text, "token_logprobs": logprobs, "answer_logprob": -rng.expovariate(1)}

    pool = folder / "pool.jsonl"
    problems = (
        {"question": f"Q{n}", "answer": "1", "candidates": [chain() for _ in range(CHAINS)]} for n in range(DISTINCT)
    )
    pool.write_text("".join(json.dumps(problem) + "\n" for problem in problems))
    sources = [f"generator=replay:{pool}", "dataset=file", f"dataset.path={pool}", "store=null"]
    return RunFolder(run([*sources, "strategy=picsar", f"k={CHAINS}", f"output={folder / 'small'}"])[0]["folder"])


def enlarge(small: RunFolder, folder: Path, problems: int) -> None:
    def with_pieces(text: str, tokens: Tokens) -> Tokens:
        cuts = [len(text) * at // TOKENS_PER_CHAIN for at in range(TOKENS_PER_CHAIN + 1)]
        return Tokens(tokens.logprobs, [text[cuts[at] : cuts[at + 1]] for at in range(TOKENS_PER_CHAIN)])

    rows = list(small.rows())
    chains = [
        [with_pieces(c["text"], t).encode() for c, t in zip(row["candidates"], small.tokens(row), strict=True)]
        for row in rows
    ]
    folder.mkdir(exist_ok=True)
    (folder / MANIFEST).write_text(json.dumps(small.manifest | {"planned": problems}))
    with (folder / RESULTS).open("w") as results, (folder / TOKENS).open("w") as tokens:
        for number in range(problems):
            print(json.dumps(rows[number % DISTINCT] | {"id": str(number), "tokens_at": tokens.tell()}), file=results)
            print(json.dumps({"id": str(number), "candidates": chains[number % DISTINCT]}), file=tokens)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--problems", type=int, default=10_000)
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    large = args.folder / "large"
    enlarge(small_run(args.folder), large, args.problems)
    child = os.posix_spawn(sys.executable, [sys.executable, "-m", "orchestrator", "report", large], os.environ)
    _, status, usage = os.wait4(child, 0)
    if status:
        sys.exit("the report failed")
    seconds, page_bytes = usage.ru_utime + usage.ru_stime, (large / "report" / "report.html").stat().st_size
    print(f"CPU {seconds:.0f} s, peak {usage.ru_maxrss / 1e3:.0f} MB, page {page_bytes / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
