"""The map-equation search beside Infomap. ``main`` takes about 20 minutes, mostly Infomap's."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

INFOMAP = Path(sys.executable).with_name("infomap")
RELAX = ("--multilayer-relax-rate", 0.25, "--multilayer-relax-limit", 2)


def planted_hierarchy(rng, branching=(8, 8, 8), size=30, degree=(10, 3, 1, 0.3)):
    """Nested groups, with ``degree`` links a node in its own group and in each wider one."""
    n = size * int(np.prod(branching))
    widths = size * np.cumprod([1, *branching[::-1]])
    activity = rng.pareto(2.5, n) + 1
    links = []
    for width, mean in zip(widths, degree, strict=True):
        source = rng.choice(n, int(n * mean / 2), p=activity / activity.sum())
        links.append((source, source // width * width + rng.integers(width, size=len(source))))
    source, target = map(np.concatenate, zip(*links, strict=True))
    return pd.DataFrame({"a": source + 1, "b": target + 1, "w": 1})[source != target]


def gradient_table(rng, n_sites=1500, n_taxa=600, width=0.12):
    """A dense table of counts: each taxon has a bell-shaped niche on two gradients."""
    sites, taxa = rng.random((n_sites, 1, 2)), rng.random((n_taxa, 2))
    fit = np.exp(-(((sites - taxa) / (width * rng.lognormal(0, 0.4, (n_taxa, 1)))) ** 2).sum(2) / 2)
    return table_links(rng.poisson(fit * rng.lognormal(1.5, 1, n_taxa)))


def fossil_record(rng, occurrences=1_500_000, n_layers=80, n_regions=8):
    """Collections of about seven genera, which last some stages and keep mostly to one region."""
    n_taxa, per_layer = occurrences // 50, occurrences // n_layers
    origin, life = rng.uniform(-4, n_layers, n_taxa), 1 + rng.exponential(4, n_taxa)
    home, commonness = rng.integers(n_regions, size=n_taxa), rng.lognormal(0, 1.2, n_taxa)
    parts, sites = [], n_taxa
    for layer in range(n_layers):
        alive = np.flatnonzero((origin <= layer) & (layer < origin + life))
        for region in range(n_regions):
            chance = commonness[alive] * np.where(home[alive] == region, 1, 0.03)
            count = per_layer // n_regions
            richness = rng.lognormal(0, 0.8, count // 7)
            site = sites + rng.choice(len(richness), count, p=richness / richness.sum())
            taxon = rng.choice(alive, count, p=chance / chance.sum())
            parts.append(pd.DataFrame({"layer": layer + 1, "a": taxon + 1, "b": site + 1}))
            sites += len(richness)
    return pd.concat(parts).value_counts(sort=False).reset_index()


def table_links(table):
    site, taxon = np.nonzero(table)
    return pd.DataFrame({"a": site + 1, "b": len(table) + taxon + 1, "w": table[site, taxon]})


def write_links(links, path):
    heading = "*Intra\n" if "layer" in links else "*Edges\n"
    path.write_text(heading + links.to_csv(sep=" ", header=False, index=False))
    return path
