"""How well one taxon's predictions match its records."""

import numpy as np

from coenos.arrays import Array, Floats
from coenos.validation.metrics import correlation

_SUREST = 1e-7  # single precision cannot tell a probability nearer to 1


def log_loss(present: Array, probabilities: Floats) -> float:
    """The mean negative log probability of what was recorded."""
    chances = np.where(present, probabilities, 1 - probabilities)
    return float(-np.log(np.maximum(chances, _SUREST)).mean()) if len(chances) else np.nan


def tjur_r2(present: Array, probabilities: Floats) -> float:
    """The mean probability at presences minus that at absences; NaN without one of each.

    Examples
    --------
    >>> tjur_r2(np.array([True, False, False]), np.array([0.75, 0.5, 0.0]))
    0.5
    """
    if present.all() or not present.any():
        return np.nan
    return float(probabilities[present].mean() - probabilities[~present].mean())


def rmse(observed: Floats, expected: Floats) -> float:
    return float(np.sqrt(np.mean((observed - expected) ** 2))) if len(observed) else np.nan


def signed_r2(observed: Floats, expected: Floats) -> float:
    """The squared correlation, with the correlation's sign."""
    r = correlation(observed, expected)
    return r * abs(r)
