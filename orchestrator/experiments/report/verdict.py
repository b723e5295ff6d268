"""The report's opening: for each dataset, which strategy is best, at what cost, and whether that is significant."""

from collections.abc import Iterator, Sequence

from .accuracy import ACCURACY, DATASET, DOLLARS, GENERATOR, STRATEGY, TOKENS, K
from .arm import Arm
from .caveats import caveats
from .comparison import Comparison
from .document import Column, Row, Table, Verdict, counted
from .labels import strategy_description, strategy_name
from .scaling import Scaling
from .significance import HOLM_P, against_the_rest

_MOST_NAMED = 3
_METHOD = "Best is the highest accuracy, and of equals the one with the fewest tokens. Costs are per problem."


class Standings:
    """A comparison's arms from the best down, with the best's paired test against each of the others."""

    def __init__(self, comparison: Comparison) -> None:
        self.comparison = comparison
        self.best, *rivals = sorted(
            comparison.contenders, key=lambda arm: (-round(_accuracy(arm), 9), arm.mean("generated_tokens") or 0)
        )
        self.contests, self.runner_up = against_the_rest(comparison, self.best), next(iter(rivals), None)

    @property
    def lead(self) -> float:
        return round(_accuracy(self.best) - _accuracy(self.runner_up or self.best), 9)

    def row(self) -> Row:
        contest = self.contests[self.runner_up] if self.runner_up else None
        provisional = "" if self.comparison.is_finished else " (provisional)"
        return {
            DATASET: self.comparison.dataset + provisional,
            GENERATOR: self.comparison.generator,
            STRATEGY: self.best.label,
            K: self.best.k,
            ACCURACY: self.best.accuracy,
            TOKENS: self.best.mean("generated_tokens") or None,
            DOLLARS: self.best.mean("cost"),
            Column("Runner-up"): self.runner_up.title if self.runner_up else "no other run",
            Column("Lead is significant"): ("yes" if contest.winner else "no") if contest else None,
            HOLM_P: contest.holm_p if contest else None,
        }

    def verdict(self, scaling: Scaling) -> Verdict:
        rank = "is best" if self.lead else "ties for best" if self.runner_up else "is the only strategy"
        provisional = "" if self.comparison.is_finished else "So far, "
        headline = f"{provisional}{self.best.title} {rank}: {ACCURACY.show(_accuracy(self.best))}% right."
        figure = scaling.against_tokens or scaling.against_k
        assert figure
        name, description = _explained(self.best)
        details = [self._cost(), *self._significance(), f"{name} = {description}"]
        return Verdict(self.comparison.title, headline, details, figure, len(list(caveats(self.comparison))))

    def _cost(self) -> str:
        tokens, calls, dollars = map(self.best.mean, ("generated_tokens", "evaluator_calls", "cost"))
        costs = [f"{TOKENS.show(tokens)} generated tokens" if tokens else f"{self.best.mean('chains'):.3g} chains"]
        if tokens and (pruned := self.best.mean("pruned_tokens")) and round(pruned) < round(tokens):
            costs[0] += f" ({TOKENS.show(pruned)} with pruning)"
        costs += [f"{calls:.3g} evaluator call{'s' * (calls != 1)}"] if calls else []
        costs += [f"US$ {DOLLARS.show(dollars)}"] if dollars else []
        return f"Cost per problem: {', '.join(costs)}."

    def _significance(self) -> Iterator[str]:
        if not self.runner_up:
            return
        closest = self.contests[self.runner_up]
        is_significant = "Significant" if closest.winner else "Not significant"
        margin = f"{100 * self.lead:.1f} points ahead of" if self.lead else "level with"
        yield (
            f"{is_significant}: {margin} {self.runner_up.title} on {counted(self.comparison.num_graded, 'problem')} "
            f"(Holm p {HOLM_P.show(closest.holm_p)})."
        )
        beaten = [arm.title for arm, contest in self.contests.items() if contest.winner]
        if len(self.contests) > 1:
            named = f": {'; '.join(beaten)}" if 0 < len(beaten) <= _MOST_NAMED else ""
            yield f"It significantly beats {len(beaten) or 'none'} of the {len(self.contests)} others{named}."


def best_table(standings: Sequence[Standings]) -> Table:
    return Table("best", "The best strategy on each dataset", [each.row() for each in standings], _METHOD)


def glossary(comparisons: Sequence[Comparison]) -> Table:
    described = dict(_explained(arm) for comparison in comparisons for arm in comparison.arms)
    rows: list[Row] = [{STRATEGY: name, Column("What it does"): text} for name, text in sorted(described.items())]
    return Table("strategies", "Strategies", rows, "k is the most chains that a strategy may sample for one problem.")


def _explained(arm: Arm) -> tuple[str, str]:
    return strategy_name(arm.method["strategy"])[0], strategy_description(arm.method["strategy"])


def _accuracy(arm: Arm) -> float:
    return arm.accuracy.value if arm.accuracy else 0.0
