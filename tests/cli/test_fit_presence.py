import json

import pandas as pd
import pytest

import coenos
from tests.distribution.worlds import TAXA, world

TABLE, FOUND = world(60)


def read(path):
    return pd.read_csv(path, index_col=0)


@pytest.fixture
def fit(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    FOUND.to_csv("taxa.csv")
    TABLE[["rain", "soil", "plot"]].to_csv("sites.csv")
    TABLE[["x", "y"]].set_axis(["east", "north"], axis=1).to_csv("places.csv")
    pd.Series({"Picea": "forest"}, name="model").to_csv("bases.csv", index_label="taxon")
    return lambda *options: command(
        "fit", "taxa.csv", "--covariates", "sites.csv", "--folds", 2, "--jobs", 1, *options
    )


def test_the_default_is_an_ensemble_that_predicts_and_retrains(fit, command, tmp_path, open_page):
    assert "spatial blocks" in fit("--spatial", "places.csv").out
    folder = tmp_path / "coenos-fit"
    summary = json.loads((folder / "summary.json").read_text())
    assert (summary["model"], summary["covariates"]) == ("ensemble", ["rain", "soil", "plot"])
    assert read(folder / "weights.csv").sum(axis=1).to_numpy() == pytest.approx(1, abs=1e-4)
    assert read(folder / "skill.csv").index.tolist() == TAXA
    assert read(folder / "importance.csv").mean().idxmax() == "rain"
    assert "Mean weights" in open_page(folder / "report.html").inner_text("#findings")

    TABLE[["plot", "soil", "rain"]].to_csv("new.csv")
    assert command("predict", folder, "--covariates", "new.csv").status == 0
    expected = coenos.load(folder).predict(TABLE).to_numpy()
    assert read("coenos-predict/probabilities.csv").to_numpy() == pytest.approx(expected, abs=1e-5)
    FOUND[["Picea"]].to_csv("seen.csv")
    command("predict", folder, "--covariates", "new.csv", "--given", "seen.csv", "--no-report")
    assert (read("coenos-predict/probabilities.csv")["Picea"] == FOUND["Picea"]).all()

    options = ("--members", "glm,forest", "--members", "stacking", "--quick", "--no-report")
    assert fit(*options, "--meta-model", folder / "meta_table.csv", "--out", "own").status == 0
    assert len(coenos.load("own").meta().table) == 6 and read("own/weights.csv").shape == (6, 2)


def test_the_cascade_stands_beside_its_baseline(fit, tmp_path, open_page):
    outcome = fit(
        "--model", "cascade", "--target", "Picea", "--sizes", "1-2,4", "--fold-by", "plot"
    )
    assert "from the environment alone" in outcome.out and '"plot" groups' in outcome.out
    model = coenos.load("coenos-fit")
    assert (model.sizes, model.inputs_) == ([1, 2, 4], ["rain", "soil"])
    assert read("coenos-fit/cascade_gains.csv").index.tolist() == ["Picea"]
    assert "no evidence" in open_page(tmp_path / "coenos-fit/report.html").inner_text("body")


def test_stacking_takes_a_table_of_base_models(fit):
    assert fit("--model", "stacking", "--base", "bases.csv", "--pca", "--no-report").status == 0
    assert coenos.load("coenos-fit").base == {"Picea": "forest"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--chains", 2), "--chains is an option of --model hmsc"),
        (("--model", "gp", "--quick"), "--model ensemble"),
        (("--members", "boost"), '"boost"'),
        (("--fold-by", "blocks"), "--spatial"),
        (("--model", "cascade", "--target", "Abies"), '"Abies"'),
        (("--model", "cascade", "--sizes", "few"), '"few"'),
        (("--meta-model", "sites.csv"), '"prevalence"'),
    ],
)
def test_bad_options_exit_with_a_message(fit, options, message):
    outcome = fit(*options)
    assert outcome.status == 2 and message in outcome.err
