"""The report of `coenos regions`."""

import numpy as np
import pandas as pd

from coenos.io.network_data import Hypergraph
from coenos.plots.regions import plot_hierarchy, plot_layers, plot_trials
from coenos.regions import Partition
from coenos.regions.description import describe, references
from coenos.report.page import Plot, Report, Section, Table
from coenos.workflow.regions import Regions

_MOST_LISTED = 300


def build(result: Regions) -> Report:
    partition, network = result.partition, result.network
    choices = describe(network)
    table = pd.DataFrame(
        [(each.subject, each.sentence) for each in choices], columns=["choice", "made"]
    )
    sections = [
        Section("Modules", _modules(partition)),
        *([] if network.nodes.layers is None else [Section("Layers", [_layers(partition)])]),
        Section("Modelling choices", [Table(table, "Other choices give other modules.")]),
    ]
    if result.trials is not None and len(result.trials) > 1:
        caption = "Each trial is an independent search. The shortest code, in orange, is reported."
        sections.append(Section("Search", [Plot("trials", plot_trials(result.trials), caption)]))
    links = "hyperedge memberships" if isinstance(network.data, Hypergraph) else "links"
    return Report(
        title="Faunas and regions" if result.community is not None else "Modules of a network",
        subtitle=f"{len(network.nodes):,} nodes and {len(network.weights):,} {links}",
        findings=_findings(result),
        sections=sections,
        methods=" ".join([*(each.sentence for each in choices), _search_method(result)]),
        references=references(network),
        provenance=result.provenance,
    )


def _findings(result: Regions) -> list[str]:
    partition = result.partition
    bits = f"{partition.codelength:.4f} bits a step"
    plain = f"{partition.one_level_codelength:.4f}"
    if partition.saving <= 0 and result.trials is not None:
        return [f"No modules were found: no division describes the flow in less than {bits}."]
    top = partition.flow[partition.level == 1]
    main = int(np.searchsorted(np.cumsum(top), 0.95)) + 1
    findings = [f"Top modules: {len(top):,}. The largest holds {top[0]:.0%} of the flow"]
    findings[0] += f", and the {main:,} largest hold 95%." if 1 < main < len(top) else "."
    if partition.n_levels > 1:
        findings.append(
            f"They divide into {partition.labels(-1).max():,} smallest modules, "
            f"nested up to {partition.n_levels} levels deep."
        )
    change = "shorter" if partition.saving > 0 else "longer"
    findings.append(
        f"With these modules a random walk takes {bits} to describe, against {plain} without: "
        f"{abs(partition.saving):.1%} {change}."
    )
    if result.network.model.prior is None:
        findings.append(
            "Sparse data can be compressed even when they are random, so the saving alone does "
            "not show that the modules are real."
        )
    return findings


def _modules(partition: Partition) -> list[str | Plot | Table]:
    blocks: list[str | Plot | Table] = [
        "A module is a group of nodes among which a random walker stays for long. Its flow is "
        "the share of time spent in it. Module 2:1 is the largest part of module 2.",
        Plot(
            "hierarchy", plot_hierarchy(partition), "Each module lies under the one that holds it."
        ),
        Table(_module_table(partition, 1), "Top modules. Every node is listed in", "modules.csv"),
    ]
    if partition.n_levels > 1:
        blocks.append(
            Table(_module_table(partition, 2), "The largest modules of the second level.")
        )
    return blocks


def _layers(partition: Partition) -> Plot:
    caption = "The top modules that share each layer. A node may change module between layers."
    return Plot("layers", plot_layers(partition), caption)


def _module_table(partition: Partition, level: int) -> pd.DataFrame:
    modules = np.flatnonzero(partition.level == level)
    modules = modules[np.argsort(-partition.flow[modules], kind="stable")[:_MOST_LISTED]]
    members = partition.membership.groupby(partition.ancestors[partition.home, level - 1])
    return pd.DataFrame(
        {
            "module": partition.names[module],
            "flow (%)": 100 * partition.flow[module],
            "exit (%)": 100 * partition.exit[module],
            **_contents(members.get_group(module)),
        }
        for module in modules
    )


def _contents(members: pd.DataFrame) -> dict[str, object]:
    distinct = members.drop_duplicates("node_id")
    contents: dict[str, object] = {"nodes": len(distinct)}
    if "kind" in members:
        kinds = distinct["kind"]
        contents |= {"sites": (kinds == "site").sum(), "taxa": (kinds == "taxon").sum()}
    if "layer_id" in members:
        names = members["layer" if "layer" in members else "layer_id"].to_numpy()
        ends = names[[members["layer_id"].argmin(), members["layer_id"].argmax()]]
        contents["layers"] = " to ".join(map(str, dict.fromkeys(ends)))
    if "kind" in members and (members["kind"] != "site").any():
        members = members[members["kind"] != "site"]
    heaviest = members.groupby("node", sort=False)["flow"].sum().nlargest(5)
    return contents | {"most visited": ", ".join(map(str, heaviest.index))}


def _search_method(result: Regions) -> str:
    if result.trials is None:
        return "We scored a given partition with the map equation, without searching."
    kind = "two-level" if result.two_level else "multilevel"
    origin = " from a given partition" if result.started_from_partition else ""
    seed = f" (seed {result.seed})" if isinstance(result.seed, int) else ""
    return (
        f"We minimised the {kind} map equation (Rosvall and Bergstrom 2008, 2011){origin}, and "
        f"kept the best of {len(result.trials):,} trials{seed}."
    )
