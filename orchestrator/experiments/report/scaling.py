"""How accuracy grows with chains and tokens: the runs as measured, and every smaller k from their stored pools."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from . import charts
from .accuracy import ACCURACY, INTERVALS, STRATEGY, TOKENS, K
from .arm import STOPS_EARLY, Arm
from .comparison import Comparison, grouped
from .document import Block, Column, Figure, Note, Row, Table, pivoted
from .labels import built_in_strategy
from .resampling import UnrecordedError, check_against_run, subsample
from .results import REASONING
from .statistics import Estimate, beta_interval, pass_at_k

_POOL = Column("Chains of")
_SUBSAMPLED = (
    "Each strategy picks again among k of each problem's stored chains, averaged over which k and in what order. "
    "A run saw one order, so its own figure can differ. pass@k is the chance that k chains include a right one, by "
    "the unbiased estimator."
)
_SIDE_BY_SIDE = "Bars are 95% intervals. Points at one place are set side by side."


@dataclass(frozen=True)
class Curve:
    label: str
    source: Arm  # whose chains it is worked out from
    accuracies: Sequence[Estimate]  # for k from 1
    tokens: Sequence[float]


class Scaling:
    def __init__(self, comparison: Comparison) -> None:
        self.comparison = comparison
        pools = [_deepest(arms) for arms in grouped(comparison.whole, lambda arm: arm.pool_key)]
        self.passes = [_pass_curve(arm, "pass@k" if len(pools) == 1 else f"pass@k of {arm.title}") for arm in pools]
        methods = grouped([arm for arm in comparison.contenders if (arm.k or 1) > 1], lambda arm: arm.label)
        self.curves = {arms[0].label: self._subsampled(arms) for arms in methods}
        self.against_k, self.against_tokens = self._against_k(), self._against_tokens()

    def blocks(self) -> Iterator[Block]:
        yield from filter(None, (self.against_k, self.against_tokens))
        curves = [curve for curve in self.curves.values() if curve]
        records: list[Row] = [
            {STRATEGY: curve.label, K: k, ACCURACY: accuracy, TOKENS: tokens or None, _POOL: curve.source.title}
            for curve in (*curves, *self.passes)
            for k, (accuracy, tokens) in enumerate(zip(curve.accuracies, curve.tokens, strict=True), 1)
        ]
        borrowed = [
            f" {c.label} picks among the chains of {c.source.title}." for c in curves if c.label != c.source.label
        ]
        rows, caption = pivoted(records, [K], STRATEGY, ACCURACY), f"{_SUBSAMPLED}{''.join(borrowed)} {INTERVALS}"
        yield Table("by-k", "Accuracy % and pass@k % at every k", rows, caption, records=records)
        if missing := [label for label, curve in self.curves.items() if not curve]:
            yield Note(
                f"No accuracy at smaller k for {'; '.join(missing)}. That needs a built-in strategy that makes no new "
                "call for a subset of chains, and a run with all k chains: its own, or sc's if it stops early."
            )

    def _subsampled(self, arms: Sequence[Arm]) -> Curve | None:
        strategy, source = built_in_strategy(arms[0].method["strategy"], arms[0].runs[0].needs), self._source(arms)
        if strategy is None or source is None:
            return None
        try:
            if source in arms:
                check_against_run(strategy, source.runs[0])
            shares, tokens = subsample(strategy, source)
        except UnrecordedError:
            return None
        return Curve(arms[0].label, source, [beta_interval(column) for column in shares.T], tokens.tolist())

    def _source(self, arms: Sequence[Arm]) -> Arm | None:
        """Its own deepest pool. One that stops early borrows a pool drawn alike, if it reads no more than log-probs."""
        if all(arm.why_no_pools != STOPS_EARLY for arm in arms):
            own = [arm for arm in arms if not arm.why_no_pools]
            return _deepest(own) if own else None
        needs = arms[0].runs[0].needs
        if needs["evaluator"] or needs["prm"] or set(needs["generator"]) - {"LOGPROBS"}:
            return None
        wanted = {REASONING} & set(arms[0].score_names)
        alike = [a for a in self.comparison.whole if a.pool_key == arms[0].pool_key and wanted <= set(a.score_names)]
        return _deepest(alike) if alike else None

    def _against_k(self) -> Figure | None:
        if not (series := self._series(self.comparison.contenders, lambda arm: arm.k or 1, _sizes)):
            return None
        series += [
            charts.Series(curve.label, look=None, trend=(_sizes(curve), _percentages(curve))) for curve in self.passes
        ]
        return Figure("Accuracy against k", charts.points(series, "Chains, k", "Accuracy %"), self._caption())

    def _against_tokens(self) -> Figure | None:
        series = self._series(self.comparison.arms, lambda arm: arm.mean("generated_tokens"), lambda c: c.tokens)
        if not series:
            return None
        chart = charts.points(series, "Generated tokens per problem", "Accuracy %", has_labels=True)
        return Figure("Accuracy against tokens", chart, self._caption())

    def _caption(self) -> str:
        return _SIDE_BY_SIDE + " Lines are from subsampling the stored chains." * any(self.curves.values())

    def _series(
        self,
        arms: Sequence[Arm],
        position: Callable[[Arm], float | None],
        positions: Callable[[Curve], Sequence[float]],
    ) -> list[charts.Series]:
        series = []
        for look, label in enumerate(self.comparison.labels):
            drawn = [(x, a.accuracy, a.k) for a in arms if a.label == label and (x := position(a)) and a.accuracy]
            if drawn:
                xs, accuracies, sizes = zip(*drawn, strict=True)
                values, lows, highs = (100 * np.array([(e.value, e.low, e.high) for e in accuracies])).T.tolist()
                line = charts.Series(label, xs, values, lows, highs, look, [f"k={k}" if k else "" for k in sizes])
                curve = self.curves.get(label)
                series.append(replace(line, trend=(positions(curve), _percentages(curve))) if curve else line)
        return series


def _deepest(arms: Sequence[Arm]) -> Arm:
    return max(arms, key=lambda arm: (arm.k, -arm.problems["failed"].mean(), len(arm.runs)))


def _pass_curve(arm: Arm, label: str) -> Curve:
    correct = arm.chains["correct"][:, arm.graded]
    shares = pass_at_k(correct.sum(axis=2), correct.shape[2]).mean(axis=0)
    return Curve(label, arm, [beta_interval(column) for column in shares.T], [0.0] * arm.chains.shape[2])


def _sizes(curve: Curve) -> Sequence[float]:
    return range(1, len(curve.accuracies) + 1)


def _percentages(curve: Curve) -> list[float]:
    return [100 * accuracy.value for accuracy in curve.accuracies]
