"""Measures of skill."""

import numpy as np

from coenos.arrays import Array, Floats


def share_below(positives: Array, negatives: Array) -> Floats:
    """For each positive score, the share of negative scores below it. Ties count half."""
    ordered = np.sort(negatives, axis=None)
    below = np.searchsorted(ordered, positives, "left")
    return (below + np.searchsorted(ordered, positives, "right")) / (2 * len(ordered))


def auc(positives: Array, negatives: Array) -> float:
    """The chance that a positive outscores a negative; NaN without one of each.

    Examples
    --------
    >>> auc(np.array([0.9, 0.4]), np.array([0.1, 0.4]))
    0.875
    """
    if not (positives.size and negatives.size):
        return float("nan")
    return float(share_below(positives, negatives).mean())


def correlation(first: Array, second: Array) -> float:
    """Pearson's correlation; NaN where either side does not vary."""
    if first.size < 2 or np.ptp(first) == 0 or np.ptp(second) == 0:
        return float("nan")
    return float(np.corrcoef(first.ravel(), second.ravel())[0, 1])


def adjusted_rand_index(first: Array, second: Array) -> float:
    """The agreement of two groupings: 1 if they are the same, and near 0 by chance.

    Examples
    --------
    >>> adjusted_rand_index(np.array([1, 1, 2, 2]), np.array([7, 7, 3, 3]))
    1.0
    """
    from sklearn.metrics import adjusted_rand_score

    return float(adjusted_rand_score(first, second))
