"""``coenos predict``."""

from pathlib import Path
from typing import TYPE_CHECKING

from coenos.cli.run import RunOptions

if TYPE_CHECKING:
    from coenos.workflow.predict import Predictions


def predict(
    model: Path,
    /,
    *,
    covariates: Path,
    spatial: Path | None = None,
    given: Path | None = None,
    run: RunOptions | None = None,
) -> None:
    """Predict each taxon, and richness, at new sites.

    Parameters
    ----------
    model
        The folder that coenos fit wrote.
    covariates
        Table with a row for each site. It may also hold coordinates and random levels' columns.
    spatial
        Table of the sites' coordinates, for a model with a spatial level.
    given
        Table of some taxa as observed at these sites, NA where unknown, to predict the rest from.
    """
    running = run or RunOptions()

    def compute() -> "Predictions":
        from coenos.io.frames import read_table
        from coenos.workflow.fit_input import read_places
        from coenos.workflow.models import load
        from coenos.workflow.predict import Predictions

        fitted, table = load(model), read_table(covariates)
        if spatial is not None:
            table = table.assign(**dict(read_places(spatial, table.index).items()))
        fitted.set_params(seed=running.seed, n_jobs=running.jobs)
        return Predictions(fitted, table, None if given is None else read_table(given))

    running.run("predict", ("probabilities.csv", "richness.csv"), compute)
