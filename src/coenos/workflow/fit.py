"""Fit a distribution model, score it on held-out sites, and gather what it found."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from coenos.distribution.curves import ResponseCurves, response_curves
from coenos.distribution.estimator import CommunityModel
from coenos.distribution.hmsc.model import HMSC
from coenos.distribution.skill import Skill, cross_validate
from coenos.errors import InputError
from coenos.io.output import write_csv
from coenos.io.storage import write_model
from coenos.provenance import Provenance
from coenos.workflow import fit_hmsc


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """A fitted distribution model with its held-out skill, which `coenos.save` writes out."""

    command: ClassVar[str] = "fit"

    model: CommunityModel
    skill: Skill | None

    @property
    def provenance(self) -> Provenance:
        return self.model.survey_.provenance

    @property
    def title(self) -> str:
        n_sites, n_taxa = self.model.survey_.responses.shape
        return f"{type(self.model).__name__} of {n_taxa:,} taxa at {n_sites:,} sites"

    @cached_property
    def curves(self) -> ResponseCurves | None:
        return response_curves(self.model) if self.model.inputs_ else None

    def summary(self) -> dict[str, Any]:
        model = self.model
        return {
            "model": model.name,
            "sites": len(model.survey_.sites),
            "taxa": len(model.survey_.taxa),
            "covariates": model.inputs_,
            "skill": None if self.skill is None else self.skill.summary(),
            **(fit_hmsc.summary(model) if isinstance(model, HMSC) else {}),
        }

    def write_files(self, folder: Path) -> None:
        write_model(self.model, folder)
        if self.skill is not None:
            write_csv(self.skill.table.reset_index(), folder / "skill.csv")
        if self.curves is not None:
            write_csv(self.curves.taxa, folder / "response_curves.csv")
            write_csv(self.curves.richness, folder / "richness_curves.csv")
        if isinstance(self.model, HMSC):
            fit_hmsc.write_files(self.model, folder)

    def __repr__(self) -> str:
        lines = [f"{self.title}."]
        lines += fit_hmsc.describe(self.model) if isinstance(self.model, HMSC) else []
        return "\n".join(lines + ([] if self.skill is None else [repr(self.skill)]))


def assess(model: CommunityModel, *, n_folds: int = 5, groups: str | None = None) -> Fit:
    """Cross-validate a fitted model, as `coenos fit` does. ``n_folds=0`` leaves that out.

    Parameters
    ----------
    groups : str, optional
        A column whose groups are held out whole; see `cross_validate`.
    """
    check_folds(n_folds)
    if not n_folds:
        return Fit(model, None)
    skill = cross_validate(
        model, n_folds=n_folds, groups=groups, seed=model.seed, n_jobs=model.n_jobs
    )
    return Fit(model, skill)


def check_folds(n_folds: int) -> None:
    if n_folds < 0 or n_folds == 1:
        raise InputError(f"folds is {n_folds}; give 2 or more, or 0 for no cross-validation.")
