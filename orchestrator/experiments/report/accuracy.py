"""How often each strategy is right, between which bounds, and at what cost."""

from collections.abc import Iterator, Sequence

from .arm import Arm
from .comparison import Comparison, grouped
from .document import Block, Column, Row, Table

DATASET, GENERATOR, STRATEGY, K = Column("Dataset"), Column("Generator"), Column("Strategy"), Column("k", "count")
ACCURACY, TOKENS, DOLLARS = Column("Accuracy %", "percent"), Column("Generated tokens", "count"), Column("US$", "money")
INTERVALS = "Brackets are 95% intervals from resampling problems."


def headline(comparison: Comparison) -> Iterator[Block]:
    is_repeated = any(len(arm.runs) > 1 for arm in comparison.arms)
    rows = [_accuracy_row(arm, is_repeated, arm in comparison.whole) for arm in comparison.arms]
    repeats = f" Each problem scores its mean over the {comparison.arms[0].repeat}s." * is_repeated
    bounds = " Mean sample is the share of all chains that are right; oracle, of problems with a right chain."
    caption = f"{INTERVALS}{repeats}{bounds * bool(comparison.whole)} Tokens are per problem."
    if comparison.num_graded:
        yield Table("accuracy", "Accuracy", rows, caption)


def costs(comparison: Comparison) -> Iterator[Block]:
    caption = (
        "Means per problem of what the strategy needed, whatever the sample store saved. "
        "With pruning: the tokens that prune=true would have generated for the same answers."
    )
    yield Table("cost", "Cost", [_cost_row(arm) for arm in comparison.arms], caption)


def overview(comparisons: Sequence[Comparison]) -> Iterator[Table]:
    """For each generator, the strategies that it ran on several datasets."""
    for datasets in grouped(comparisons, lambda comparison: comparison.generator):
        cells = [(Column(f"{c.dataset} %", "percent"), arm) for c in datasets for arm in c.arms]
        lines = [line for line in grouped(cells, lambda cell: cell[1].title) if len(line) > 1]
        rows: list[Row] = [
            {STRATEGY: line[0][1].label, K: line[0][1].k, **{column: arm.accuracy for column, arm in line}}
            for line in lines
        ]
        records = [{GENERATOR: datasets[0].generator, **row} for row in rows]
        yield Table("overview", f"Accuracy of {datasets[0].generator}", rows, INTERVALS, records=records)


def _accuracy_row(arm: Arm, is_repeated: bool, is_whole: bool) -> Row:
    correct = arm.chains["correct"][:, arm.graded] if is_whole else None
    return {
        STRATEGY: arm.label,
        K: arm.k,
        Column(f"{arm.repeat.capitalize()}s", "count"): len(arm.runs) if is_repeated else None,
        ACCURACY: arm.accuracy,
        Column("Mean sample %", "percent"): None if correct is None else float(correct.mean()),
        Column("Oracle %", "percent"): None if correct is None else float(correct.any(axis=2).mean()),
        TOKENS: arm.mean("generated_tokens") or None,
    }


def _cost_row(arm: Arm) -> Row:
    chains = int(arm.problems["chains"].sum()) or 1
    return {
        STRATEGY: arm.label,
        K: arm.k,
        Column("Chains", "tenths"): arm.mean("chains"),
        TOKENS: arm.mean("generated_tokens") or None,
        Column("With pruning", "count"): arm.mean("pruned_tokens") or None,
        Column("Prompt tokens", "count"): arm.mean("prompt_tokens") or None,
        Column("Evaluator calls", "tenths"): arm.mean("evaluator_calls"),
        DOLLARS: arm.mean("cost"),
        Column("Truncated chains %", "percent"): int(arm.problems["truncated_chains"].sum()) / chains,
        Column("Forced answers %", "percent"): int(arm.problems["forced_chains"].sum()) / chains or None,
        Column("Failed chains %", "percent"): int(arm.problems["failed_chains"].sum()) / chains or None,
        Column("Failed problems %", "percent"): float(arm.problems["failed"].mean()) or None,
    }
