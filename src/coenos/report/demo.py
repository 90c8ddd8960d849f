"""The report of ``coenos demo``: the truth recovered, then the usual analysis."""

from dataclasses import replace

from coenos.report import complete
from coenos.report.page import Report, Section, Table
from coenos.workflow.demo import Demo


def build(result: Demo) -> Report:
    report, best = complete.build(result.completion), result.recovery.iloc[0]
    truth = Section(
        "The truth recovered",
        [
            "Herbivores arise and die out on a continent that dries over 16 million years. Each "
            "keeps to a home range and prefers some dryness. Sites cluster in basins, are dated "
            "only to biozones, and are sampled very unevenly. One find in a hundred is "
            "misidentified, and four are known only to family. All names are invented.",
            Table(result.recovery, "The results against the truth, which no model saw."),
            "The folder data holds this world as tables, to try the other commands on.",
        ],
    )
    finding = (
        f"The fossils show {result.share_found:.0%} of what lived at these sites. Of each site's "
        f"three best candidates, {best['coenos']:.0%} really lived there; of the three commonest "
        f"taxa that it lacks, {best['baseline']:.0%} did."
    )
    return replace(
        report,
        title="A simulated world",
        findings=[finding, *report.findings],
        sections=[truth, *report.sections],
    )
