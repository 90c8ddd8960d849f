"""The sampler against forward simulation, which shares no formula with it."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from coenos.phylogeny import Prior, TipDating, TreePrior
from coenos.validation.mcmc import standard_error
from tests.phylogeny.simulate import as_tree, evolve, fossil_history, tip_ages

pytestmark = pytest.mark.filterwarnings("ignore::coenos.ConvergenceWarning")


def no_data(n_taxa):
    return pd.DataFrame({"x": np.arange(n_taxa)}, index=[f"t{i}" for i in range(n_taxa)])


def assert_same_mean(sampled, simulated):
    """Within four standard errors of the difference."""
    error = np.hypot(standard_error(np.reshape(sampled, (2, -1))), stats.sem(simulated))
    assert abs(np.mean(sampled) - np.mean(simulated)) < 4 * error


def test_no_data_give_yule_trees():
    prior = TreePrior(Prior.fixed(0.7), Prior.fixed(0), root_min=2, root_max=2)
    trees = TipDating(prior, power=0, generations=80_000).fit(no_data(4)).posterior_.trees
    # All 18 orders of joining are alike. A given pair is a clade in 4, and a given triple in 3.
    shares = np.sort(trees.frequencies()[0])
    np.testing.assert_allclose(shares, [3 / 18] * 4 + [4 / 18] * 6 + [1], atol=0.035)
    splits = np.sort(trees.ages[:, 4:], axis=1)[:, :2].ravel()
    assert stats.kstest(splits, stats.truncexpon(2 * 0.7, scale=1 / 0.7).cdf).pvalue > 0.001


@pytest.mark.parametrize("condition", ["sampled", "living"])
def test_no_data_give_the_simulated_prior(condition):
    """Two living taxa and two fossils of any age, with the root and every rate free."""
    rng, simulated = np.random.default_rng(1), []
    while len(simulated) < 2500:
        root, growth, death, fossil = rng.uniform([1, 0, 0, 0], [3, 1, 1, 1])
        while not (history := fossil_history(root, growth + death, death, fossil, 0.6, rng)) or (
            condition == "living" and not all(0 in tip_ages(side) for side in history[1:])
        ):
            pass
        ages = tip_ages(history)
        if len(ages) == 4 and ages.count(0) == 2:
            lengths = as_tree(history)[0].lengths[1:]
            simulated.append((root, growth, death, fossil, lengths.sum(), np.sum(lengths == 0)))
    flat = Prior(0, 1)
    prior = TreePrior(flat, flat, flat, 0.6, 1, 3, condition)
    model = TipDating(prior, power=0, n_chains=1, generations=80_000)
    trace = model.fit(no_data(4), ages={"t0": (0, 3), "t1": (0, 3)}).posterior_.trace
    names = "root_age diversification extinction fossil_rate tree_length sampled_ancestors"
    for name, expected in zip(names.split(), np.transpose(simulated), strict=True):
        assert_same_mean(trace[name], expected)
    assert_same_mean(trace["noise"] / trace["root_age"], [0.05, 0.05])


def calibration_ranks(seed):
    """Draw a world from the priors, and rank its true values among the posterior's."""
    rng = np.random.default_rng(seed)
    while True:
        root = rng.uniform(4, 8)
        growth, death, fossil = rng.exponential([0.7, 0.7, 0.7]) / root
        if growth * root > 5:  # far too many tips to be kept
            continue
        while not (history := fossil_history(root, growth + death, death, fossil, 0.7, rng)):
            pass
        ages = tip_ages(history)
        if 4 <= len(ages) <= 9 and any(ages):
            break
    tree, ages = as_tree(history)
    rate, noise = 2 / rng.gamma(3), root * rng.exponential(0.05)
    characters = evolve(tree, 6, rng, rate, noise)
    characters.iloc[:, 2:] = characters.iloc[:, 2:].mask(rng.random((len(ages), 4)) < 0.15)
    # Each fossil is known only to the whole unit of time that it lies in.
    ranges = {name: (np.floor(age), np.ceil(age)) for name, age in ages.items()}
    each = Prior(scale=0.7, root_power=1)
    prior = TreePrior(each, each, each, 0.7, 4, 8)
    model = TipDating(prior, rate=(3, 2), n_runs=1, n_chains=2, generations=4000, seed=seed)
    posterior = model.fit(characters, ages=ranges).posterior_
    truth = {
        "root_age": root,
        "tree_length": tree.lengths[1:].sum(),
        "rate": rate,
        "noise": noise,
        "diversification": growth,
        "extinction": death,
        "fossil_rate": fossil,
        "sampled_ancestors": np.sum(tree.lengths[1:] == 0),
    }
    pairs = {name: (posterior.trace[name], value) for name, value in truth.items()}
    first = posterior.characters.taxa.index(next(name for name in ages if ages[name]))
    pairs["fossil_age"] = posterior.trees.ages[:, first], [*ages.values()][first]
    return {
        name: np.mean(draws < value) + rng.random() * np.mean(draws == value)
        for name, (draws, value) in pairs.items()
    }


@pytest.mark.parametrize("n_worlds", [100, pytest.param(2000, marks=pytest.mark.slow)])
def test_simulation_based_calibration(n_worlds):
    ranks = pd.DataFrame([calibration_ranks(seed) for seed in range(n_worlds)])
    p_values = ranks.apply(lambda column: stats.kstest(column, "uniform").pvalue)
    print(p_values)
    assert p_values.min() > 0.001  # nine tests, so about one run in a hundred would fail by chance
