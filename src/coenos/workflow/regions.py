"""From occurrences or a network to a hierarchy of faunas and regions."""

import csv
from dataclasses import asdict, dataclass, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from scipy import sparse

from coenos import progress
from coenos.errors import InputError, require_at_least
from coenos.io.network_data import Hypergraph, LinkedNodes
from coenos.io.networks import is_network_file
from coenos.io.output import as_text, write_csv
from coenos.parallel import Seed
from coenos.provenance import Provenance
from coenos.regions import Model, Network, Partition, Trials, build_network, score, search

if TYPE_CHECKING:
    import pandas as pd

    from coenos.community import Community

CELL_KM = 1000

# Beyond this, network.net would take longer to write than the search takes to run.
_MOST_SAVED_LINKS = 2_000_000


@dataclass(frozen=True, eq=False, repr=False)
class Regions:
    """The modules of a network, with the data and the trials behind them.

    Attributes
    ----------
    partition : Partition
        The best one found, or the one given to be scored.
    trials : Trials or None
        Every trial's partition. None if there was no search.
    community : Community or None
        The occurrences as they entered the network, after any binning and pooling.
    """

    command: ClassVar[str] = "regions"

    partition: Partition
    trials: Trials | None
    community: "Community | None"
    two_level: bool
    started_from_partition: bool
    seed: Seed

    @property
    def network(self) -> Network:
        return self.partition.network

    @property
    def provenance(self) -> Provenance:
        return self.network.provenance

    @property
    def codelength(self) -> float:
        return self.partition.codelength

    @property
    def membership(self) -> "pd.DataFrame":
        """A row a node, as in ``modules.csv``."""
        return self.partition.membership

    def summary(self) -> dict[str, Any]:
        partition, network = self.partition, self.network
        return {
            "codelength": partition.codelength,
            "one_level_codelength": partition.one_level_codelength,
            "relative_saving": partition.saving,
            "top_modules": partition.n_top_modules,
            "leaf_modules": int(partition.labels(-1).max()),
            "module_levels": partition.n_levels,
            "nodes": len(network.nodes),
            "physical_nodes": len(network.nodes.ids),
            "links": len(network.weights),
            "trial_codelengths": [] if self.trials is None else self.trials.codelengths,
            "settings": {
                **asdict(network.model),
                "trials": 0 if self.trials is None else len(self.trials),
                "two_level": self.two_level,
                "started_from_partition": self.started_from_partition,
                "seed": self.seed if isinstance(self.seed, int) else None,
            },
        }

    def write_files(self, folder: Path) -> None:
        _write_columns(self.partition.node_columns(), folder / "modules.csv")
        self.partition.write(*(folder / f"modules.{kind}" for kind in ("tree", "ftree", "clu")))
        if self.community is not None and self.community.collections is not None:
            pooled = self.community.collections.sites["pooled_site"]
            write_csv(pooled.rename_axis("collection").reset_index(), folder / "collections.csv")
        network = self.network
        as_given = network.nodes is network.data.nodes and isinstance(network.data, LinkedNodes)
        if self.community is not None and (
            as_given or network.flow.links.n_expanded() <= _MOST_SAVED_LINKS
        ):
            network.write(folder / "network.net")

    def __repr__(self) -> str:
        partition = self.partition
        return (
            f"{self.network}\nTop modules: {partition.n_top_modules:,}. "
            f"Levels of modules: {partition.n_levels}.\nCodelength: {partition.codelength:.6f} "
            f"bits, against {partition.one_level_codelength:.6f} without modules."
        )


def find_regions(
    data: Any,
    model: Model | None = None,
    *,
    trials: int = 10,
    two_level: bool = False,
    start: Any = None,
    pool: bool = True,
    seed: Seed = 0,
    n_jobs: int | None = None,
    **choices: Any,
) -> Regions:
    """Find the nested faunas and regions that best compress a random walk on the data.

    Dated occurrences that are not yet in time bins are put in stages, which become the
    layers. Collections with palaeocoordinates are then pooled in cells 1,000 km across.

    Parameters
    ----------
    data
        A `Community`, the path of an occurrence file or a network file, a `Network`, or
        anything else that `coenos.regions.build_network` takes.
    model, **choices
        A `coenos.regions.Model`, its settings by name, or both.
    trials : int
        The number of independent searches. 0 only scores ``start``.
    two_level : bool
        Find modules without submodules.
    start
        A partition to begin from, in any form that `coenos.regions.score` takes.
    pool : bool
        False keeps each collection as a site of its own.

    Examples
    --------
    >>> regions = find_regions([[1, 1, 0, 0], [1, 1, 0, 0], [0, 0, 1, 1], [0, 0, 1, 1]])
    >>> regions.membership["module"].tolist()
    [1, 1, 2, 2, 1, 1, 2, 2]
    """
    require_at_least(0, trials=trials)
    if trials == 0 and start is None:
        raise InputError("With 0 trials there is no search. Give a partition to score (start).")
    community = None
    if isinstance(data, Network):
        network = data if model is None and not choices else _remodelled(data, model, choices)
    else:
        model = replace(model or Model(), **choices)
        if _holds_occurrences(data):
            data = community = _prepared(data, model, pool)
        with progress.step("Building the network"):
            network = build_network(data, model)
    given = None if start is None else score(network, start)
    if trials == 0 and given is not None:
        return Regions(given, None, community, two_level, True, seed)
    found = search(
        network, trials=trials, two_level=two_level, start=given, seed=seed, n_jobs=n_jobs
    )
    return Regions(found.best, found, community, two_level, given is not None, seed)


def _remodelled(network: Network, model: Model | None, choices: dict[str, Any]) -> Network:
    return network.with_model(**{**(asdict(model) if model else {}), **choices})


def _holds_occurrences(data: Any) -> bool:
    if isinstance(data, str | PathLike):
        return not is_network_file(data)
    if sparse.issparse(data):
        return bool(data.shape[0] != data.shape[1])
    return not (isinstance(data, LinkedNodes | Hypergraph) or hasattr(data, "is_directed"))


def _prepared(data: Any, model: Model, pool: bool) -> "Community":
    """The occurrences, in stages and cells if they are to be layered by time."""
    from coenos import io, prepare
    from coenos.community import as_community

    community = io.read(data) if isinstance(data, str | PathLike) else as_community(data)
    unit = model.layers or model.hyperedges
    asked = unit == "time" or (model.representation == "multilayer" and not unit)
    if model.relations or not (asked or (unit is None and model.representation is None)):
        return community
    if "time_index" not in community.sites:
        if not (asked or _mostly(community, "max_ma") or _mostly(community, "early_interval")):
            return community
        try:
            binned = prepare.bin_ages(community)
        except InputError:
            if asked:
                raise
            return community
        if not asked and binned.sites["time_index"].nunique() < 2:
            return community
        community = binned
    if (
        pool
        and not model.hyperedges
        and not community.collections
        and _mostly(community, "paleolat")
    ):
        return prepare.pool_cells(community, CELL_KM)
    return community


def _mostly(community: "Community", column: str) -> bool:
    return column in community.sites and bool(community.sites[column].notna().mean() > 0.5)


def _write_columns(columns: dict[str, Any], path: Path) -> None:
    """Like `write_csv`, but importing pandas would take a fifth of a whole run on a network."""
    cells = [
        map(as_text if values.dtype == object else "%.9g".__mod__, values.tolist())
        if values.dtype.kind in "Of"
        else values.tolist()
        for values in columns.values()
    ]
    with path.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerow(columns)
        writer.writerows(zip(*cells, strict=True))
