"""What a strategy would have answered with fewer chains: its own `plan`, asked again about subsets of a stored pool."""

import math
from collections.abc import Iterator, Sequence
from itertools import permutations

import numpy as np

from ... import runtime
from ...measures import AnswerConfidence, Measure, StepScores, Verdict
from ...records.candidate import Candidate
from ...records.pool import Pool
from ...records.problem import Problem
from ...strategies import Adaptive, Fork, Plan, Strategy
from ..folder import Row
from .arm import Arm
from .results import ANSWER, REASONING
from .runs import Run
from .statistics import Array

CHAINS_DEALT = 40_000  # to one strategy over all problems, roughly; but every problem is dealt in full at least once
_MOST_ORDERS = 120  # of one problem's chains
_CHECKED, _MOST_DIFFERING = 200, 0.05  # problems on which the strategy must answer as its run did, but for this share


class UnrecordedError(Exception):
    """The strategy goes by something that a run's rows do not hold."""


def subsample(strategy: Strategy, source: Arm) -> tuple[Array, Array]:
    """The chance of a right answer, as graded problems x k, and the mean tokens generated at each k."""
    seeds, _, size = source.chains.shape
    effort = min(CHAINS_DEALT / (seeds * source.graded.sum() * size), _MOST_ORDERS)
    outcomes = np.zeros((seeds, source.graded.sum(), size, 2))

    async def deal_all() -> None:
        for seed, run in enumerate(source.runs):
            for at, row in enumerate(row for row in run.rows() if row["gold"] is not None):
                if row["error"] is None:
                    times, rng = np.zeros((size, 1)), np.random.default_rng([seed, at])  # alike for every strategy
                    for order in _orders(size, effort, rng):
                        outcomes[seed, at, : len(order)] += await deal(strategy, row, order)
                        times[: len(order)] += 1
                    outcomes[seed, at] /= times

    runtime.run(deal_all())
    answered = (~source.problems["failed"][:, source.graded]).sum()
    return outcomes[..., 0].mean(axis=0), outcomes[..., 1].sum(axis=(0, 1)) / max(answered, 1)


def check_against_run(strategy: Strategy, run: Run) -> None:
    """Given the run's own chains in their own order, the strategy must be right where the run was."""

    async def differences() -> list[bool]:
        rows = (row for row in run.rows(slice(_CHECKED)) if row["error"] is None and row["candidates"])
        return [(await deal(strategy, row, range(run.k or 1)))[-1][0] != bool(row["correct"]) for row in rows]

    differs = runtime.run(differences())
    if sum(differs) > _MOST_DIFFERING * len(differs):
        raise UnrecordedError


async def deal(strategy: Strategy, row: Row, order: Sequence[int]) -> list[tuple[bool, int]]:
    """Whether the pick is right, and the tokens used, at each k, had the row's chains been drawn in this order."""
    chains = [row["candidates"][at] for at in order]
    classes = _classes(row)

    async def matches(first: str, second: str) -> bool:
        return classes[first] == classes[second]

    problem, votes, outcomes = Problem.of(row["question"]), strategy.needs.votes, []
    is_free = any(chain["answer"] is None and chain.get("step_scores") for chain in chains)
    for k in range(1, len(chains) + 1):
        if k == 1 or isinstance(strategy, Adaptive):  # its rounds depend on k
            pool, wanted, tokens = Pool(problem, k, prune=False, allows_free_text=is_free), 0, 0
        pool.k = k  # a strategy keeps no state, so the pool of one k can grow into that of the next
        while True:
            for index in range(len(pool.candidates), min(wanted, k)):
                pool.add(Fork(None, index), _candidate(index, chains[index]))
                tokens += chains[index]["tokens"]
            if votes:
                await pool.count_votes(matches)
            if not isinstance(step := strategy.plan(pool), Plan):
                break
            wanted, unmeasured = step.chains, [measure for measure in step.measures if measure not in pool.measured]
            if step.forks or not (unmeasured or min(wanted, k) > len(pool.candidates)):
                raise UnrecordedError
            pool.measured |= {measure: _recorded(measure) for measure in unmeasured}
        outcomes.append((step.winner is not None and bool(chains[step.winner.index]["correct"]), tokens))
    return outcomes


def _orders(size: int, effort: float, rng: np.random.Generator) -> Iterator[Sequence[int]]:
    """Every order of the chains, if `effort` is as many. Else random ones, begun from each of their places in turn.

    Small k varies most, so where effort is short, every second start is dealt twice as far, every fourth four times.
    """
    if math.factorial(size) <= effort:
        yield from permutations(range(size))
        return
    for _ in range(max(1, round(effort / size))):
        circle = rng.permutation(size).tolist() * 2
        for start in range(size):
            if length := min(size, int(effort * (start & -start))) if start else size:
                yield circle[start : start + length]


def _classes(row: Row) -> dict[str | None, object]:
    """What each answer counts as in a vote. Where a row does not say, right ones are one and others go by text."""
    chains = row["candidates"]
    voted = {chains[index]["answer"]: tuple(members) for members in row.get("classes", ()) for index in members}
    return {chain["answer"]: chain["correct"] or chain["answer"] for chain in chains} | voted


def _candidate(index: int, chain: Row) -> Candidate:
    scores = chain["scores"]
    candidate = Candidate(index, chain["answer"], chain["tokens"], chain["finish_reason"], dict(scores))
    candidate.step_scores, candidate._parts = chain.get("step_scores", []), [chain["text"]]
    if REASONING in scores:
        candidate.logprob = scores[REASONING]
        candidate.token_logprobs = [candidate.logprob / (candidate.tokens or 1)] * candidate.tokens
    return candidate


def _recorded(measure: Measure) -> object:
    value: object = None
    if isinstance(measure, StepScores):
        value = measure.candidate.step_scores or None
    elif isinstance(measure, AnswerConfidence | Verdict):
        value = measure.candidate.scores.get("p_true" if isinstance(measure, Verdict) else ANSWER)
    if value is None:
        raise UnrecordedError
    return value
