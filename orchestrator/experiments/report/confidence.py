"""How right chains differ from wrong ones: in each score, in length and in information density."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from . import charts
from .arm import Arm
from .comparison import Comparison, grouped
from .density import PEAK, peaks_and_sentences
from .document import Block, Column, Figure, Note, Row, Table
from .results import ANSWER, REASONING
from .statistics import Array, paired_t_test, welch_test

_TERMS = {REASONING: "Reasoning confidence", ANSWER: "Answer confidence"}
_TESTS = (
    "Means over chains that ended with an answer. Welch's test takes chains as independent, so it also sees that easy "
    "problems differ from hard ones. The gap and its paired t-test compare right with wrong chains of the same "
    "problem, which is what picking one relies on."
)
_DENSITY = (
    f"A peak is a sentence whose tokens have a geometric mean probability of at least {PEAK}; "
    "density is a chain's peaks over its sentences. The tests are those of the table above."
)


@dataclass(frozen=True)
class Signal:
    name: str
    arm: Arm
    values: Array  # seeds x problems x chains

    def split(self) -> tuple[Array, Array]:
        """Masks of the right and of the wrong chains that have a value."""
        chains = self.arm.chains
        counts = chains["eligible"] & np.isfinite(self.values) & self.arm.graded[:, None]
        return counts & chains["correct"], counts & ~chains["correct"]


def right_and_wrong(comparison: Comparison) -> Iterator[Block]:
    """Arms share chains, so each is counted once: from the largest arm of its pool, or of the method that scored it."""
    pools = [_largest(arms) for arms in grouped(comparison.whole, lambda arm: arm.pool_key)]
    methods = [_largest(arms) for arms in grouped(comparison.whole, lambda arm: arm.label)]
    signals = [signal for arm in pools for signal in _of_pool(arm)]
    scores = [(arm, name) for arm in methods for name in arm.score_names if name != REASONING]
    signals += [Signal(_TERMS.get(name, f"Score: {name}"), arm, arm.score(name)) for arm, name in scores]
    yield Table("confidence", "Right and wrong chains", [_row(signal) for signal in signals], _TESTS)
    for signal in signals:
        right, wrong = (signal.values[mask] for mask in signal.split())
        if signal.name in _TERMS.values() and len(right) and len(wrong):
            chart = charts.histograms(right, wrong, f"{signal.name} (log-probability)")
            yield Figure(signal.name, chart, f"The chains of {signal.arm.title}. The end bins hold the outer 1%.")
    densities = [_row(signal) for arm in pools for signal in _densities(arm)]
    yield Table("density", "Information density", densities, _DENSITY)
    if pools and not densities:
        yield Note("No information density: it needs each token's text and log-prob, which these runs did not keep.")


def _largest(arms: Sequence[Arm]) -> Arm:
    return max(arms, key=lambda arm: (REASONING in arm.score_names, (arm.k or 1) * len(arm.runs)))


def _of_pool(arm: Arm) -> Iterator[Signal]:
    tokens = arm.chains["tokens"].astype(float)
    if REASONING in arm.score_names:
        yield Signal(_TERMS[REASONING], arm, arm.score(REASONING))
        yield Signal(f"{_TERMS[REASONING]} per token", arm, arm.score(REASONING) / tokens.clip(1))
    yield Signal("Tokens", arm, tokens) if tokens.any() else Signal("Characters", arm, arm.chains["characters"] * 1.0)


def _densities(arm: Arm) -> Iterator[Signal]:
    if REASONING in arm.score_names:
        peaks, sentences = np.stack([peaks_and_sentences(run) for run in arm.runs], axis=1)
        if np.isfinite(peaks).any():
            named = {"Density": peaks / sentences, "Peaks": peaks, "Sentences": sentences}
            yield from (Signal(name, arm, values) for name, values in named.items())


def _row(signal: Signal) -> Row:
    masks = signal.split()
    right, wrong = (signal.values[mask] for mask in masks)
    mixed = masks[0].any(axis=(0, 2)) & masks[1].any(axis=(0, 2))
    gaps = np.subtract(*(signal.values[:, mixed].mean(axis=(0, 2), where=mask[:, mixed]) for mask in masks))
    welch, paired = welch_test(right, wrong), paired_t_test(gaps)
    return {
        Column("Measure"): signal.name,
        Column("Chains of"): signal.arm.title,
        Column("Right chains", "count"): len(right),
        Column("Wrong chains", "count"): len(wrong),
        Column("Mean of right", "number"): _mean(right),
        Column("Mean of wrong", "number"): _mean(wrong),
        Column("Welch t", "number"): welch.t if welch else None,
        Column("Welch p", "p"): welch.p if welch else None,
        Column("Problems with both", "count"): len(gaps),
        Column("Gap", "number"): _mean(gaps),
        Column("Paired t", "number"): paired.t if paired else None,
        Column("Paired p", "p"): paired.p if paired else None,
    }


def _mean(values: Array) -> float | None:
    return float(values.mean()) if len(values) else None
