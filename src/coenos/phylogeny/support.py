"""From reference taxa and a setting to the probability that a query belongs on each edge."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Literal

import numpy as np

from coenos.arrays import Array, Floats, Ints
from coenos.errors import InputError, require_at_least
from coenos.phylogeny.brownian import Blocks, Pruned, distinct_rows, prune
from coenos.phylogeny.characters import Characters
from coenos.phylogeny.covariance import Spectrum, fill_gaps
from coenos.phylogeny.edges import EdgeLikelihoods, Timeline, edge_likelihoods

Scale = Literal["each", "common", "specimens"]

LEAST_NOISE = 1e-9  # of the tree's height; keeps tips at one point from being singular
_NOISE_LEVELS = (1e-4, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0)


@dataclass(frozen=True)
class Setting:
    """One model for placement. The defaults are plain Brownian motion with one rate.

    Attributes
    ----------
    scale : {"common", "each", "specimens"}
        Characters share their units; or each is divided by its own rate; or they are measured
        against the covariance between specimens of one taxon.
    shrinkage : float
        How far the evolutionary covariance is drawn towards that scale. At 1 it is ignored.
    noise : float or None
        Variance at a tip that is not inherited, as a share of what evolves from root to tip.
        None estimates it by restricted maximum likelihood.
    freedom : float
        Degrees of freedom of Student's t, which lets a query's own lineage run fast or slow.
    power : float
        The likelihood is raised to this power.
    length_power, recency : float
        An edge's prior is its length to the first, times exp(-recency * speciation rate * age).
    doubt : float
        The share of support that stays spread like the prior, whatever the characters say.
    """

    scale: Scale = "common"
    shrinkage: float = 1.0
    noise: float | None = 0.0
    freedom: float = math.inf
    power: float = 1.0
    length_power: float = 1.0
    recency: float = 0.0
    doubt: float = 0.0

    def __post_init__(self) -> None:
        require_at_least(0, noise=self.noise or 0, power=self.power, recency=self.recency)
        if not (0 < self.shrinkage <= 1 and 0 <= self.doubt <= 1 and self.freedom > 0):
            raise InputError("Give a shrinkage in (0, 1], a doubt in [0, 1] and a freedom above 0.")
        if self.scale not in {"each", "common", "specimens"}:
            raise InputError(f'scale is "{self.scale}"; give "each", "common" or "specimens".')


@dataclass(frozen=True)
class Queries:
    values: Floats
    ages: Floats
    counts: Ints  # of specimens

    def take(self, rows: Ints | slice) -> "Queries":
        return Queries(self.values[rows], self.ages[rows], self.counts[rows])


@dataclass(frozen=True)
class View:
    """The reference as some queries see it: through the characters that they have, whitened."""

    rows: Ints
    timeline: Timeline
    pruned: Pruned
    values: Floats
    ages: Floats
    noise: Floats

    def likelihoods(self, freedom: float, powers: Floats) -> EdgeLikelihoods:
        arrays = self.values, self.ages, self.noise
        return edge_likelihoods(self.timeline, self.pruned, *arrays, freedom=freedom, powers=powers)

    def nearest_tips(self) -> Ints:
        """For each query, the tip that differs least from it, over the characters of both."""
        blocks = self.pruned.blocks
        known = ~np.repeat(blocks.missing, np.diff(blocks.starts), axis=1)
        values = self.values[:, blocks.order]
        squares = values**2 @ known.T - 2 * values @ blocks.values.T + np.sum(blocks.values**2, 1)
        shared = known.sum(axis=1)
        return np.asarray(np.where(shared > 0, squares / np.maximum(shared, 1), np.inf).argmin(1))


class Reference:
    """The known taxa on their tree, with their characters on one scale."""

    def __init__(
        self, timeline: Timeline, known: Characters, scale: Scale, noise: float | None
    ) -> None:
        self.timeline, self._known, self._scale = timeline, known, scale
        self.columns = known.varying()
        values = known.means[:, self.columns]
        self._centre, self._spread = np.nanmean(values, axis=0), np.ones(len(self.columns))
        self._height = float(np.ptp(timeline.ages))
        if scale != "common":
            self._spread = np.nanstd(values, axis=0)
        if noise is None and len(self.columns):
            noise = self._likeliest_noise(Blocks.of(self._scaled(known.means)))
        self.noise = max(noise or 0, LEAST_NOISE)
        self._deviations = known.deviations()[:, self.columns]
        if scale != "common" and len(self.columns):
            blocks = Blocks.of(values - self._centre)
            self._spread = np.sqrt(prune(timeline.tree, blocks, self._tip_noise).rates())
        self._deviations /= self._spread
        self._values = self._scaled(known.means)
        self._spectra = lru_cache(maxsize=4)(self._decompose)

    def views(self, queries: Queries, shrinkage: float) -> Iterator[View]:
        """One view for each pattern of missing values. A query with no values gets none."""
        values = self._scaled(queries.values)
        for rows in distinct_rows(np.isnan(values)):
            seen = np.flatnonzero(~np.isnan(values[rows[0]]))
            if len(seen):
                whiten = self._whitener(seen, shrinkage)
                reference = self._values[:, seen]
                if shrinkage < 1 or self._scale == "specimens":
                    reference = np.where(np.isnan(reference), np.nan, whiten(self._filled[:, seen]))
                deviations = whiten(self._deviations[:: 1 + len(self._deviations) // 200, seen])
                pruned, noise = self._prune(reference, deviations, queries.counts[rows])
                own = whiten(values[np.ix_(rows, seen)])
                yield View(rows, self.timeline, pruned, own, queries.ages[rows], noise)

    @property
    def _tip_noise(self) -> float:
        return self.noise * self._height

    @cached_property
    def _filled(self) -> Floats:
        """Gaps are filled only so that the known values can be decorrelated. They stay gaps."""
        return fill_gaps(self.timeline.tree, self._values, self._tip_noise)

    @cached_property
    def _contrasts(self) -> Floats:
        return prune(self.timeline.tree, Blocks.of(self._filled), self._tip_noise).contrasts()

    def _scaled(self, values: Floats) -> Floats:
        return np.asarray((values[:, self.columns] - self._centre) / self._spread)

    def _likeliest_noise(self, blocks: Blocks) -> float:
        def fit(level: float) -> float:
            pruned = prune(self.timeline.tree, blocks, level * self._height)
            if self._scale == "common":
                return pruned.log_likelihood(pruned.rate)
            n_contrasts = np.isfinite(self._known.means[:, self.columns]).sum(axis=0) - 1
            return float(-pruned.log_variances - n_contrasts @ np.log(pruned.rates()))

        return max(_NOISE_LEVELS, key=fit)

    def _whitener(self, seen: Ints, shrinkage: float) -> "_Whitener":
        steps = []
        if self._scale == "specimens":
            within = self._spectra(seen.tobytes(), False)
            steps.append((within, max(within.best_shrinkage, 0.01)))
        if shrinkage < 1:
            steps.append((self._spectra(seen.tobytes(), True), shrinkage))
        return _Whitener(steps)

    def _decompose(self, columns: bytes, between_taxa: bool) -> Spectrum:
        seen = np.frombuffer(columns, np.intp)
        if between_taxa:
            return Spectrum.of(self._whitener(seen, 1.0)(self._contrasts[:, seen]))
        if not len(self._deviations):
            raise InputError('The scale "specimens" needs several rows for some reference taxa.')
        return Spectrum.of(self._deviations[:, seen])

    def _prune(self, values: Floats, deviations: Floats, counts: Ints) -> tuple[Pruned, Floats]:
        """The messages, and the queries' noise. A mean of many specimens has less of it."""
        tree, blocks = self.timeline.tree, Blocks.of(values)
        pruned = prune(tree, blocks, self._tip_noise)
        if not len(deviations):
            return pruned, np.full(len(counts), self._tip_noise)
        within, sizes = np.mean(deviations**2) / pruned.rate, np.maximum(self._known.counts, 1)
        lasting = max(self._tip_noise - within * np.mean(1 / sizes), LEAST_NOISE * self._height)
        return prune(tree, blocks, lasting + within / sizes), lasting + within / counts


@dataclass(frozen=True)
class _Whitener:
    steps: list[tuple[Spectrum, float]]

    def __call__(self, rows: Floats) -> Floats:
        for spectrum, shrinkage in self.steps:
            rows = spectrum.whiten(rows, shrinkage)
        return rows


@dataclass(frozen=True)
class Support:
    """A row a query. The first two have a column for each edge."""

    probabilities: Floats
    attachment_ages: Floats
    nearest: Ints  # the node of the most similar tip, or -1 for a query without values


class Model:
    """The reference under several settings, whose posteriors are averaged."""

    def __init__(self, timeline: Timeline, known: Characters, settings: Sequence[Setting]) -> None:
        self.timeline, self.settings = timeline, settings
        kinds = {(setting.scale, setting.noise) for setting in settings}
        self._references = {kind: Reference(timeline, known, *kind) for kind in kinds}

    def support(self, queries: Queries) -> Support:
        young, widths = self.timeline.spans(queries.ages)
        total, moment = np.zeros_like(young), np.zeros_like(young)
        nearest = np.full(len(young), -1)
        for setting in self.settings:
            shares = edge_priors(self.timeline, queries.ages, setting.length_power, setting.recency)
            ages, power = young + widths / 2, np.array([float(setting.power)])
            reference = self._references[setting.scale, setting.noise]
            for view in reference.views(queries, setting.shrinkage):
                found = view.likelihoods(setting.freedom, power)
                likelihoods = relative(found.log_means[:, 0])
                shares[view.rows] = posterior(shares[view.rows], likelihoods, setting.doubt)
                ages[view.rows] = found.ages
                if setting is self.settings[0]:
                    nearest[view.rows] = self.timeline.tree.tips[view.nearest_tips()]
            total += shares
            moment += shares * ages
        ages = np.clip(moment / np.maximum(total, 1e-300), young, young + widths)
        return Support(total / len(self.settings), ages, nearest)


def set_sizes(ranked: Floats, level: float) -> Ints:
    """How many edges each row needs to reach ``level``, given its support in falling order."""
    return np.asarray(1 + np.sum(ranked.cumsum(axis=1)[:, :-1] < level, axis=1))


def edge_priors(
    timeline: Timeline, ages: Floats, length_power: float = 1.0, recency: float = 0.0
) -> Floats:
    """The prior of each edge, for a query of each age. By default it is even along branches."""
    distinct, back = np.unique(ages, return_inverse=True)
    young, widths = timeline.spans(distinct)
    weights = np.where(widths > 0, widths**length_power, 0)
    if recency:
        decay = recency * max(timeline.tree.n_tips - 2, 1) / timeline.tree.lengths[1:].sum()
        folds = np.maximum(decay * widths, 1e-12)
        lag = np.minimum(decay * (young - distinct[:, None]), 30)
        weights *= np.exp(-lag) * -np.expm1(-folds) / folds
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))[back]


def posterior(priors: Array, likelihoods: Array, doubt: float) -> Floats:
    """Support along the last axis, from priors and from `relative` likelihoods."""
    support = priors * likelihoods
    support *= (1 - doubt) / support.sum(axis=-1, keepdims=True)
    return np.asarray(support + doubt * priors)


def relative(log_likelihoods: Floats) -> Floats:
    """Likelihoods as shares of the greatest along the last axis."""
    return np.asarray(np.exp(log_likelihoods - log_likelihoods.max(axis=-1, keepdims=True)))
