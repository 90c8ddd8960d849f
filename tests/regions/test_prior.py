import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_mutual_info_score

from coenos import Community
from coenos.regions import build_network, score, search


def thin_world(rng, n_sites=200, n_taxa=400, records=4):
    """Four regions, of whose hundred taxa a site shows about four. One record in 20 is a stray."""
    region, commonness = np.arange(n_sites) % 4, rng.lognormal(size=n_taxa)
    table = np.zeros((n_sites, n_taxa))
    for site, own in enumerate(region):
        chance = commonness * np.where(np.arange(n_taxa) % 4 == own, 0.95, 0.05 / 3)
        table[site, rng.choice(n_taxa, 1 + rng.poisson(records - 1), p=chance / chance.sum())] = 1
    return table, region


def shuffled(table, rng):
    site, taxon = table.nonzero()
    mixed = np.zeros_like(table)
    mixed[site, rng.permutation(taxon)] = table[site, taxon]
    return mixed


def best_of(data, two_level=False, **choices):
    return search(build_network(data, **choices), trials=3, two_level=two_level, n_jobs=1).best


def occupied(partition):
    return len(np.unique(partition.home[partition.network.flow.nodes > 0]))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("two_level", [False, True])
def test_planted_regions_survive_heavy_undersampling(seed, two_level):
    table, region = thin_world(np.random.default_rng(seed))
    best = best_of(table, two_level, prior="structured")
    assert occupied(best) == 4
    assert (
        adjusted_mutual_info_score(region, best.labels()[:200]) > 0.7
    )  # a site may show one taxon
    assert occupied(best_of(table, two_level)) > 30  # what the prior guards against


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("counts", [False, True])
def test_shuffled_data_have_no_modules(seed, counts):
    rng = np.random.default_rng(seed)
    table = thin_world(rng)[0] * (np.ceil(rng.lognormal(1, 1, (200, 400))) if counts else 1)
    assert occupied(best_of(shuffled(table, rng), prior="structured")) == 1


def test_layers_keep_their_regions_and_shuffled_ones_do_not_divide():
    rng = np.random.default_rng(0)
    table, region = thin_world(rng, n_sites=600, records=5)
    sites = pd.DataFrame({"zone": np.arange(600) // 200})
    choices = {"layers": "zone", "prior": "structured"}
    real = best_of(Community.from_matrix(table, sites=sites), **choices).membership
    real = real[real["kind"] == "site"].sort_values("node")
    assert adjusted_mutual_info_score(region + 4 * sites["zone"], real["path"]) > 0.9
    mixed = np.vstack([shuffled(layer, rng) for layer in np.split(table, 3)])
    null = best_of(Community.from_matrix(mixed, sites=sites), **choices).membership
    assert null.groupby(["layer", "kind"])["path"].nunique().max() == 1


def test_the_cenozoic_cells_neither_collapse_nor_shatter(shared):
    best = best_of(shared / "data/networks/ceno6_bipartite.net.gz", prior="structured")
    assert 4 <= len(np.unique(best.home[:240])) <= 30


def test_the_charge_is_the_entropy_of_each_types_labels_for_each_link():
    table = np.array([[1, 1, 0], [1, 1, 0], [0, 1, 1], [0, 0, 1]])
    labels = [1, 1, 2, 2, 1, 1, 2]
    partition = score(build_network(table, prior="structured"), labels)
    assert partition.prior_cost == pytest.approx((4 * 1 + 2 * np.log2(3 / 2) + np.log2(3)) / 7)
    assert partition.codelength == pytest.approx(score(build_network(table), labels).codelength)


@pytest.mark.slow
def test_shuffled_data_seldom_have_modules():
    rng = np.random.default_rng(0)
    tables = (shuffled(thin_world(rng, records=3)[0], rng) for _ in range(100))
    assert sum(occupied(best_of(table, prior="structured")) > 1 for table in tables) <= 5
