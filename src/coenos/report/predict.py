"""The report of `coenos predict`."""

import numpy as np
import pandas as pd

from coenos.distribution.estimator import CommunityModel
from coenos.plots.distribution import plot_map, plot_predictions
from coenos.report.page import Plot, Report, Section, Table
from coenos.workflow.maps import Maps
from coenos.workflow.predict import Predictions


def build(result: Predictions | Maps) -> Report:
    if isinstance(result, Maps):
        return _build_maps(result)
    model, survey, richness = result.model, result.model.survey_, result.richness["richness"]
    fitted = survey.responses.gt(0).sum() / survey.responses.count()
    taxa = pd.DataFrame({"mean_probability": result.prevalence, "fitted_prevalence": fitted})
    findings = [
        f"Expected richness runs from {richness.min():.1f} to {richness.max():.1f} taxa, with a "
        f"mean of {richness.mean():.1f}. The fitted sites had {fitted.sum():.1f}."
    ]
    findings += _extrapolation(result.outside().sum())
    meaning = (
        "a survey's count" if model.fills_gaps else "that expectation; a survey's count varies more"
    )
    bounds = f", with 95% intervals for {meaning}" if result.richness["lower"].count() else ""
    caption = f"Left: expected richness{bounds}. Right: a point is a taxon."
    blocks: list[Plot | Table] = [
        Plot("predictions", plot_predictions(result.richness, result.prevalence, fitted), caption),
        Table(result.richness.reset_index(), "Each site.", "richness.csv"),
        Table(taxa.reset_index(), "Each taxon, averaged over the sites.", "probabilities.csv"),
    ]
    given = "" if result.given is None else " Taxa were predicted given those that were observed."
    return Report(
        title="Predicted distributions",
        subtitle=f"{len(survey.taxa):,} taxa at {len(richness):,} sites",
        findings=findings,
        sections=[Section("Predictions", blocks)],
        methods=_methods(model) + given,
        references=[],
        provenance=result.provenance,
    )


def _build_maps(result: Maps) -> Report:
    means, blocks = result.taxa.sum(), list[Plot | Table]()
    findings = [
        f"Expected richness has a mean of {means['mean_probability']:.1f} taxa over the area."
    ]
    if result.changed:
        findings.append(
            f"With the scenario's {', '.join(result.changed)}, it changes by "
            f"{means['change']:+.1f}, and {(result.taxa['change'] < 0).sum():,} of "
            f"{len(result.taxa):,} taxa become less likely."
        )
    beyond = result.previews["extrapolation"]
    veil = " Grey veils the cells where the model extrapolates." if np.any(beyond == 1) else ""
    for name, label in (
        ("richness", "Expected richness"),
        ("richness_change", "Change in richness"),
    ):
        if name in result.previews:
            options = {"in_degrees": result.in_degrees, "change": name != "richness"}
            figure = plot_map(result.previews[name], beyond, result.bounds, label, **options)
            blocks.append(Plot(name, figure, f"{label}, in full in {name}.tif.{veil}"))
    blocks.append(
        Table(result.taxa.reset_index(), "Each taxon, averaged over the area.", "taxa.csv")
    )
    return Report(
        title="Predicted distributions",
        subtitle=f"{len(result.taxa):,} taxa in {result.n_cells:,} cells",
        findings=findings + _extrapolation(result.outside),
        sections=[Section("Maps", blocks)],
        methods=_methods(result.model),
        references=[],
        provenance=result.provenance,
    )


def _extrapolation(beyond: pd.Series) -> list[str]:
    counts = ", ".join(f"{name} at {count:,}" for name, count in beyond[beyond > 0].items())
    return (
        [f"The model extrapolates where a covariate leaves its fitted range: {counts}."]
        if counts
        else []
    )


def _methods(model: CommunityModel) -> str:
    kind, n_sites = type(model).__name__, len(model.survey_.sites)
    return f"We predicted from a model ({kind}) that was fitted to {n_sites:,} sites."
