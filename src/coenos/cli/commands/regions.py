"""``coenos regions``: faunas and regions by the map equation."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter

from coenos.cli.data import DataOptions
from coenos.cli.run import RunOptions
from coenos.errors import InputError

if TYPE_CHECKING:
    from coenos.workflow.regions import Regions

_FILES = ("modules.csv", "modules.tree", "modules.ftree", "modules.clu")
_Flag = Annotated[bool, Parameter(show_default=False)]


@Parameter(name="*", group=Group("Network model", sort_key=1.5))
@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """How the data become a random walk.

    Parameters
    ----------
    representation
        Default: multilayer for dated data, else bipartite; unipartite for a hypergraph.
    layers
        The site column whose ordered values are the layers. Default: the time bins.
    relation
        A site column, such as lithology, to be a layer beside that of the taxa. May be repeated.
    hyperedges
        Join taxa in a hyperedge for each "site", each "time" bin or each value of a site column.
    presence
        Give every occurrence the weight 1.
    code
        Whose visits are coded. Default: all, or sites in a unipartite network.
    directed
        Links lead only from source to target. Default: only Pajek's arcs do.
    undirected
        Links lead both ways, even arcs.
    relax_rate
        How often the walker looks beyond its layer. Default: 0.25.
    relax_limit
        How many layers away it may go; -1 means any. Default: 2.
    teleportation
        How often a walker on directed links restarts. Default: 0.15, or 0 for a hypergraph.
    markov_time
        Longer times give larger modules.
    variable_markov_time
        Lengthen the Markov time where links are few.
    non_lazy
        A step through a hyperedge, or a shared site or taxon, must end at another node.
    similarity
        In a multilayer hypergraph, prefer hyperedges like the last one.
    prior
        Allow for missed links: between a layer's sites and taxa (structured), or any two nodes.
    prior_strength
        Scales the prior. Default: just enough to leave shuffled data without modules.
    """

    representation: Literal["bipartite", "unipartite", "multilayer"] | None = None
    layers: str | None = None
    relation: Annotated[tuple[str, ...], Parameter(show_default=False)] = ()
    hyperedges: str | None = None
    presence: _Flag = False
    code: Literal["all", "sites", "taxa"] | None = None
    directed: _Flag = False
    undirected: _Flag = False
    relax_rate: float | None = None
    relax_limit: int | None = None
    teleportation: float | None = None
    markov_time: float = 1.0
    variable_markov_time: _Flag = False
    non_lazy: _Flag = False
    similarity: _Flag = False
    prior: Literal["structured", "uniform"] | None = None
    prior_strength: float | None = None

    def choices(self) -> dict[str, Any]:
        """The settings of `coenos.regions.Model`."""
        if self.directed and self.undirected:
            raise InputError("Choose one of --directed and --undirected.")
        choices = asdict(self)
        choices["relations"], choices["lazy"] = choices.pop("relation"), not choices.pop("non_lazy")
        choices["directed"] = False if choices.pop("undirected") else self.directed or None
        return choices


def regions(
    files: Annotated[list[Path], Parameter(name="DATA")],
    /,
    *,
    trials: int = 10,
    two_level: _Flag = False,
    start: Path | None = None,
    no_pooling: _Flag = False,
    network: _Flag = False,
    model: ModelOptions = ModelOptions(),
    reading: DataOptions = DataOptions(),
    run: RunOptions = RunOptions(),
) -> None:
    """Find faunas and regions: nested modules of sites and taxa, or of any network.

    Parameters
    ----------
    files
        Occurrences, or a network: Pajek, links, or Infomap's multilayer, state or hypergraph file.
    trials
        The number of independent searches. 0 only scores the partition in --start.
    two_level
        Find modules without submodules.
    start
        A partition to begin from: a .tree, .clu or modules.csv file.
    no_pooling
        Do not pool each stage's collections in cells of 1,000 km on their palaeocoordinates.
    network
        Read DATA as a network, whatever it looks like.
    """

    def compute() -> "Regions":
        from coenos.io.networks import is_network_file
        from coenos.regions import Model, build_network
        from coenos.workflow.regions import find_regions

        chosen = Model(**model.choices())
        settings: dict[str, Any] = {"trials": trials, "two_level": two_level, "start": start}
        settings |= {"pool": not no_pooling, "seed": run.seed, "n_jobs": run.jobs}
        if not (network or any(map(is_network_file, files))):
            return find_regions(reading.load(files, seed=run.seed), chosen, **settings)
        if len(files) > 1 or reading != DataOptions():
            raise InputError(
                "A network is used as it stands. Give one file, and no options for reading or "
                "preparing occurrences."
            )
        return find_regions(build_network(files[0], chosen), **settings)

    run.run("regions", _FILES, compute)
