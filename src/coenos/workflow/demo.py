"""The demonstration: analyse a simulated world, and see how much of its truth comes back."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from coenos import progress
from coenos.completion.cells import best_columns, entry_rows
from coenos.io.output import write_csv
from coenos.provenance import Provenance
from coenos.validation.metrics import auc, correlation
from coenos.workflow.complete import Completion, complete
from coenos.workflow.simulation import World, simulate_world

_Row = tuple[str, float, float, str]


@dataclass(frozen=True, eq=False, repr=False)
class Demo:
    """A simulated world, its analysis, and the ``recovery`` of its truth beside baselines."""

    command: ClassVar[str] = "demo"

    world: World
    completion: Completion
    recovery: pd.DataFrame

    @property
    def provenance(self) -> Provenance:
        return self.completion.provenance

    @property
    def share_found(self) -> float:
        """The share of the true presences that the fossil record holds."""
        truth = self.world.abundances.to_numpy() > 0
        return float((self.world.community.matrix.toarray()[truth] > 0).mean())

    def summary(self) -> dict[str, Any]:
        return {"recovery": self.recovery.to_dict("records"), **self.completion.summary()}

    def write_files(self, folder: Path) -> None:
        """The results, and under ``data`` the world as files that the other commands read."""
        self.completion.write_files(folder)
        write_csv(self.recovery, folder / "recovery.csv")
        community = self.world.community
        tables = {
            "occurrences": community.to_frame(),
            "sites": community.sites,
            "traits": community.taxa,
            "true_abundances": self.world.abundances,
        }
        (folder / "data").mkdir()
        for name, table in tables.items():
            write_csv(table.reset_index(), folder / "data" / f"{name}.csv")

    def __repr__(self) -> str:
        community, width = self.world.community, self.recovery["question"].str.len().max()
        lines = [
            f"A simulated world of {community.n_sites} sites and {community.n_taxa} taxa, "
            f"whose fossils show {self.share_found:.0%} of what lived there.",
            f"{'':{width}}  coenos  baseline",
        ]
        for question, result, baseline, _ in self.recovery.itertuples(index=False):
            lines.append(f"{question:{width}}  {result:6.2f}  {baseline:8.2f}")
        return "\n".join(lines)


def run_demo(*, check: bool = True, seed: int = 0, n_jobs: int | None = None) -> Demo:
    """Simulate a world, analyse its fossil record, and compare the results with the truth."""
    with progress.step("Simulating a world"):
        world = simulate_world(seed=seed)
    result = complete(world.community, check=check, seed=seed, n_jobs=n_jobs)
    rows = [*_missing_taxa(world, result), *_records(world, result), *_sites(world, result)]
    recovery = pd.DataFrame(rows, columns=["question", "coenos", "baseline", "baseline_method"])
    return Demo(world, result, recovery)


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
