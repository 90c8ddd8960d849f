"""The report of `coenos predict`."""

import pandas as pd

from coenos.plots.distribution import plot_predictions
from coenos.report.page import Plot, Report, Section, Table
from coenos.workflow.predict import Predictions


def build(result: Predictions) -> Report:
    model, survey, richness = result.model, result.model.survey_, result.richness["richness"]
    fitted = survey.responses.gt(0).sum() / survey.responses.count()
    taxa = pd.DataFrame({"mean_probability": result.prevalence, "fitted_prevalence": fitted})
    findings = [
        f"Expected richness runs from {richness.min():.1f} to {richness.max():.1f} taxa, with a "
        f"mean of {richness.mean():.1f}. The fitted sites had {fitted.sum():.1f}."
    ]
    beyond = result.outside().sum()
    if beyond.any():
        counts = ", ".join(f"{name} at {count:,}" for name, count in beyond[beyond > 0].items())
        findings.append(
            f"The model extrapolates where a covariate leaves its fitted range: {counts}."
        )
    caption = (
        "Left: expected richness, with 95% intervals for that expectation; a survey's own count "
        "varies more. Right: a point is a taxon."
    )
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
        methods=f"We predicted from a model ({type(model).__name__}) that was fitted to "
        f"{len(survey.sites):,} sites.{given}",
        references=[],
        provenance=result.provenance,
    )
