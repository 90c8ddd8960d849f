import networkx as nx
import numpy as np
import pandas as pd
import pytest

from coenos import Community, InputError, prepare, read
from coenos.regions import build_network, search
from coenos.regions.description import describe

TABLE = pd.DataFrame(
    [[2, 1, 0], [1, 0, 0], [0, 3, 1], [0, 0, 1]], [*"ABCD"], ["Equus", "Bos", "Ovis"]
)
SITES = pd.DataFrame(
    {"max_ma": [13, 13, 5, 5], "min_ma": [12, 12, 4, 4], "rock": ["sand", "sand", "clay", None]},
    [*"ABCD"],
)
FAUNA = Community.from_matrix(TABLE, sites=SITES)


def links_of(network):
    nodes, links = network.data.nodes, network.data.links
    names = nodes.names[nodes.physical]
    return dict(zip(names[links.source] + "-" + names[links.target], links.weight, strict=True))


def test_a_community_is_bipartite_and_weighted():
    network = build_network(FAUNA)
    assert (network.model.representation, network.model.code) == ("bipartite", "all")
    assert network.weights.tolist() == FAUNA.matrix.data.tolist()
    assert links_of(network)["C-Bos"] == 3
    assert {*build_network(FAUNA, presence=True).weights} == {1}


def test_time_bins_become_layers_and_empty_ones_keep_their_place():
    network = build_network(prepare.bin_ages(FAUNA))
    first, last = network.nodes.layer_names
    assert (network.model.relax_rate, network.model.relax_limit) == (0.25, 2)
    assert [*network.nodes.layer_names.values()] == ["Serravallian", "Zanclean"]
    assert last - first == 3
    assert network.flow.between(network.nodes.layers)[first, last] == 0
    assert network.with_model(relax_limit=3).flow.between(network.nodes.layers)[first, last] > 0


def test_pooled_sites_are_weighted_by_their_share_of_collections():
    pooled = prepare.pool_sites(FAUNA, "rock")
    expected = {"sand-Equus": 1, "sand-Bos": 0.5, "clay-Bos": 1, "clay-Ovis": 1}
    assert links_of(build_network(pooled)) == expected


def test_a_relation_is_a_layer_in_which_a_site_weighs_as_much_as_with_its_taxa():
    network = build_network(FAUNA, relations="rock")
    assert network.nodes.layer_names == {1: "taxa", 2: "rock"}
    assert [links_of(network)[link] for link in ("A-sand", "B-sand", "C-clay")] == [3, 1, 4]
    assert (search(network).best.membership["node"] == "A").sum() == 2


def test_silurian_facies_mix_taxa_and_environments(shared):
    fauna = read(shared / "data/pbdb/silurian_brachiopods.csv.gz")
    best = search(build_network(fauna, relations="environment"), trials=1, refine=False).best
    modules = best.membership.groupby("module")
    mixed = modules["kind"].agg(lambda kinds: {"taxon", "environment"} <= {*kinds})
    assert modules["flow"].sum()[mixed].sum() > 0.5


def test_sites_without_a_layer_are_counted():
    (dropped,) = build_network(FAUNA, layers="rock").provenance.dropped
    assert (dropped.count, dropped.examples) == (1, ("D",))


@pytest.mark.parametrize(("unit", "weights"), [("site", [3, 1, 4, 1]), ("time", [4, 5])])
def test_hyperedges_join_the_taxa_of_a_site_or_a_time(unit, weights):
    network = build_network(prepare.bin_ages(FAUNA), hyperedges=unit)
    assert network.nodes.names.tolist() == ["Equus", "Bos", "Ovis"]
    assert network.data.edge_weights.tolist() == weights


def test_a_layered_file_flattens_to_its_bipartite_twin(shared):
    folder = shared / "data/networks"
    flat = build_network(folder / "brachios_multilayer.net.gz", representation="bipartite")
    twin = build_network(folder / "brachios_bipartite.net.gz")
    np.testing.assert_allclose(np.sort(flat.flow.nodes), np.sort(twin.flow.nodes))


def test_a_graph_with_two_types_is_coded_whole_as_a_community_is():
    assert build_network(nx.complete_bipartite_graph(2, 3)).model.code == "all"


@pytest.mark.parametrize(
    ("data", "choices", "message"),
    [
        (FAUNA, {"representation": "multilayer"}, "no time bins"),
        (FAUNA, {"relations": ["soil"]}, '"soil"'),
        (FAUNA, {"directed": True}, "no direction"),
        (FAUNA, {"lazy": False}, "needs a hypergraph"),
        (FAUNA, {"prior_strength": 2}, "needs a prior"),
        (FAUNA, {"markov_time": 0}, "above 0"),
        (FAUNA, {"hyperedges": "site", "prior": "uniform"}, "does not apply"),
        (FAUNA, {"code": "sites", "prior": "uniform"}, "all nodes alike"),
        (nx.complete_graph(3), {"code": "sites"}, "no two types"),
        (nx.complete_graph(3), {"layers": "age"}, "needs a table of occurrences"),
        (nx.empty_graph(3), {}, "no link of positive weight"),
    ],
)
def test_a_setting_that_cannot_apply_is_refused(data, choices, message):
    with pytest.raises(InputError, match=message):
        search(build_network(data, **choices))


def test_every_choice_is_put_in_words():
    network = build_network(prepare.bin_ages(FAUNA), code="sites", prior="structured")
    text = " ".join(choice.sentence for choice in describe(network))
    for fact in ("multilayer", "sites only", "rate 0.25", "up to 2", "0.15", "strength 1 "):
        assert fact in text
