"""What the lists earned, beside an independent count, and what experiments may conclude."""

import json

import numpy as np
import pytest
from storefronts import assert_results, simulate

from alsobought.feedback import experiments
from alsobought.feedback.results import Results
from alsobought.pipeline.forget import forget
from alsobought.pipeline.steps import run_all


@pytest.mark.parametrize("seed", range(3))
def test_every_figure_equals_an_independent_count(shop, seed):
    log, expected = simulate(shop, seed)
    shop.run(log, f"resources.shards={seed + 1}", force=True)
    results = Results.read(shop.home / "results.json")
    assert_results(results.model_dump(), expected)
    assert all(earned.revenue > 0 for earned in results.placements.values())
    if not seed:
        assert_results(json.loads(shop.cli("results", "--json").stdout), expected)
        assert "not proof of extra sales" in shop.cli("results").stdout
        forget(shop.settings(), [f"c{number}" for number in range(1, 40)])
        run_all(shop.settings(), force=True)
        assert {each.people for each in Results.read(shop.home / "results.json").placements.values()} == {1}


def leaders(rng, *, gain, days, people=200):
    """Yield each day's leader. One person in twenty buys, and what they spend is very skewed."""
    spent = {"a": np.zeros(0), "b": np.zeros(0)}
    for day in range(1, days + 1):
        for arm, rate in (("a", 0.05), ("b", 0.05 * (1 + gain))):
            spent[arm] = np.append(spent[arm], rng.lognormal(3, 1.5, rng.binomial(people, rate)))
        yield experiments.outcome(dict.fromkeys(spent, day * people), spent).leader


@pytest.mark.slow
def test_equal_arms_seldom_get_a_leader_however_often_one_looks():
    rng = np.random.default_rng(0)
    assert sum(any(leaders(rng, gain=0, days=30)) for _ in range(1000)) <= 50


def test_a_real_gain_is_found():
    assert list(leaders(np.random.default_rng(0), gain=0.5, days=10, people=5000))[-1] == "b"


def test_arms_of_uneven_size_raise_an_alarm_and_name_no_leader():
    found = experiments.outcome({"a": 1000, "b": 1200}, {"a": np.ones(10), "b": np.ones(500)})
    assert (found.is_uneven, found.leader) == (True, None)
