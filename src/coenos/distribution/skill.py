"""Held-out skill of any distribution model, beside that of each taxon's mean."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from coenos.arrays import Array, Floats
from coenos.distribution.design import require_columns
from coenos.distribution.estimator import CommunityModel
from coenos.errors import InputError
from coenos.parallel import Seed, count_workers, generator, run_seeded
from coenos.validation import scores
from coenos.validation.folds import grouped_folds, random_folds
from coenos.validation.metrics import auc

_CELLS_AT_ONCE = 25_000_000  # every fold that is being fitted holds its own copy of the data


@dataclass(frozen=True, eq=False, repr=False)
class Skill:
    """How well each site was predicted by a model that never saw it.

    Attributes
    ----------
    table : pandas.DataFrame
        A row a taxon. Presences have ``auc``, ``tjur_r2`` and ``log_loss``; counts have
        those and ``r2``; measurements have only ``r2``; all have ``rmse``. The ``baseline_``
        columns score the taxon's mean in the other folds.
    expected : pandas.DataFrame
        The held-out predictions, sites by taxa.
    folds : pandas.Series
        Each site's fold.
    grouped_by : str or None
        The column whose groups were held out whole.
    """

    table: pd.DataFrame
    expected: pd.DataFrame
    folds: pd.Series
    grouped_by: str | None

    def summary(self) -> dict[str, Any]:
        """The folds, and each measure's mean over the taxa."""
        means = self.table.drop(columns="occurrences").mean().to_dict()
        return {"folds": int(self.folds.nunique()), "grouped_by": self.grouped_by, **means}

    def __repr__(self) -> str:
        means = self.summary()
        main = "log_loss" if "log_loss" in means else "rmse"
        parts = [f"AUC {means['auc']:.3f}"] if np.isfinite(means.get("auc", np.nan)) else []
        parts.append(f"{'RMSE' if main == 'rmse' else 'log loss'} {means[main]:.3f}")
        return (
            f"Held out in {means['folds']} folds, the mean over taxa: {', '.join(parts)}, "
            f"against {means['baseline_' + main]:.3f} for each taxon's own mean."
        )


def cross_validate(
    model: CommunityModel,
    *,
    n_folds: int = 5,
    groups: str | None = None,
    seed: Seed = 0,
    n_jobs: int | None = None,
) -> Skill:
    """Refit a fitted model without each fold of its sites, and score its predictions for them.

    Parameters
    ----------
    groups : str, optional
        A column whose groups are held out whole. By default these are the units of the model's
        finest grouping, if it has one, since repeats of a unit would flatter the model.
    """
    survey, rng = model.survey_, generator(seed)
    if groups is not None:
        require_columns(survey.covariates, [groups], "cross-validation")
    labels = model.fold_groups() if groups is None else survey.covariates[groups]
    if labels is None:
        folds = random_folds(len(survey.sites), n_folds, seed=rng)
    else:
        folds = grouped_folds(labels.to_numpy(), n_folds, seed=rng)
    if len(folds) - np.bincount(folds).max() < 2:
        raise InputError("Too few sites would be left beside a fold. Choose more folds, or none.")
    observed = survey.responses.to_numpy()
    chances, means, base_chances, base_means = np.zeros((4, *observed.shape), np.float32)

    def predict_fold(fold: int, own: np.random.Generator) -> tuple[Floats, ...]:
        held, training = folds == fold, observed[folds != fold]
        fitted = model.fit_fold(survey.take(~held), int(own.integers(2**63)))
        parts = list(fitted.predict_chunks(survey.covariates[held]))
        n = (~np.isnan(training)).sum(axis=0)
        prevalence = ((training > 0).sum(axis=0) + 0.5) / (n + 1)
        return (
            np.concatenate([part.probabilities for part in parts]),
            np.concatenate([part.expected for part in parts]),
            prevalence,
            np.where(model.binary_, prevalence, np.nansum(training, axis=0) / np.maximum(n, 1)),
        )

    numbers = np.unique(folds).tolist()
    n_jobs = min(count_workers(n_jobs), max(_CELLS_AT_ONCE // observed.size, 1))
    done = run_seeded(
        predict_fold, numbers, seed=rng, n_jobs=n_jobs, description="Cross-validating"
    )
    for fold, results in zip(numbers, done, strict=True):
        for target, result in zip((chances, means, base_chances, base_means), results, strict=True):
            target[folds == fold] = result
    table = score_taxa(survey.responses, means, chances, model.binary_)
    baseline = score_taxa(survey.responses, base_means, base_chances, model.binary_)
    table = table.join(baseline.filter(["log_loss", "rmse"]).add_prefix("baseline_"))
    return Skill(
        table,
        pd.DataFrame(means, survey.sites, survey.taxa),
        pd.Series(folds + 1, survey.sites, name="fold"),
        None if labels is None else str(labels.name),
    )


def score_taxa(
    responses: pd.DataFrame, expected: Floats, probabilities: Floats, binary: Array
) -> pd.DataFrame:
    """Each taxon's scores over the sites where it was looked for."""
    rows = []
    columns = (responses.to_numpy().T, expected.T, probabilities.T, binary)
    for values, means, chances, is_binary in zip(*columns, strict=True):
        seen = ~np.isnan(values)
        values, means, chances = (
            values[seen],
            means[seen].astype(float),
            chances[seen].astype(float),
        )
        present = values > 0
        row: dict[str, float] = {"occurrences": int(present.sum())}
        if is_binary or ((values >= 0).all() and (values % 1 == 0).all()):
            row["auc"] = auc(chances[present], chances[~present])
            row["tjur_r2"] = scores.tjur_r2(present, chances)
            row["log_loss"] = scores.log_loss(present, chances)
        if not is_binary:
            row["r2"] = scores.signed_r2(values, means)
        rows.append({**row, "rmse": scores.rmse(values, means)})
    return pd.DataFrame(rows, responses.columns)
