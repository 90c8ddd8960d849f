import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from coenos.distribution import CommunityModel, Prediction, cross_validate, response_curves
from coenos.validation.folds import grouped_folds, random_folds
from tests.distribution.worlds import quick, world


class Memoriser(CommunityModel):
    """Perfect at the sites that it saw, and a coin elsewhere: all that a new model must write."""

    def __init__(self, seed=0, n_jobs=1):
        self.seed, self.n_jobs = seed, n_jobs

    def _fit(self, survey, *, warn):
        self.survey_, self.inputs_, self.binary_ = survey, ["rain"], np.ones(6, bool)

    def _predict(self, table, given):
        chances = self.survey_.responses.reindex(table.index).fillna(0.5).to_numpy()
        taxa = self.survey_.taxa
        yield Prediction.from_arrays(table.index, taxa, chances, chances, chances.sum(axis=1)[None])


def test_no_site_is_scored_by_a_model_that_saw_it():
    model = Memoriser().fit(*world())
    assert cross_validate(model).table["log_loss"].to_numpy() == pytest.approx(np.log(2))
    assert (response_curves(model).richness["mean"] == 3).all()


def test_scores_equal_those_of_scikit_learn_and_beat_the_baseline():
    table, responses = world(150)
    skill = cross_validate(quick(table, responses), n_folds=3, n_jobs=1)
    for taxon, row in skill.table.iterrows():
        pair = responses[taxon], skill.expected[taxon].astype(float)
        assert row["auc"] == pytest.approx(metrics.roc_auc_score(*pair))
        assert row["log_loss"] == pytest.approx(metrics.log_loss(*pair))
    assert skill.summary()["log_loss"] < 0.95 * skill.summary()["baseline_log_loss"]


def test_a_levels_units_are_held_out_whole_and_a_rare_category_does_no_harm():
    table, responses = world(family="normal")
    table.loc["s0", "soil"] = "chalk"
    model = quick(table, responses, "rain + soil", family="normal", levels=["site", "plot"])
    skill = cross_validate(model, n_folds=3, n_jobs=1)
    assert skill.grouped_by == "plot"
    assert (skill.folds.groupby(table["plot"]).nunique() == 1).all()
    assert list(skill.table) == ["occurrences", "r2", "rmse", "baseline_rmse"]
    pd.testing.assert_frame_equal(skill.table, cross_validate(model, n_folds=3, n_jobs=2).table)


def test_folds_are_even_and_follow_the_seed():
    folds = random_folds(103, 5, seed=0)
    assert sorted(np.bincount(folds)) == [20, 20, 21, 21, 21]
    assert (folds != random_folds(103, 5, seed=1)).any()
    assert len({*grouped_folds(np.array(list("aabbcc")), 5, seed=0)}) == 3
