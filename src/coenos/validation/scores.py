"""How well one taxon's predictions match its records."""

import numpy as np
from scipy.special import expit, logit

from coenos.arrays import Array, Floats
from coenos.validation.metrics import correlation

_SUREST = 1e-7  # single precision cannot tell a probability nearer to 1


def log_loss(present: Array, probabilities: Floats) -> float:
    """The mean negative log probability of what was recorded."""
    return float(log_losses(present, probabilities).mean()) if len(present) else np.nan


def log_losses(present: Array, probabilities: Floats) -> Floats:
    """The negative log probability of each record."""
    return -np.log(np.maximum(np.where(present, probabilities, 1 - probabilities), _SUREST))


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


def calibration_slope(present: Array, probabilities: Floats) -> float:
    """The slope of the records on the predicted logits: under 1, the model is too sure.

    It is NaN where the predictions separate the records, or do not vary.
    """
    logits = logit(probabilities.clip(_SUREST, 1 - _SUREST))
    if present.all() or not present.any() or np.ptp(logits) < 1e-9:
        return np.nan
    terms, line = np.array([np.ones(len(logits)), logits - logits.mean()]), np.zeros(2)
    for _ in range(20):
        p = expit(line @ terms)
        bend = (terms * (p * (1 - p))) @ terms.T + 1e-12 * np.eye(2)
        line += (step := np.linalg.solve(bend, terms @ (present - p)))
        if abs(step).max() < 1e-5:
            return float(line[1])
    return np.nan


def rmse(observed: Floats, expected: Floats) -> float:
    return float(np.sqrt(np.mean((observed - expected) ** 2))) if len(observed) else np.nan


def signed_r2(observed: Floats, expected: Floats) -> float:
    """The squared correlation, with the correlation's sign."""
    r = correlation(observed, expected)
    return r * abs(r)
