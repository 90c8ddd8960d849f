import json

import numpy as np
import pandas as pd
import pytest

import coenos

AWKWARD = {
    "one cell": [[1]],
    "one site": [[1, 0, 1]],
    "one taxon": [[1], [0], [1]],
    "one occurrence": np.eye(4) * [1, 0, 0, 0],
    "only singletons": np.eye(60),
    "nothing missing": np.ones((9, 8)),
    "empty sites": np.pad(np.random.default_rng(0).random((30, 12)) < 0.3, 5),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", ["ranker", "wmf"])
@pytest.mark.parametrize("name", AWKWARD)
def test_degenerate_tables_give_whole_results(name, method, tmp_path):
    lists = np.asarray(AWKWARD[name])
    sites = pd.DataFrame({"max_ma": np.arange(len(lists)) + 1.0, "lat": 5.0, "lon": 7.0})
    community = coenos.Community.from_matrix(lists, sites=sites)
    result = coenos.complete(community, method=method, all_scores=True)
    coenos.save(result, tmp_path, report=method == "ranker")
    scores = pd.read_csv(tmp_path / "scores.csv", index_col=0)
    assert scores.shape == lists.shape
    assert np.isfinite(scores.to_numpy()).all()
    assert (
        len(result.candidates) == (lists[:, lists.any(axis=0)] == 0).sum(axis=1).clip(0, 10).sum()
    )
    assert result.completeness["completeness"].between(0, 1).all()
    assert json.loads((tmp_path / "summary.json").read_text())["occurrences"] == lists.sum()


def test_a_table_of_zeros_is_refused():
    with pytest.raises(coenos.InputError, match="no occurrence"):
        coenos.complete(np.zeros((3, 3)))


def test_the_checks_do_not_change_the_results():
    community = coenos.simulate_world(n_sites=60, n_taxa=30).community
    checked, plain = (coenos.complete(community, check=flag) for flag in (True, False))
    pd.testing.assert_frame_equal(checked.candidates, plain.candidates, check_exact=True)
    assert plain.checks is None
    assert checked.checks.skill.auc > checked.checks.skill.popularity_auc


def test_the_report_of_structureless_data_says_not_to_rely_on_it(tmp_path):
    noise = np.random.default_rng(0).random((80, 40)) < 0.15
    coenos.save(coenos.complete(noise), tmp_path)
    assert "do not rely on its candidates" in (tmp_path / "report.html").read_text("utf-8")
