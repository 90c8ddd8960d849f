"""``coenos complete``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from coenos.cli.data import DataOptions
from coenos.cli.run import RunOptions

if TYPE_CHECKING:
    from coenos.workflow.complete import Completion

_FILES = ("candidates.csv", "doubtful.csv", "abundances.csv", "companions.nwk", "completeness.csv")


def complete(
    data: list[Path],
    /,
    *,
    method: Literal["ranker", "wmf"] = "ranker",
    top: int = 10,
    all_scores: Annotated[bool, Parameter(show_default=False)] = False,
    chronofaunas: int = 7,
    factors: int = 10,
    alpha: float = 10.0,
    regularization: float = 10.0,
    reading: DataOptions = DataOptions(),
    running: RunOptions = RunOptions(),
) -> None:
    """Find missing taxa, doubtful records, abundances and the community tree.

    Parameters
    ----------
    data
        A table of taxa at sites, or a database download. Several files are read as one.
    method
        What ranks the candidates: the self-training ranker, or weighted matrix factorisation.
    top
        Candidates for each site.
    all_scores
        Also write scores.csv, with the score of every taxon at every site.
    chronofaunas
        Groups to cut the community tree into.
    factors
        Gradients in the factorisation.
    alpha
        In the factorisation an absence weighs 1, and a presence 1 + alpha times its certainty.
    regularization
        The factorisation's penalty on large factors.
    """

    def compute() -> "Completion":
        import coenos

        return coenos.complete(
            reading.load(data, seed=running.seed, jobs=running.jobs),
            method=method,
            top=top,
            n_chronofaunas=chronofaunas,
            factorization=coenos.WeightedFactorization(
                n_factors=factors, alpha=alpha, regularization=regularization
            ),
            check=not running.no_report,
            all_scores=all_scores,
            seed=running.seed,
            n_jobs=running.jobs,
        )

    running.run("complete", _FILES, compute)
