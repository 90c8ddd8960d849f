"""The report of `coenos fit`."""

from coenos.distribution.hmsc.model import HMSC
from coenos.distribution.skill import Skill
from coenos.plots.distribution import plot_response_curves, plot_richness_curves, plot_skill
from coenos.report import fit_hmsc
from coenos.report.page import Plot, Report, Section, Table
from coenos.workflow.fit import Fit


def build(result: Fit) -> Report:
    model = result.model
    findings, sections, methods = [], [], []
    references: list[str] = []
    if result.skill is not None:
        findings.append(_skill_finding(result.skill))
        sections.append(_skill_section(result.skill))
    if result.curves is not None:
        held = "The other covariates are held at typical values; bands are 95% intervals."
        taxa = f"The taxa that respond the most; all are in response_curves.csv. {held}"
        blocks = [
            Plot("response_curves", plot_response_curves(result.curves), taxa),
            Plot("richness_curves", plot_richness_curves(result.curves), f"Richness. {held}"),
        ]
        sections.append(Section("Responses", blocks))
    if isinstance(model, HMSC):
        first, *others = fit_hmsc.findings(model)
        findings = [first, *findings, *others]
        sections += fit_hmsc.sections(model)
        methods.append(fit_hmsc.methods(model))
        references += fit_hmsc.REFERENCES
    if result.skill is not None:
        groups = result.skill.grouped_by
        methods.append(
            f"We measured skill by refitting without each of {result.skill.folds.nunique()}"
            + (
                " random folds of sites."
                if groups is None
                else f' folds of whole "{groups}" groups.'
            )
        )
    return Report(
        title="Distributions of taxa",
        subtitle=result.title,
        findings=findings,
        sections=sections,
        methods=" ".join(methods),
        references=references,
        provenance=result.provenance,
    )


def _skill_finding(skill: Skill) -> str:
    table = skill.table
    error = table.get("log_loss", table["rmse"]).fillna(table["rmse"])
    baseline = table.get("baseline_log_loss", table["baseline_rmse"]).fillna(table["baseline_rmse"])
    return (
        f"{skill!r} The model does better for {(error < baseline).sum():,} of {len(table):,} taxa."
    )


def _skill_section(skill: Skill) -> Section:
    caption = "A point is a taxon. Below the diagonal, the model beats the taxon's own mean."
    return Section(
        "Skill",
        [
            "Each site is predicted by a model that was fitted without it.",
            Plot("skill", plot_skill(skill), caption),
            Table(skill.table.reset_index(), "Held-out skill of each taxon.", "skill.csv"),
        ],
    )
