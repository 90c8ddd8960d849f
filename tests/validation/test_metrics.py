import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from coenos.validation.metrics import auc, correlation


@pytest.mark.parametrize("seed", range(10))
def test_auc_with_ties_equals_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    scores, labels = rng.integers(6, size=80), rng.random(80) < 0.3
    assert auc(scores[labels], scores[~labels]) == pytest.approx(roc_auc_score(labels, scores))


def test_undefined_figures_are_nan():
    assert np.isnan(auc(np.ones(3), np.empty(0)))
    assert np.isnan(correlation(np.ones(3), np.arange(3)))
