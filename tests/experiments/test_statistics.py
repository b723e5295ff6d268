from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from orchestrator.experiments.report.statistics import (
    beta_interval,
    bootstrap,
    friedman_nemenyi,
    holm,
    paired_t_test,
    pass_at_k,
    sign_flip_test,
    t_interval,
    welch_test,
)


@pytest.mark.parametrize("right, problems", [(1, 30), (15, 30), (58, 100), (497, 500)])
def test_one_seed_gives_the_jeffreys_interval(right, problems):
    found = bootstrap([1] * right + [0] * (problems - right))
    expected = stats.beta(right + 0.5, problems - right + 0.5).interval(0.95)
    assert (found.value, found.low, found.high) == pytest.approx((right / problems, *expected), abs=0.003)


def test_several_seeds_agree_with_scipys_bootstrap_of_problems():
    rng = np.random.default_rng(1)
    scores = rng.binomial(5, rng.beta(0.5, 0.5, 400)) / 5
    expected = stats.bootstrap((scores,), np.mean, method="percentile", rng=rng).confidence_interval
    found = bootstrap(scores)
    assert (found.low, found.high) == pytest.approx(tuple(expected), abs=0.003)


def test_none_or_all_right_is_not_certainty():
    none, every = bootstrap([0] * 30), bootstrap([1] * 30)
    assert (none.low, every.high) == (0, 1)
    assert (none.high, 1 - every.low) == pytest.approx([stats.beta(0.5, 30.5).ppf(0.975)] * 2, abs=0.003)


def test_the_interval_covers_the_truth_on_a_small_hard_dataset():
    """30 problems at 5%: the percentile bootstrap misses whenever none is right, which is one time in five."""
    intervals = [bootstrap([1] * right + [0] * (30 - right)) for right in range(12)]
    assert sum(stats.binom.pmf(right, 30, 0.05) for right, e in enumerate(intervals) if e.low <= 0.05 <= e.high) > 0.95


@given(st.integers(0, 300), st.integers(1, 300), st.integers(0, 50))
def test_sign_flips_of_one_seed_are_mcnemars_exact_test(wins, losses, ties):
    expected = stats.binomtest(wins, wins + losses).pvalue
    assert sign_flip_test([1] * wins + [-1] * losses + [0] * ties) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(8))
def test_sign_flips_of_several_seeds_equal_scipys_exhaustive_test(seed):
    differences = np.random.default_rng(seed).integers(-3, 6, 10) * (seed + 1)
    expected = stats.permutation_test((differences,), np.sum, permutation_type="samples", n_resamples=np.inf)
    assert sign_flip_test(differences) == pytest.approx(expected.pvalue)


def test_no_difference_is_no_evidence():
    assert sign_flip_test([0, 0]) == 1


def test_holm_steps_down_and_keeps_the_order():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert holm([0.9, 0.6]) == [1, 1]
    assert holm([]) == []


@pytest.mark.parametrize("levels", [2, 4, 1000])
def test_friedman_equals_scipys_with_and_without_ties(levels):
    scores = np.random.default_rng(levels).integers(0, levels, (25, 4))
    found = friedman_nemenyi(scores)
    assert (found.chi_square, found.p) == pytest.approx(tuple(stats.friedmanchisquare(*scores.T)))


@pytest.mark.parametrize("methods, q", [(2, 1.960), (3, 2.343), (4, 2.569), (5, 2.728), (10, 3.164)])
def test_without_ties_the_critical_difference_is_the_tabulated_one(methods, q):
    found = friedman_nemenyi(np.tile(np.arange(methods), (14, 1)))
    assert found.critical_difference == pytest.approx(q * np.sqrt(methods * (methods + 1) / (6 * 14)), rel=1e-3)
    assert list(found.mean_ranks) == list(range(methods, 0, -1))


def test_nemenyi_holds_its_level_when_most_problems_are_ties():
    rng = np.random.default_rng(0)
    rankings = [friedman_nemenyi(rng.random((200, 4)) < rng.beta(0.3, 0.3, (200, 1))) for _ in range(1000)]
    assert 0.03 < np.mean([np.ptp(r.mean_ranks) > r.critical_difference for r in rankings]) < 0.07


def test_nothing_but_ties_has_no_ranking():
    assert friedman_nemenyi([[1, 1, 1], [0, 0, 0], [0.3, 0.1 + 0.2, 0.3]]) is None


def test_t_tests_equal_scipys():
    rng = np.random.default_rng(0)
    first, second = rng.normal(0, 1, 40), rng.normal(0.5, 3, 40)
    welch, paired = welch_test(first, second[:25]), paired_t_test(first - second)
    assert (welch.t, welch.p) == pytest.approx(tuple(stats.ttest_ind(first, second[:25], equal_var=False)))
    assert (paired.t, paired.p) == pytest.approx(tuple(stats.ttest_rel(first, second)))
    interval = t_interval(list(first[:5]))
    assert (interval.low, interval.high) == pytest.approx(tuple(stats.ttest_1samp(first[:5], 0).confidence_interval()))


def test_t_tests_decline_data_without_spread():
    assert welch_test(np.ones(3), np.zeros(3)) is None
    assert welch_test(np.ones(1), np.arange(3.0)) is None
    assert paired_t_test(np.array([0.3, 0.1 + 0.2])) is None


@pytest.mark.parametrize("right", range(7))
def test_pass_at_k_is_the_share_of_all_subsets_with_a_right_chain(right):
    pool = [True] * right + [False] * (6 - right)
    assert pass_at_k(right, 6) == pytest.approx([np.mean(list(map(any, combinations(pool, k)))) for k in range(1, 7)])


def test_the_beta_interval_is_jeffreys_and_near_the_bootstrap():
    interval = beta_interval([1] * 3 + [0] * 17)
    assert (interval.low, interval.high) == pytest.approx(stats.beta.interval(0.95, 3.5, 17.5))
    shares = np.random.default_rng(0).beta(0.5, 0.8, 50)
    assert vars(beta_interval(shares)) == pytest.approx(vars(bootstrap(shares)), abs=0.005)
