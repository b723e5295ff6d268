"""Intervals and tests, as pure functions. The unit is the problem: its seeds and its chains are not independent."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special, stats

ALPHA = 0.05
_RESAMPLES = 40_000

Array = NDArray[Any]


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Ranking:
    mean_ranks: Array  # 1 is best
    chi_square: float
    p: float
    critical_difference: float


@dataclass(frozen=True)
class TTest:
    t: float
    p: float


def bootstrap(scores: ArrayLike, floor: float = 0.0) -> Estimate:
    """The mean of scores between `floor` and 1, with an interval from the Bayesian bootstrap.

    Half a problem is added at each end of the scale, or 0 right of 30 would have an interval of no width.
    For scores of 0 and 1 this is the Jeffreys interval.
    """
    observed = np.asarray(scores, float)
    values, counts = np.unique(observed.round(9), return_counts=True)
    weights = np.random.default_rng(0).dirichlet([*counts, 0.5, 0.5], _RESAMPLES)
    low, high = np.quantile(weights @ [*values, floor, 1.0], [ALPHA / 2, 1 - ALPHA / 2])
    mean = float(observed.mean())
    return Estimate(mean, min(float(low), mean), max(float(high), mean))


def beta_interval(scores: ArrayLike) -> Estimate:
    """As `bootstrap`, for scores from 0 to 1, by the beta distribution with its mean and variance.

    For scores of 0 and 1 the two are the same. This one is quick however many different scores there are.
    """
    observed = np.asarray(scores, float)
    weight, mean = len(observed) + 1, float(observed.mean())
    centre = (observed.sum() + 0.5) / weight
    variance = ((np.square(observed).sum() + 0.5) / weight - centre**2) / (weight + 1)
    size = centre * (1 - centre) / variance - 1
    low, high = special.betaincinv(centre * size, (1 - centre) * size, [ALPHA / 2, 1 - ALPHA / 2])
    return Estimate(mean, min(float(low), mean), max(float(high), mean))


def pass_at_k(num_right: ArrayLike, size: int) -> Array:
    """The chance that k of a pool's `size` chains include a right one, for k from 1 to `size` along a new last axis.

    This is the unbiased estimator of Chen et al. (2021), 1 - C(size - right, k) / C(size, k).
    """
    left = size - np.arange(size)
    next_is_wrong = (left - np.asarray(num_right)[..., None]).clip(0) / left
    return np.asarray(1 - next_is_wrong.cumprod(axis=-1))


def t_interval(values: Sequence[float]) -> Estimate:
    """For a few independent repeats, such as training seeds. Needs two."""
    mean = float(np.mean(values))
    margin = float(stats.t.ppf(1 - ALPHA / 2, len(values) - 1) * np.std(values, ddof=1)) / math.sqrt(len(values))
    return Estimate(mean, mean - margin, mean + margin)


def sign_flip_test(differences: ArrayLike) -> float:
    """The exact two-sided permutation test of paired whole numbers. For -1, 0 and 1 it is McNemar's exact test."""
    signed = np.asarray(differences, int)
    if not signed.any():
        return 1.0
    signed = signed[signed != 0] // np.gcd.reduce(signed)
    chances = np.ones(1)  # of each sum of the positive differences, were every sign a coin toss
    for size, count in zip(*np.unique(abs(signed), return_counts=True), strict=True):
        of_size = np.zeros(size * count + 1)
        of_size[::size] = stats.binom.pmf(np.arange(count + 1), count, 0.5)
        chances = np.convolve(chances, of_size)
    smaller = min(signed[signed > 0].sum(), -signed[signed < 0].sum())
    return min(1.0, 2 * float(chances[: smaller + 1].sum()))


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted so that the chance of any false finding in the family is at most the level they are read at."""
    order = np.argsort(p_values, kind="stable")
    stepped = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1))
    return [min(1.0, float(p)) for p in stepped[np.argsort(order)]]


def friedman_nemenyi(scores: ArrayLike) -> Ranking | None:
    """Ranks the columns within each row, highest first; None if every row is one tie.

    Both tests use the variance that the ranks really have. That corrects for ties, and without ties is the textbook's.
    """
    ranks = stats.rankdata(-np.asarray(scores, float).round(9), axis=1)
    blocks, methods = ranks.shape
    centred = ranks - (methods + 1) / 2
    if not (variance := float((centred**2).sum()) / (blocks * (methods - 1))):
        return None
    chi_square = blocks * float((centred.mean(axis=0) ** 2).sum()) / variance
    critical_difference = _studentized_range(methods) * math.sqrt(variance / blocks)
    return Ranking(ranks.mean(axis=0), chi_square, float(stats.chi2.sf(chi_square, methods - 1)), critical_difference)


def welch_test(first: Array, second: Array) -> TTest | None:
    """None where there is too little data, or no spread, for a test."""
    if min(len(first), len(second)) < 2 or not (np.ptp(first) or np.ptp(second)):
        return None
    moments = [moment for sample in (first, second) for moment in (sample.mean(), sample.std(ddof=1), len(sample))]
    return TTest(*map(float, stats.ttest_ind_from_stats(*moments, equal_var=False)))


def paired_t_test(differences: Array) -> TTest | None:
    if len(differences) < 2 or np.allclose(differences, differences[0], rtol=1e-9, atol=1e-12):
        return None
    return TTest(*map(float, stats.ttest_1samp(differences, 0.0)))


@cache
def _studentized_range(methods: int) -> float:
    return float(stats.studentized_range.ppf(1 - ALPHA, methods, np.inf))
