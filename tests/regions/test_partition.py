import networkx as nx
import numpy as np
import pandas as pd
import pytest

from coenos import InputError
from coenos.regions import build_network, score, search
from tests.regions import twins


def random_partition(model):
    rng = np.random.default_rng(3)
    network = twins.random_network(model, rng)
    return score(network, twins.random_paths(rng, len(network.nodes)))


@pytest.mark.parametrize("model", twins.MODELS)
def test_module_flows_and_links_add_up_those_of_their_nodes(model):
    partition = random_partition(model)
    flow, size = partition.network.flow, len(partition.parent)
    holds = (partition.ancestors[partition.home][:, :, None] == np.arange(1, size)).any(
        axis=1
    ) * 1.0
    links, parent = flow.links.expanded().toarray(), partition.parent[1:]
    siblings = (parent[:, None] == parent) & ~np.eye(size - 1, dtype=bool)
    for found, expected in (
        (partition.flow[1:], flow.nodes @ holds),
        (partition.exit[1:], np.diag(holds.T @ links @ (1 - holds))),
        (partition.enter[1:], np.diag((1 - holds).T @ links @ holds)),
        (partition.module_links().toarray()[1:, 1:], holds.T @ links @ holds * siblings),
    ):
        np.testing.assert_allclose(found, expected, atol=1e-12)


def test_modules_are_numbered_depth_first_by_falling_flow():
    modules = random_partition("directed").modules
    paths = [tuple(map(int, path.split(":"))) for path in modules.index]
    assert paths == sorted(paths)
    for _, siblings in modules.groupby(modules.index.str.rpartition(":").get_level_values(0)):
        assert siblings["flow"].is_monotonic_decreasing


def test_the_ftree_is_the_one_that_infomap_writes(shared, tmp_path):
    def rows(path):
        return [line.split() for line in path.read_text().splitlines() if line[0] != "#"]

    best = search(build_network(shared / "data/networks/toy_nine_nodes.net")).best
    best.write(tmp_path / "toy.ftree")
    theirs = rows(shared / "reference/networks/toy_nine_nodes.ftree")
    assert sorted(rows(tmp_path / "toy.ftree")) == sorted(theirs)


@pytest.mark.parametrize("model", ["undirected", "sites coded", "layers", "non-backtracking"])
def test_every_form_of_a_partition_reads_back(tmp_path, model):
    partition = random_partition(model)
    table = partition.membership
    partition.write(tmp_path / "a.tree", tmp_path / "a.ftree")
    table.sample(frac=1, random_state=0).to_csv(tmp_path / "a.csv", index=False)
    files = [tmp_path / f"a.{ending}" for ending in ("tree", "ftree", "csv")]
    for form in (partition, partition.paths, table, table["path"], [*table["path"]], *files):
        assert score(partition.network, form).codelength == pytest.approx(partition.codelength)
    partition.write(tmp_path / "a.clu", level=-1)
    lowest = score(partition.network, partition.labels(-1)).codelength
    assert score(partition.network, tmp_path / "a.clu").codelength == pytest.approx(lowest)


def test_modules_by_name_are_matched_by_name():
    network = build_network(nx.Graph(["ab", "cd"]))
    given = pd.Series({"d": "east", "a": "west", "c": "east", "b": "west"})
    assert score(network, given).labels().tolist() == [1, 1, 2, 2]


@pytest.mark.parametrize(
    ("modules", "message"),
    [
        ([1, 1, 2], "has 3 nodes and the network 4"),
        ({"a": 1, "b": 1}, 'leaves out "c", "d"'),
        ([1, 1, 2, np.nan], "no module"),
        (["1", "1:1", "2", "2"], "both nodes and modules"),
    ],
)
def test_an_incomplete_partition_is_refused(modules, message):
    with pytest.raises(InputError, match=message):
        score(build_network(nx.Graph(["ab", "cd"])), modules)
