import pandas as pd
import pytest

import coenos


@pytest.fixture(scope="session")
def miocene(shared):
    return coenos.read(shared / "data/now-miocene/data_occ.csv")


@pytest.fixture(scope="session")
def answers(shared):
    """Read a file of the reference answers."""

    def read(name, **options):
        separator = "\t" if name.startswith("published") else ","
        return pd.read_csv(shared / "reference/recommender" / name, sep=separator, **options)

    return read


@pytest.fixture(scope="session")
def world():
    return coenos.simulate_world(n_sites=150, n_taxa=70, seed=3)


@pytest.fixture(scope="session")
def ranker(world):
    return coenos.Ranker().fit(world.community)
