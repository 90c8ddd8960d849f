import json

import pytest


def test_the_summary_explains_the_trials_codelengths_under_a_prior(shared, command, tmp_path):
    options = ("--prior", "structured", "--bootstraps", 0, "--trials", 2, "--no-report")
    data = shared / "data/now-miocene/data_occ.csv"
    assert command("regions", data, *options, "--out", tmp_path).status == 0
    summary = json.loads((tmp_path / "summary.json").read_text("utf-8"))
    assert summary["prior_cost"] > 0
    total = summary["codelength"] + summary["prior_cost"]
    assert total == pytest.approx(min(summary["trial_codelengths"]))
