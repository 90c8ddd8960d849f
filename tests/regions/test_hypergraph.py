import json

import numpy as np
import pytest

from coenos.regions import build_network, search
from coenos.regions.hypergraph import hypergraph_weights
from tests.regions import twins

WALKS = {
    "bipartite": {"representation": "bipartite"},
    **{
        f"{name}_{'lazy' if lazy else 'non_lazy'}": {**choices, "lazy": lazy}
        for lazy in (True, False)
        for name, choices in {
            "unipartite": {"representation": "unipartite"},
            "multilayer": {"representation": "multilayer"},
            "similarity": {"representation": "multilayer", "similarity": True},
        }.items()
    },
}


@pytest.mark.parametrize("walk", WALKS)
def test_links_equal_the_authors(shared, walk):
    rows = json.loads((shared / "reference/networks/toy_hypergraph_links.json").read_text())[walk]
    network = build_network(shared / "data/networks/toy_hypergraph.txt", **WALKS[walk])
    nodes = network.nodes
    ids = nodes.ids[nodes.physical].tolist()
    if nodes.layers is not None:
        ids = [[layer, node] for layer, node in zip(nodes.layers.tolist(), ids, strict=True)]
    expected = np.zeros((len(ids), len(ids)))
    for source, target, weight in rows:
        expected[ids.index(source), ids.index(target)] += weight
    found = hypergraph_weights(network.data, network.model).expanded().toarray()
    np.testing.assert_allclose(found, expected, atol=1e-12)


@pytest.mark.parametrize("walk", sorted({*WALKS} - {"bipartite"}))
@pytest.mark.parametrize("teleportation", [0, 0.15])
def test_factorised_flow_equals_that_of_the_expanded_links(walk, teleportation):
    data = twins.random_hypergraph(np.random.default_rng(0))
    network = build_network(data, teleportation=teleportation, **WALKS[walk])
    weights = hypergraph_weights(data, network.model).expanded().toarray()
    visits, flow = twins.directed_flow(weights, teleportation)
    np.testing.assert_allclose(network.flow.nodes, visits, atol=1e-9)
    np.testing.assert_allclose(network.flow.links.expanded().toarray(), flow, atol=1e-9)


@pytest.mark.parametrize("lazy", [True, False])
def test_all_representations_visit_the_nodes_equally_often(lazy):
    data = twins.random_hypergraph(np.random.default_rng(1))
    visits = []
    for representation in ("unipartite", "bipartite", "multilayer"):
        flow = build_network(data, representation=representation, lazy=lazy).flow
        visits.append(np.bincount(flow.physical, flow.nodes)[:20])
    np.testing.assert_allclose(visits[1:], [visits[0]] * 2, atol=1e-10)


def test_the_fossil_hypergraph_is_searched_without_its_sixteen_million_links(shared):
    network = build_network(shared / "data/networks/paleo_hypergraph.txt.gz")
    best = search(network, trials=1, two_level=True).best
    assert network.flow.links.links.nnz == 0
    assert best.one_level_codelength == pytest.approx(11.632834, abs=1e-6)
    assert best.codelength <= 10.42  # Infomap reaches 10.419259
