"""Steps of a chain, and one score from theirs. Reranking and training share these."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from statistics import fmean
from typing import Literal

Aggregate = Literal["last", "min", "product", "mean", "coherence"]


def split_steps(text: str) -> list[str]:
    """Paragraphs; or lines, where the text is a single paragraph. Each keeps its indentation."""
    paragraphs = re.split(r"\n[^\S\n]*\n", text.strip())
    return trimmed(paragraphs if len(paragraphs) > 1 else text.strip().split("\n"))


def trimmed(parts: Iterable[str]) -> list[str]:
    """Those that are not blank, without the blank lines before them or any space after."""
    return [re.sub(r"\A\s*\n", "", part).rstrip() for part in parts if part.strip()]


def coherence(
    scores: Sequence[float], windows: Sequence[int] = (2, 3, 5), alpha: float = 0.6, lambda_var: float = 2.0
) -> float:
    """The mean score of windows of several sizes, each shrunk by how much its steps' scores vary."""

    def shrunk(window: Sequence[float]) -> float:
        mean = fmean(window)
        deviation = math.sqrt(fmean((score - mean) ** 2 for score in window))
        return mean * (alpha * math.exp(-lambda_var * deviation / (mean + 1e-6)) + 1 - alpha)

    if not len(scores):
        return 0.0
    return fmean(fmean(shrunk(scores[at : at + size]) for at in range(0, len(scores), size)) for size in windows)


AGGREGATES: dict[Aggregate, Callable[[Sequence[float]], float]] = {
    "last": lambda scores: scores[-1],
    "min": min,
    "product": math.prod,
    "mean": fmean,
    "coherence": coherence,
}
