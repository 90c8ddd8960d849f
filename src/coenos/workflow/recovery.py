"""How much of a simulated world's truth each analysis recovers, beside a simple baseline."""

import numpy as np
import pandas as pd

from coenos.completion.cells import best_columns, entry_rows
from coenos.regions.analysis import adjusted_mutual_information
from coenos.validation.metrics import auc, correlation
from coenos.workflow.complete import Completion
from coenos.workflow.fit import Fit
from coenos.workflow.place import Placement
from coenos.workflow.regions import Regions
from coenos.workflow.simulation import World

COLUMNS = ("question", "coenos", "baseline", "baseline_method")
_Row = tuple[str, float, float, str]


def of_completion(world: World, result: Completion) -> list[_Row]:
    return [*_missing_taxa(world, result), *_records(world, result), *_sites(world, result)]


def of_regions(found: Regions, true: Regions) -> list[_Row]:
    """``true`` is the same analysis of everything that lived there."""
    assert found.atlas.sites is not None and true.atlas.sites is not None
    sites, truth = found.atlas.sites, true.atlas.sites["region"]
    sites = sites.loc[sites.index.intersection(truth.index)]
    ours, stages = (
        adjusted_mutual_information(sites[name].factorize()[0], truth[sites.index].factorize()[0])
        for name in ("region", "bin")
    )
    return [
        ("Regions: agreement with those of the whole faunas", ours, stages, "geological stages")
    ]


def of_distributions(world: World, result: Fit) -> list[_Row]:
    assert result.skill is not None
    held_out = result.skill.expected
    truth = world.abundances.loc[held_out.index, held_out.columns].to_numpy() > 0
    columns = zip(held_out.to_numpy().T, truth.T, strict=True)
    mean = np.mean([auc(scores[lived], scores[~lived]) for scores, lived in columns])
    return [("Distributions: true ranges in held-out areas (AUC)", float(mean), 0.5, "chance")]


def of_placement(world: World, result: Placement) -> list[_Row]:
    table, tree = result.placements.table, result.placements.tree
    family = world.community.taxa["family"]
    placed = [family[list(tree.clade(edge))].mode()[0] for edge in table["edge"]]
    ours, nearest = (
        (family[table.index].to_numpy() == np.asarray(guess)).mean()
        for guess in (placed, family[table["nearest_taxon"]])
    )
    return [
        ("Placement: share of new taxa in their true family", ours, nearest, "most similar taxon")
    ]


def _missing_taxa(world: World, result: Completion) -> list[_Row]:
    truth, recorded = world.abundances.to_numpy() > 0, world.community.matrix.toarray() > 0
    popularity = np.broadcast_to(world.community.occupancy, truth.shape)
    ranked = [np.where(recorded, -1, s) for s in (result.model.predict().to_numpy(), popularity)]
    hits = [np.take_along_axis(truth, best_columns(scores, 3), axis=1).mean() for scores in ranked]
    aucs = [auc(scores[truth & ~recorded], scores[~truth & ~recorded]) for scores in ranked]
    return [
        (
            "Share of each site's top 3 candidates that lived there",
            hits[0],
            hits[1],
            "commonest taxa",
        ),
        ("Missed taxa told from truly absent ones (AUC)", aucs[0], aucs[1], "commonest taxa"),
    ]


def _records(world: World, result: Completion) -> list[_Row]:
    community, truth = world.community, world.abundances
    wrong = truth.to_numpy()[entry_rows(community.matrix), community.matrix.indices] == 0
    doubts = result.doubtful[["site", "taxon"]].itertuples(index=False)
    caught = sum(truth.at[site, taxon] == 0 for site, taxon in doubts)
    records = community.unidentified.assign(identity=world.identities)
    named = records.merge(result.indeterminate.query("rank == 1"), on=["site", "group"])
    occupancy = pd.Series(community.occupancy, community.taxa.index)
    commonest = records["group"].map(occupancy.groupby(community.taxa["family"]).idxmax())
    return [
        (
            "Share of the misidentifications that were doubted",
            caught / max(wrong.sum(), 1),
            len(result.doubtful) / len(wrong),
            "as many random records",
        ),
        (
            "Share of the doubted records that were wrong",
            caught / max(len(result.doubtful), 1),
            wrong.mean(),
            "random records",
        ),
        (
            'Share of the "Family indet." records named rightly',
            (named["taxon"] == named["identity"]).mean(),
            (commonest == records["identity"]).mean(),
            "the family's commonest genus",
        ),
    ]


def _sites(world: World, result: Completion) -> list[_Row]:
    community, truth = world.community, world.abundances
    present = truth.to_numpy() > 0
    found = (present & (community.matrix.toarray() > 0)).sum(axis=1) / present.sum(axis=1).clip(1)
    estimates = (result.completeness["completeness"].to_numpy(), community.richness)
    return [
        (
            "Correlation with each site's true completeness",
            correlation(estimates[0], found),
            correlation(estimates[1], found),
            "number of taxa recorded",
        )
    ]
