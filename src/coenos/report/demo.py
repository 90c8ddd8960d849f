"""The report of ``coenos demo``: the truth recovered, and the way to each analysis."""

from coenos.plots.completion import plot_matrix
from coenos.report.page import Link, Plot, Report, Section, Table
from coenos.report.publish import PAGE
from coenos.workflow.demo import Demo

_QUESTIONS = {
    "complete": "Who else lived here?",
    "regions": "Which faunas and regions are there?",
    "fit": "Where did each taxon live, and why?",
    "place": "Where on the tree does a new taxon belong?",
}


def build(result: Demo) -> Report:
    community, best = result.world.community, result.recovery.iloc[0]
    world = Section(
        "The world",
        [
            "Herbivores arise and die out on a continent that dries over 16 million years. Each "
            "keeps to a home range and prefers some dryness. Sites cluster in basins, are dated "
            "only to biozones, and are sampled very unevenly. One find in a hundred is "
            "misidentified, and four are known only to family. All names are invented.",
            Plot(
                "matrix",
                plot_matrix(result.completion.model, result.completion.tree),
                "The fossil record in black, and in orange the taxa that coenos finds missing.",
            ),
            "The folder data holds this world as tables, to try the commands on.",
        ],
    )
    links = [
        Link(f"{part.command}/{PAGE}", f"{_QUESTIONS[part.command]} (coenos {part.command})")
        for part in result.parts
    ]
    table = Table(result.recovery, "The results against the truth, which no model saw.")
    return Report(
        title="A simulated world",
        subtitle=f"{community.n_sites:,} sites, {community.n_taxa:,} taxa, and a known truth",
        findings=[
            f"The fossils show {result.share_found:.0%} of what lived at these sites.",
            f"Of each site's three best candidates, {best['coenos']:.0%} really lived there; of "
            f"the three commonest taxa that it lacks, {best['baseline']:.0%} did.",
            "Faunas here change gradually, so expect few regions to be firmly supported.",
        ],
        sections=[
            Section("The four reports", links),
            Section("The truth recovered", [table]),
            world,
        ],
        methods="Each of the four reports gives its own methods.",
        references=[],
        provenance=result.provenance,
    )
