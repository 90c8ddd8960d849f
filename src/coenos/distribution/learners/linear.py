"""Logistic regressions of all taxa at once: on the covariates, or on a Gaussian process's basis."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.special import logit

from coenos.arrays import Floats, Ints
from coenos.distribution.learners.base import PresenceModel
from coenos.distribution.learners.inputs import Sample, fit_warp, prevalence, warp
from coenos.distribution.learners.trees import relevance
from coenos.errors import require_at_least
from coenos.io.storage import State

_BLOCK = 1_000_000  # numbers held at once for the Hessians
_LANDMARKS = 400
_MOST_SQUARES = 60
_LENGTH, _AMPLITUDE = 0.85, 2.5  # in standard deviations, and logits; the latter is only a start
_ROUNDS = 8


def sigmoid(linear: Floats) -> Floats:
    """Several times faster than SciPy's, in single precision."""
    return np.asarray(1 / (1 + np.exp(-linear.clip(-30, 30))))


@dataclass(eq=False, repr=False, kw_only=True)
class GLM(PresenceModel):
    """Logistic regression. See `PresenceModel` for the settings that all models share.

    Parameters
    ----------
    hierarchical : bool
        By default the taxa's coefficients share a prior, which steadies the rare ones; skewed
        covariates are drawn in and each also has a square. False gives R's ``glm``.
    """

    name: ClassVar[str] = "glm"

    hierarchical: bool = True

    def learn(self, sample: Sample, rng: np.random.Generator) -> State:
        if not self.hierarchical:
            return State({}, {"beta": _unpenalised(_with_intercept(sample.x), sample.y)})
        state = fit_warp(sample.x)
        z = warp(state, sample.x)
        curved = (np.diff(np.sort(z, axis=0), axis=0) > 0).sum(axis=0) > 1
        curved &= np.cumsum(curved) <= _MOST_SQUARES
        state = State({}, {**state.arrays, "curved": curved})
        variances = np.repeat([2.0, 0.5], [z.shape[1], curved.sum()]) / z.shape[1]
        beta = _pooled(self._basis(state, sample.x), sample.y, variances)
        return State({}, {**state.arrays, "beta": beta})

    def chances(self, state: State, x: Floats) -> Floats:
        basis = self._basis(state, x) if self.hierarchical else _with_intercept(x)
        return sigmoid(basis @ state.arrays["beta"])

    def _basis(self, state: State, x: Floats) -> Floats:
        z = warp(state, x)
        return _with_intercept(z, z[:, state.arrays["curved"]].clip(-3, 3) ** 2 - 1)


@dataclass(eq=False, repr=False, kw_only=True)
class GaussianProcess(PresenceModel):
    """A low-rank Gaussian process for each taxon, under a prior that the taxa share.

    The kernel is linear plus Matern 3/2, and shortest along the covariates that matter most.

    Parameters
    ----------
    rank : int, optional
        The number of basis functions. By default more where there are few taxa.
    """

    name: ClassVar[str] = "gp"

    rank: int | None = None

    def learn(self, sample: Sample, rng: np.random.Generator) -> State:
        n_sites, n_taxa = sample.y.shape
        usual = int(min(np.clip(56 * (100 / n_taxa) ** 0.35, 40, 200), 10 + n_sites / 4))
        require_at_least(1, rank=(rank := usual if self.rank is None else self.rank))
        state = fit_warp(sample.x)
        z = warp(state, sample.x)
        weights = relevance(z, sample.y, rng) ** 1.3
        weights /= weights.sum()
        scales = (np.sqrt(3 * weights) / _LENGTH).astype(np.float32)
        marks = z[rng.permutation(n_sites)[: max(min(_LANDMARKS, 3 * rank), rank)]] * scales
        values, vectors = np.linalg.eigh(_matern(marks, marks).astype(float))
        kept = np.flatnonzero(values > 1e-4)[-rank:]
        axes = (vectors[:, kept] / np.sqrt(values[kept])).astype(np.float32)
        centres = (_matern(z * scales, marks) @ axes).mean(axis=0)
        arrays = {
            **state.arrays,
            "scales": scales,
            "marks": marks,
            "axes": axes,
            "centres": centres,
        }
        variances = np.r_[2 * weights, np.full(len(kept), _AMPLITUDE**2)]
        beta = _pooled(self._basis(State({}, arrays), sample.x), sample.y, variances, len(kept))
        return State({}, {**arrays, "beta": beta})

    def chances(self, state: State, x: Floats) -> Floats:
        return sigmoid(self._basis(state, x) @ state.arrays["beta"])

    def _basis(self, state: State, x: Floats) -> Floats:
        z, arrays = warp(state, x), state.arrays
        near = _matern(z * arrays["scales"], arrays["marks"])
        return _with_intercept(z, near @ arrays["axes"] - arrays["centres"])


def _matern(first: Floats, second: Floats) -> Floats:
    squares = (first**2).sum(axis=1)[:, None] + (second**2).sum(axis=1) - 2 * first @ second.T
    distances = np.sqrt(squares.clip(0))
    return np.asarray((1 + distances) * np.exp(-distances))


def _with_intercept(*parts: Floats) -> Floats:
    return np.hstack([np.ones((len(parts[0]), 1), parts[0].dtype), *parts])


def _slopes(basis: Floats, y: Floats, beta: Floats) -> tuple[Floats, Floats]:
    """The log likelihood's gradient (taxon, term) and negative Hessian (taxon, term, term)."""
    p, seen = sigmoid(beta.astype(basis.dtype) @ basis.T), ~np.isnan(y.T)
    roots, size = np.sqrt(p * (1 - p) * seen), max(_BLOCK // basis.size, 1)
    hessians = np.empty((len(beta), basis.shape[1], basis.shape[1]))
    across = np.ascontiguousarray(basis.T)
    for start in range(0, len(beta), size):
        scaled = across * roots[start : start + size, None, :]
        hessians[start : start + size] = scaled @ scaled.transpose(0, 2, 1)
    return np.where(seen, y.T - p, 0) @ basis, hessians


def _damped(
    basis: Floats, y: Floats, beta: Floats, step: Floats, cost: Callable[[Floats], Any]
) -> Floats:
    """``beta + step``, with each taxon's step halved until its objective does not rise."""

    def objective(trial: Floats, taxa: Ints) -> Floats:
        wrong = (trial.astype(basis.dtype) @ basis.T) * np.nan_to_num(1 - 2 * y.T[taxa])
        losses = wrong.clip(0) + np.log1p(np.exp(-abs(wrong)))
        return np.asarray(losses.sum(axis=1, dtype=float) + cost(trial))

    taxa = np.arange(len(beta))
    before = objective(beta, taxa) + 1e-3
    for _ in range(12):
        taxa = taxa[objective(beta[taxa] + step[taxa], taxa) > before[taxa]]
        if not len(taxa):
            break
        step[taxa] /= 2
    return beta + step


def _unpenalised(basis: Floats, y: Floats) -> Floats:
    beta: Floats = np.zeros((y.shape[1], basis.shape[1]))
    for _ in range(25):
        gradient, hessians = _slopes(basis, y, beta)
        step = np.linalg.solve(hessians + 1e-8 * np.eye(basis.shape[1]), gradient[..., None])
        beta = _damped(basis, y, beta, step[..., 0], lambda trial: 0)
        if abs(step).max() < 1e-7:
            break
    return beta.T


def _pooled(basis: Floats, y: Floats, variances: Floats, n_tied: int = 0) -> Floats:
    """Coefficients (term, taxon) under a normal prior that is learnt from all taxa.

    Each round is a Newton step for every taxon, then an EM step for the prior under the Laplace
    approximation. Its covariance is shrunk to a diagonal, on which the last ``n_tied`` terms
    share one variance.
    """
    n_taxa, n_terms = y.shape[1], basis.shape[1]
    beta: Floats = np.zeros((n_taxa, n_terms))
    beta[:, 0] = logit(prevalence(y))
    start = np.r_[beta[:, 0].var() + 2, variances]
    mean, covariance = beta.mean(axis=0), np.diag(start)
    for _ in range(_ROUNDS):
        precision = np.linalg.inv(covariance)
        gradient, hessians = _slopes(basis, y, beta)
        spreads = np.linalg.inv(hessians + precision)
        step = (spreads @ (gradient - (beta - mean) @ precision)[..., None])[..., 0]

        def cost(trial: Floats, mean: Floats = mean, precision: Floats = precision) -> Floats:
            return np.asarray(0.5 * (((trial - mean) @ precision) * (trial - mean)).sum(axis=1))

        beta = _damped(basis, y, beta, step, cost)
        mean = beta.sum(axis=0) / np.r_[n_taxa, np.full(n_terms - 1, n_taxa + 3)]
        apart = beta - mean
        scatter = apart.T @ apart + spreads.sum(axis=0)
        diagonal = (np.diag(scatter) + 2 * start) / (n_taxa + 2)
        if n_tied:  # MacKay's update, which is quicker than EM's
            tied = slice(n_terms - n_tied, None)
            learnt = n_taxa * n_tied - np.diag(spreads.sum(axis=0) @ precision)[tied].sum()
            diagonal[tied] = ((apart[:, tied] ** 2).sum() + 3 * start[-1]) / (max(learnt, 0) + 3)
        share = n_taxa / (n_taxa + 0.7 * n_terms)
        covariance = share * scatter / n_taxa + (1 - share) * np.diag(diagonal)
    return beta.T.astype(np.float32)
