"""What a reader must know before trusting a comparison's numbers."""

from collections.abc import Callable, Iterator

from .arm import Arm
from .comparison import Comparison, grouped
from .document import Note, counted

_OFTEN = 0.1


def summary(comparison: Comparison) -> str:
    """The problems, and the sampling settings that every arm which has them agrees on."""
    settings = [item for arm in comparison.arms for item in arm.method["sampling"].items()]
    shared = [
        f"{same[0][0]}={same[0][1]}"
        for same in grouped(settings, lambda item: item[0])
        if all(item == same[0] for item in same) and isinstance(same[0][1], int | float)
    ]
    sampling = f" Sampling: {', '.join(shared)}." if shared else ""
    if comparison.runs[0].is_replay:
        sampling = " The chains are replayed from a file, so a greedy run takes the first."
    return f"{counted(len(comparison.ids), 'problem')}, {counted(len(comparison.runs), 'run')}.{sampling}"


def caveats(comparison: Comparison) -> Iterator[Note]:
    yield from map(Note, _about_problems(comparison))
    yield from map(Note, _about_arms(comparison))


def _about_problems(comparison: Comparison) -> Iterator[str]:
    problems, graded = len(comparison.ids), comparison.num_graded
    if not comparison.is_finished:
        yield (
            f"Provisional: no run has finished. These figures are on the {problems:,} of "
            f"{comparison.runs[0].planned:,} problems that all the compared runs have done; quick problems end first."
        )
    if comparison.left_out:
        yield (
            "Not compared: "
            + "; ".join(f"{run.name} ({run.status.partition(': ')[2]})" for run in comparison.left_out)
            + "."
        )
    if not graded:
        yield "These problems have no gold answers, so there is no accuracy, only cost and the chains."
    elif graded < problems:
        yield f"Accuracy and the tests are on the {graded:,} of {problems:,} problems that have a gold answer."


def _about_arms(comparison: Comparison) -> Iterator[str]:
    def named(applies: Callable[[Arm], object]) -> str:
        return "; ".join(arm.title for arm in comparison.arms if applies(arm))

    if arms := named(lambda arm: arm.repeat == "shuffle" and len(arm.runs) > 1):
        yield (
            "A replay's runs are shuffles of one recorded pool, not independent samples. Their mean evens out which "
            f"chains come first, and says nothing of how another pool would do: {arms}."
        )
    failures = [
        f"{failed:,} of {arm.problems.size:,} in {arm.title}"
        for arm in comparison.arms
        if (failed := arm.problems["failed"].sum())
    ]
    if failures:
        yield f"Failed problems count as wrong; running the same command again retries them: {'; '.join(failures)}."
    if arms := named(lambda arm: arm.problems["truncated_chains"].sum() > _OFTEN * arm.problems["chains"].sum()):
        yield f"Over {_OFTEN:.0%} of the chains hit sampling.max_tokens and could not be picked: {arms}."
    if arms := named(lambda arm: arm.problems["forced_chains"].sum() > _OFTEN * arm.problems["chains"].sum()):
        yield f"Over {_OFTEN:.0%} of the chains ran out of tokens while thinking, and had their answer forced: {arms}."
    if arms := named(lambda arm: arm.problems["failed_chains"][~arm.problems["failed"]].any()):
        yield f"Some chains failed, which left fewer than k to pick from: {arms}."
    if arms := named(lambda arm: arm.runs[0].needs["proxy"]):
        yield f"Reasoning confidence is a proxy, the evaluator's log-probs and not the generator's: {arms}."
    if arms := named(lambda arm: arm.problems["censored"].any()):
        yield f"The provider withheld some log-probs, and a bound stands in for each: {arms}."
    if arms := named(lambda arm: arm.problems["estimated"].any()):
        yield f"Token counts and cost are partly estimates: {arms}."
    partial = [arm for arm in comparison.arms if arm.k and arm.why_no_pools and comparison.num_graded]
    for alike in grouped(partial, lambda arm: arm.why_no_pools):
        yield f"No bounds or analyses over all chains for {named(alike.__contains__)}: {alike[0].why_no_pools}."
