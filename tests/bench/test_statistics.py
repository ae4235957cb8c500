import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import mannwhitneyu

from lcs_agents.bench.statistics import interquartile_mean, mean_height, probability_of_beating
from lcs_agents.bench.unbounded import contest_matrix, fitness_curves, unbounded_fitness

quick = settings(derandomize=True, deadline=None, max_examples=25)
SCORES = st.lists(st.sampled_from([0, 0.1, 0.7, 0.98, 1]), min_size=2, max_size=12)


@quick
@given(SCORES)
def test_the_interquartile_mean_and_its_interval_stay_inside_the_scores(scores):
    value, low, high = interquartile_mean(scores)
    cut = len(scores) // 4
    assert value == pytest.approx(np.mean(sorted(scores)[cut : len(scores) - cut]))
    assert min(scores) <= low <= high <= max(scores)


def test_intervals_cover_the_true_value_about_as_often_as_they_claim():
    _, low, high = interquartile_mean(np.random.default_rng(1).normal(size=(150, 20)))
    assert 0.88 < np.mean((low < 0) & (high > 0)) < 0.99


def test_seeds_are_resampled_within_tasks():
    assert interquartile_mean([0, 0, 0, 0], [1, 1, 1, 1]) == (0.5, 0.5, 0.5)


def test_one_seed_has_no_interval():
    value, low, high = interquartile_mean([0.4])
    assert value == 0.4
    assert np.isnan([low, high]).all()


@quick
@given(SCORES, SCORES)
def test_the_probability_of_beating_is_mann_and_whitneys(ours, theirs):
    value, low, high = probability_of_beating([ours, [1, 1]], [theirs, [0, 0]])
    share = mannwhitneyu(ours, theirs, method="asymptotic").statistic / len(ours) / len(theirs)
    assert value == pytest.approx((share + 1) / 2)
    assert 0.5 <= low <= high <= 1


def test_the_area_weighs_checkpoints_by_their_steps():
    assert mean_height([0, 10, 100], [-3, 1, 1]) == 0.95


@quick
@given(st.integers(1, 8), st.integers(0, 99))
def test_unbounded_fitness_follows_its_formula(size, seed):
    p = np.random.default_rng(seed).random((size, size))
    expected = [sum(2 * p[i][n] - 1 for i in range(n)) for n in range(size)]
    p[np.tril_indices(size)] = np.nan
    assert unbounded_fitness(p.tolist()) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("p", "cause"),
    [([[0.5, 1]], "shape"), ([[0, 1], [0]], "square"), ([[0, 60], [0, 0]], r"p\[0\]\[1\] is 60")],
)
def test_a_bad_matrix_is_named(p, cause):
    with pytest.raises(ValueError, match=cause):
        unbounded_fitness(p)


def test_both_sides_of_a_contest_share_the_start():
    by_start = np.tile([0.0, 5.0, 10.0], (10, 1))
    p = contest_matrix(np.array([by_start, by_start, by_start + 0.1]), np.random.default_rng(0))
    assert (p[0, 1], p[0, 2], p[2, 0]) == (0.5, 1, 0)


def curves(pace):
    """Twelve groups of ten noisy learners, whose mean return gains `pace` a generation."""
    rng = np.random.default_rng(0)
    returns = rng.normal(size=(16, 120, 100)) + pace * np.arange(16)[:, None, None]
    return fitness_curves(returns, rng.normal(size=(10, 100)))


def test_directional_consistency():
    rising, flat, falling = (curves(pace)[0] for pace in (0.3, 0, -0.3))
    assert (np.diff(rising) > 0).all()
    assert (np.diff(falling) < 0).all()
    assert np.abs(flat).max() < 0.5


def test_slope_consistency_while_the_bounded_score_flattens():
    (slow, slow_bounded), (fast, fast_bounded) = curves(0.15), curves(0.3)
    for late in (slice(0, 8), slice(8, 16)):
        assert np.ptp(fast[late]) > 1.15 * np.ptp(slow[late])
    assert np.ptp(fast_bounded[10:]) < min(0.03, np.ptp(slow_bounded[10:]))
    assert np.corrcoef(slow, slow_bounded)[0, 1] > 0.85


def test_the_interval_of_beating_has_the_width_of_the_u_statistic():
    ours, theirs = np.random.default_rng(0).normal(size=(2, 1000))
    _, low, high = probability_of_beating([ours], [theirs])
    assert high - low == pytest.approx(2 * 1.96 * np.sqrt(2001 / 12 / 1000**2), rel=0.1)
