"""``coenos fit``."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter

from coenos.cli.data import DataOptions
from coenos.cli.run import RunOptions
from coenos.errors import InputError

if TYPE_CHECKING:
    from coenos.distribution import HMSC, Survey
    from coenos.workflow.fit import Fit

_MODEL = Parameter(group=Group("HMSC: the model", sort_key=1), show_default=False)
_CHAINS = Parameter(group=Group("HMSC: the chains", sort_key=1.5))
_FILES = ("model.safetensors", "skill.csv", "posterior.nc", "coefficients.csv", "associations.csv")


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class HmscOptions:
    """The settings of --model hmsc.

    Parameters
    ----------
    family
        probit (the default), normal, poisson or lognormal-poisson, or a table of taxa and theirs.
    offset
        Column to add to the linear predictor, as in "log(effort)".
    tree
        Newick or NEXUS tree of the taxa.
    trait_formula
        The traits to use. Default: all of --traits but the ranks.
    level
        Column that groups the sites, as a further random level. May be repeated.
    no_site_level
        Leave out the random level on which each site is a unit.
    spatial
        Makes a level spatial: a table of coordinates, or their columns, as in x,y.
    spatial_level
        The level that is spatial. Default: site.
    spatial_method
        Default: exact up to 250 units, else nearest.
    neighbours
        Number of neighbours for the method nearest. Default: 10.
    factors
        Number of latent factors on each level. By default it adapts.
    chains
        Number of chains.
    warmup
        Iterations that each chain tunes itself for.
    draws
        Draws to keep from each chain. By default, until they converge or reach --max-draws.
    max_draws
        The most draws of a chain that waits for convergence.
    thin
        Iterations for each draw.
    extend
        Add this many draws to each chain of the finished fit in --out.
    """

    family: Annotated[str, _MODEL] = "probit"
    offset: Annotated[str | None, _MODEL] = None
    tree: Annotated[Path | None, _MODEL] = None
    trait_formula: Annotated[str | None, _MODEL] = None
    level: Annotated[tuple[str, ...], _MODEL] = ()
    no_site_level: Annotated[bool, _MODEL] = False
    spatial: Annotated[str | None, _MODEL] = None
    spatial_level: Annotated[str | None, _MODEL] = None
    spatial_method: Annotated[Literal["exact", "nearest"] | None, _MODEL] = None
    neighbours: Annotated[int | None, _MODEL] = None
    factors: Annotated[int | None, _MODEL] = None

    chains: Annotated[int, _CHAINS] = 4
    warmup: Annotated[int, _CHAINS] = 500
    draws: Annotated[int | None, _CHAINS] = None
    max_draws: Annotated[int, _CHAINS] = 4000
    thin: Annotated[int, _CHAINS] = 1
    extend: Annotated[int | None, _CHAINS] = None

    def estimator(self, coordinates: list[str], **settings: Any) -> "HMSC":
        from coenos.distribution import HMSC, Level

        names = dict.fromkeys([*([] if self.no_site_level else ["site"]), *self.level])
        levels = {name: Level(name) for name in names}
        if self.spatial is not None:
            name = self.spatial_level or ("site" if "site" in names else next(iter(names), "site"))
            neighbours = 10 if self.neighbours is None else self.neighbours
            method = self.spatial_method or ("auto" if self.neighbours is None else "nearest")
            levels[name] = Level(name, tuple(coordinates), method, neighbours)
        elif self.spatial_level or self.spatial_method or self.neighbours is not None:
            raise InputError("A spatial level needs its coordinates. Give them with --spatial.")
        return HMSC(
            levels=list(levels.values()),
            offset=self.offset,
            trait_formula=self.trait_formula,
            n_factors=self.factors,
            n_chains=self.chains,
            n_warmup=self.warmup,
            n_draws=self.draws,
            max_draws=self.max_draws,
            thin=self.thin,
            **settings,
        )


def fit(
    data: Path,
    /,
    *,
    covariates: Path,
    model: Literal["hmsc"],
    formula: str | None = None,
    folds: int = 5,
    fold_by: str | None = None,
    hmsc: HmscOptions | None = None,
    reading: DataOptions | None = None,
    run: RunOptions | None = None,
) -> None:
    """Model where each taxon lives, and why.

    A run that is stopped resumes when the same command is given again.

    Parameters
    ----------
    data
        The community: presences, counts or measurements. NA marks a taxon not surveyed.
    covariates
        Table with a row for each site.
    model
        hmsc is a Bayesian joint model, with associations between taxa.
    formula
        The covariates to use, as in "poly(pH, 2) + soil * log(depth)". Default: all.
    folds
        Number of folds of cross-validation; 0 for none.
    fold_by
        Column whose groups are held out whole. Default: the finest --level.
    """
    options, running = hmsc or HmscOptions(), run or RunOptions()
    folder = running.out or Path("coenos-fit")

    def compute() -> "Fit":
        from coenos.distribution.design import require_columns
        from coenos.io.checkpoint import CHECKPOINT_FILE
        from coenos.workflow import fit_input
        from coenos.workflow.fit import assess, check_folds
        from coenos.workflow.fit_hmsc import extend_saved

        check_folds(folds)
        listed = Path(options.family).is_file()
        family = fit_input.read_families(Path(options.family)) if listed else options.family
        signed = listed or options.family.lower() == "normal"
        survey = _survey(data, covariates, reading or DataOptions(), options, signed, running.seed)
        survey, coordinates = _placed(survey, options.spatial)
        if fold_by is not None:  # it labels the folds, and so is no covariate by default
            require_columns(survey.covariates, [fold_by], "--fold-by")
            survey = replace(survey, extras=(*survey.extras, fold_by))
        estimator = options.estimator(
            coordinates,
            formula=formula,
            family=family,
            checkpoint=folder / CHECKPOINT_FILE,
            seed=running.seed,
            n_jobs=running.jobs,
        )
        if options.extend is None:
            estimator.fit(survey)
        else:
            estimator = extend_saved(folder, estimator, survey, options.extend)
        return assess(estimator, n_folds=folds, groups=fold_by)

    running.run("fit", _FILES, compute)
    from coenos.io.checkpoint import CHECKPOINT_FILE, discard_checkpoint

    discard_checkpoint(folder / CHECKPOINT_FILE)


def _survey(
    data: Path, covariates: Path, reading: DataOptions, hmsc: HmscOptions, signed: bool, seed: int
) -> "Survey":
    from coenos.columns import RANKS_AND_KINGDOM
    from coenos.distribution import Survey
    from coenos.io.frames import read_table
    from coenos.io.trees import read_tree
    from coenos.workflow import fit_input

    layout: dict[str, Any] = {
        key: getattr(reading, key) for key in ("sheet", "header_row", "decimal")
    }
    if (table := fit_input.signed_table(data, **layout) if signed else None) is None:
        community = replace(reading, na_as_absent=True).load(data, seed)
    elif reading == DataOptions(sites=reading.sites, traits=reading.traits, **layout):
        community = fit_input.stand_in(table)
        community = community.with_sites(read_table(reading.sites)) if reading.sites else community
        community = community.with_taxa(read_table(reading.traits)) if reading.traits else community
    else:
        raise InputError(f"{data.name} has negative values, so it cannot be filtered or pooled.")
    traits = None
    if reading.traits or reading.traits_sheet or hmsc.trait_formula:
        ranks = [] if hmsc.trait_formula else list(RANKS_AND_KINGDOM)
        traits = community.taxa.drop(columns=ranks, errors="ignore")
    tree = None if hmsc.tree is None else read_tree(hmsc.tree)
    survey = Survey.join(read_table(covariates), community, traits=traits, tree=tree)
    if table is not None:
        return replace(survey, responses=survey.responses * 0 + table.to_numpy(float))
    return survey if reading.na_as_absent else fit_input.with_gaps(survey, data, **layout)


def _placed(survey: "Survey", spatial: str | None) -> tuple["Survey", list[str]]:
    """The survey with its coordinates, and their columns."""
    from coenos.workflow.fit_input import read_places, with_places

    names = [] if spatial is None else [name.strip() for name in spatial.split(",")]
    if (
        spatial is None
        or {*names} <= {*survey.covariates}
        or (len(names) > 1 and not Path(spatial).exists())
    ):
        return survey, names
    places = read_places(Path(spatial), survey.sites)
    return with_places(survey, places), list(places)
