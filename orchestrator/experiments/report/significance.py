"""Whether the differences between strategies are more than chance."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from . import charts
from .accuracy import STRATEGY, K
from .arm import Arm
from .comparison import Comparison, grouped
from .document import Block, Column, Figure, Note, Row, Table, TableName
from .labels import strategy_name
from .statistics import ALPHA, Array, Estimate, Ranking, bootstrap, friedman_nemenyi, holm, sign_flip_test

P, HOLM_P = Column("p", "p"), Column("Holm p", "p")
_FEWEST_RANKED = 3
_MOST_NAMED = 6
_PAIRED = (
    "The difference is A minus B in points of accuracy, with its 95% interval. p is from an exact permutation test "
    "over problems (McNemar's, with one run of each); Holm p allows for all the tests in this table."
)


@dataclass(frozen=True)
class Contestant:
    name: str
    times_right: Array  # for each problem
    seeds: int

    @classmethod
    def of(cls, arm: Arm) -> "Contestant":
        return cls(arm.title, arm.times_right(), len(arm.runs))


@dataclass(frozen=True)
class Contest:
    a: Contestant
    b: Contestant
    difference: Array  # for each problem, the share of seeds under which a is right less that for b
    p: float
    holm_p: float

    @property
    def winner(self) -> Contestant | None:
        return None if self.holm_p > ALPHA else self.a if self.difference.sum() > 0 else self.b


def contests(pairs: Sequence[tuple[Contestant, Contestant]]) -> list[Contest]:
    """Tests each pair, and corrects for all of them."""
    differences = [a.times_right * b.seeds - b.times_right * a.seeds for a, b in pairs]  # in whole numbers
    p_values = [sign_flip_test(difference) for difference in differences]
    return [
        Contest(a, b, difference / (a.seeds * b.seeds), p, adjusted)
        for (a, b), difference, p, adjusted in zip(pairs, differences, p_values, holm(p_values), strict=True)
    ]


def paired_table(name: TableName, title: str, pairs: Sequence[tuple[Contestant, Contestant]]) -> Table:
    held = contests(pairs)
    wins = [f"{c.winner.name} beats {(c.b if c.winner is c.a else c.a).name}" for c in held if c.winner]
    named = f": {'; '.join(wins)}" if 0 < len(wins) <= _MOST_NAMED else ""
    finding = f"{len(wins)} of {len(held)} significant after Holm's correction{named}."
    return Table(name, title, [_contest_row(contest) for contest in held], _PAIRED, finding)


def paired_tests(comparison: Comparison) -> Iterator[Block]:
    at_equal_k, across_k = _families(comparison)
    yield paired_table("paired", "Paired tests at equal k", _contestants(at_equal_k))
    yield paired_table("paired-across-k", "Paired tests of fewer chains against the most", _contestants(across_k))


def against_the_rest(comparison: Comparison, arm: Arm) -> dict[Arm, Contest]:
    """As the paired tables have it. A pair that is in neither is corrected for every pair that there is."""
    found = {}
    for family in (list(combinations(comparison.contenders, 2)), *_families(comparison)):
        for (a, b), contest in zip(family, contests(_contestants(family)), strict=True):
            if arm in (a, b):
                found[b if a is arm else a] = contest
    return found


def ranks_over_problems(comparison: Comparison) -> Iterator[Block]:
    scores = {
        k: {arm.label: arm.times_right() / len(arm.runs) for arm in arms}
        for k, arms in comparison.by_k.items()
        if len(arms) >= _FEWEST_RANKED
    }
    yield from _ranks(scores, "problems")


def ranks_over_settings(comparisons: Sequence[Comparison]) -> Iterator[Block]:
    """A setting is a generator on a dataset. Of two cuts of one dataset, which overlap, only the larger counts."""
    cuts = grouped([c for c in comparisons if c.is_finished], lambda c: (c.generator, c.runs[0].dataset))
    settings = [max(same, key=lambda comparison: len(comparison.ids)).by_k for same in cuts]
    scores: dict[int | None, dict[str, Array]] = {}
    for k in sorted({k for by_k in settings for k in by_k if k}):
        found = [{arm.label: arm.accuracy.value for arm in by_k.get(k, ()) if arm.accuracy} for by_k in settings]
        found = [accuracies for accuracies in found if len(accuracies) >= _FEWEST_RANKED]
        shared = sorted({label for accuracies in found for label in accuracies if all(label in a for a in found)})
        if len(found) > 1 and len(shared) >= _FEWEST_RANKED:
            scores[k] = {label: np.array([accuracies[label] for accuracies in found]) for label in shared}
    yield from _ranks(scores, "settings")


def _contest_row(contest: Contest) -> Row:
    return {
        Column("A"): contest.a.name,
        Column("B"): contest.b.name,
        Column("Difference", "points"): bootstrap(contest.difference, floor=-1),
        Column("A better on", "count"): int((contest.difference > 0).sum()),
        Column("B better on", "count"): int((contest.difference < 0).sum()),
        P: contest.p,
        HOLM_P: contest.holm_p,
        Column("Winner"): "unclear" if contest.winner is None else "A" if contest.winner is contest.a else "B",
    }


def _families(comparison: Comparison) -> tuple[list[tuple[Arm, Arm]], list[tuple[Arm, Arm]]]:
    """The pairs at equal k, and those of a smaller k against the largest."""
    at_equal_k = dict.fromkeys((b, a) for arms in comparison.by_k.values() for a, b in combinations(arms, 2))
    sampled = [arm for arm in comparison.contenders if arm.k]
    largest = [arm for arm in sampled if arm.k == sampled[-1].k]
    rivals = [arm for arm in largest if strategy_name(arm.method["strategy"])[0] == "sc"] or largest
    return list(at_equal_k), [(arm, rival) for arm in sampled if arm not in largest for rival in rivals]


def _contestants(pairs: Sequence[tuple[Arm, Arm]]) -> list[tuple[Contestant, Contestant]]:
    return [(Contestant.of(a), Contestant.of(b)) for a, b in pairs]


def _ranks(scores: dict[int | None, dict[str, Array]], blocks: str) -> Iterator[Block]:
    tests: list[Row] = []
    ranks: list[Row] = []
    figures: list[Figure] = []
    for k, by_label in scores.items():
        matrix = np.column_stack(list(by_label.values()))
        if (ranking := friedman_nemenyi(matrix)) is None:
            yield Note(f"No Friedman test at k={k}: the strategies tie on all {blocks}.")
            continue
        tests.append(_friedman_row(k, matrix, ranking, blocks))
        ranks += _nemenyi_rows(k, list(by_label), ranking)
        figures.append(_rank_figure(k, list(by_label), ranking))
    caption = f"Ranks the strategies within each of the {blocks}, corrected for ties."
    if blocks == "settings":
        caption += " A setting is one generator on one dataset; with under ten of them, p is only a rough guide."
    yield Table("friedman", f"Friedman test over {blocks}", tests, caption)
    caption = (
        f"Rank 1 is best. Beats: Friedman's p is at most {ALPHA}, and the lead is the critical difference or more."
    )
    yield Table("nemenyi", f"Nemenyi test over {blocks}", ranks, caption)
    yield from figures


def _friedman_row(k: int | None, matrix: Array, ranking: Ranking, blocks: str) -> Row:
    return {
        K: k,
        Column(blocks.capitalize(), "count"): matrix.shape[0],
        Column("Strategies", "count"): matrix.shape[1],
        Column("Chi-square", "number"): ranking.chi_square,
        P: ranking.p,
        Column("Critical difference", "number"): ranking.critical_difference,
    }


def _nemenyi_rows(k: int | None, labels: Sequence[str], ranking: Ranking) -> Iterator[Row]:
    ranked = sorted(zip(map(float, ranking.mean_ranks), labels, strict=True))
    for rank, label in ranked:
        beaten = [other for its, other in ranked if ranking.p <= ALPHA and its - rank >= ranking.critical_difference]
        yield {STRATEGY: label, K: k, Column("Mean rank", "number"): rank, Column("Beats"): "; ".join(beaten) or "none"}


def _rank_figure(k: int | None, labels: Sequence[str], ranking: Ranking) -> Figure:
    half, ranked = ranking.critical_difference / 2, sorted(zip(ranking.mean_ranks, labels, strict=True))
    chart = charts.intervals({label: Estimate(rank, rank - half, rank + half) for rank, label in ranked}, "Mean rank")
    return Figure(f"Mean ranks at k={k}", chart, "Each bar is one critical difference long. Lower is better.")
