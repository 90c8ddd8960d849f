"""Priors for incomplete data: weak links between nodes that sampling left unlinked."""

import numpy as np
from scipy import sparse

from coenos.arrays import Array, Ints
from coenos.regions.flow import Weights, indicator, reciprocal, scale_rows


def uniform_prior(links: sparse.csr_array, strength: float) -> Weights:
    """``links`` with (ln N / N) u_a u_b / mean weight added to every pair; u is a node's mean."""
    size = links.shape[0]
    scale = strength * np.log(size) / size / links.data.mean()
    out, into = _mean_weights(links), _mean_weights(links.T.tocsr())
    return Weights(links, sparse.csr_array(scale * out[:, None]), sparse.csr_array(into[:, None]))


def structured_prior(
    links: sparse.csr_array, first_side: Array | None, layers: Ints | None, strength: float
) -> Weights:
    """``links`` with a prior between the sites and the taxa of each layer."""
    size = links.shape[0]
    layer = np.zeros(size, int) if layers is None else np.unique(layers, return_inverse=True)[1]
    group, partner = layer, layer
    if first_side is not None:
        group, partner = 2 * layer + first_side, 2 * layer + ~first_side
    out, into = links.sum(axis=1), links.sum(axis=0)
    total = np.bincount(partner, into)
    return Weights(
        links,
        scale_rows(indicator(group), strength * out),
        scale_rows(indicator(partner), into * reciprocal(total)[partner]),
    )


def _mean_weights(links: sparse.csr_array) -> Array:
    degree = np.diff(links.indptr)
    mean: Array = links.sum(axis=1) * reciprocal(degree)
    mean[degree == 0] = links.data.min()
    return mean
