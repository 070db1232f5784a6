"""Intervals against statsmodels, SciPy and their own definitions, and their coverage in seeded simulations."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy import optimize, stats
from statsmodels.stats.proportion import proportion_confint
from statsmodels.stats.weightstats import DescrStatsW

from evalops.analysis.intervals import ANY, UNIT, Range, mean_lower, rate_lower, rate_upper, tango_upper

DIFFERENCE = Range(-1.0, 1.0)
seeded = settings(derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow])


def tango(lost, gained, pairs):
    return -tango_upper(gained, lost, pairs), tango_upper(lost, gained, pairs)


def student(values, span):
    return mean_lower(values, values, span).low, -mean_lower(-values, -values, -span).low


@pytest.mark.parametrize(("passed", "cases"), [(0, 1), (1, 1), (0, 20), (1, 29), (15, 148), (81, 263), (742, 1319)])
def test_single_trials_give_wilsons_interval(passed, cases):
    rates = (np.arange(cases) < passed).astype(float)
    expected = proportion_confint(passed, cases, method="wilson")
    assert (rate_lower(rates), rate_upper(rates)) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("cases", [5, 30, 500])
def test_means_give_students_interval(cases):
    values = np.random.default_rng(cases).uniform(0.3, 0.9, cases)
    assert student(values, UNIT) == pytest.approx(DescrStatsW(values).tconfint_mean())


@pytest.mark.parametrize(("lost", "gained", "pairs"), [(7, 1, 21), (12, 2, 50), (0, 3, 30), (360, 76, 1319), (1, 1, 9)])
def test_tango_is_where_the_score_test_starts_to_reject(lost, gained, pairs):
    """The oracle finds the restricted estimate by maximising the likelihood, where the code has a closed form."""

    def score(drop):
        def cost(gain):
            cells = (gain + drop, gain, max(1e-300, 1 - 2 * gain - drop))
            return -sum(n * math.log(p) for n, p in zip((lost, gained, pairs - lost - gained), cells, strict=True) if n)

        bounds = (max(0, -drop), (1 - drop) / 2)
        gain = optimize.minimize_scalar(cost, bounds=bounds, method="bounded", options={"xatol": 1e-12}).x
        return (lost - gained - pairs * drop) / math.sqrt(pairs * (2 * gain + drop * (1 - drop)))

    z = stats.norm.ppf(0.975)
    assert [score(end) for end in tango(lost, gained, pairs)] == pytest.approx([z, -z], abs=1e-5)


def test_tangos_upper_end_rises_with_every_loss():
    for pairs in (1, 2, 5, 24):
        upper = {(b, c): tango_upper(b, c, pairs) for b in range(pairs + 1) for c in range(pairs + 1 - b)}
        for (lost, gained), end in upper.items():
            assert upper.get((lost + 1, gained), 1) >= end - 1e-12
            assert upper.get((lost, gained - 1), 1) >= end - 1e-12


def test_equal_values_prove_no_more_than_a_run_of_successes():
    wilson, _ = proportion_confint(10, 10, method="wilson")
    assert student(np.ones(10), UNIT) == pytest.approx((wilson, 1))
    assert student(np.array([1.0] * 9 + [0.999]), UNIT)[0] < wilson + 0.03
    assert student(np.zeros(10), DIFFERENCE) == pytest.approx(tango(0, 0, 10))
    low, high = student(np.zeros(10), ANY)
    assert low < 0 < high
    assert student(np.array([0.5]), UNIT) == UNIT


@seeded
@given(st.lists(st.tuples(st.integers(0, 12), st.integers(1, 12)), min_size=1, max_size=12), st.integers(1, 30))
def test_a_further_failure_never_lifts_a_rates_lower_end(cases, copies):
    passes, trials = np.array([(min(case), case[1]) for case in cases] + [(min(cases[0]), cases[0][1])] * copies).T
    for case in np.flatnonzero(passes):
        fewer = passes - (np.arange(len(passes)) == case)
        assert rate_lower(fewer / trials) <= rate_lower(passes / trials) + 1e-12


@seeded
@given(st.lists(st.sampled_from([0, 0.1, 0.5, 0.9, 0.95, 1]), min_size=1, max_size=15), st.integers(1, 3))
def test_the_range_of_a_means_lower_end_holds_whatever_the_unknowns_were(known, unknown):
    least, most = mean_lower(np.array(known + [0.0] * unknown), np.array(known + [1.0] * unknown), UNIT)
    for filling in itertools.combinations_with_replacement({0.0, 1.0, 0.4, known[0]}, unknown):
        assert least - 1e-9 <= student(np.array([*known, *filling]), UNIT)[0] <= most + 1e-9


def coverage(interval_of, truth, rounds=2000):
    random = np.random.default_rng(5)
    covered = np.mean([low <= truth <= high for low, high in (interval_of(random) for _ in range(rounds))])
    print(f"covered {covered:.1%}")
    return covered


def chances(random, mean, correlation, cases):
    """Each case's own chance of passing, such that two trials of a case have this correlation."""
    weight = 1 / correlation - 1
    return random.beta(mean * weight, (1 - mean) * weight, cases)


@pytest.mark.parametrize(
    ("cases", "trials", "rate", "correlation"),
    [(100, 1, 0.9, 0.5), (50, 4, 0.42, 0.4), (200, 5, 0.8, 0.1), (100, 10, 0.7, 0.8), (300, 3, 0.95, 0.3)],
)
def test_rates_are_covered_about_95_times_in_100(cases, trials, rate, correlation):
    def interval(random):
        rates = random.binomial(trials, chances(random, rate, correlation, cases)) / trials
        return rate_lower(rates), rate_upper(rates)

    assert 0.935 <= coverage(interval, rate) <= 0.975


@pytest.mark.parametrize(("pairs", "lost", "gained"), [(50, 0.15, 0.05), (300, 0.04, 0.04), (1319, 0.27, 0.06)])
def test_paired_binary_drops_are_covered(pairs, lost, gained):
    def interval(random):
        return tango(*random.multinomial(pairs, [lost, gained, 1 - lost - gained])[:2].tolist(), pairs)

    assert 0.935 <= coverage(interval, lost - gained) <= 0.975


@pytest.mark.parametrize(("cases", "trials"), [(50, 4), (200, 3)])
def test_paired_drops_with_repeats_are_covered(cases, trials):
    def interval(random):
        before = chances(random, 0.7, 0.4, cases)
        return student((random.binomial(trials, before) - random.binomial(trials, 0.9 * before)) / trials, DIFFERENCE)

    assert 0.935 <= coverage(interval, 0.07) <= 0.975
