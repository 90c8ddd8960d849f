"""How much two partitions of the same nodes differ."""

from typing import Any

import numpy as np

from coenos.arrays import Array
from coenos.errors import InputError
from coenos.regions.analysis.nesting import Nesting
from coenos.regions.partition import Partition


def jaccard_distance(first: Any, second: Any) -> float:
    """The weighted Jaccard distance (Calatayud et al. 2019): 0 for the same modules, at most 1.

    Every module, at every level, is matched with the other partition's most similar one and
    weighs as many nodes as it holds.

    Parameters
    ----------
    first, second
        Each a `Partition`, a label for each node, or nodes by levels with 0 below the lowest.

    Examples
    --------
    >>> jaccard_distance(["a", "a", "b", "b"], [1, 1, 1, 1])
    0.5
    """
    ours, theirs = Nesting.of(first), Nesting.of(second)
    found = ours.match(theirs)
    there = np.average(found.similarity[1:], weights=ours.sizes[1:])
    back = np.average(found.reverse[1:], weights=theirs.sizes[1:])
    return float(1 - (there + back) / 2)


def adjusted_mutual_information(first: Any, second: Any, *, level: int = 1) -> float:
    """The agreement at one level (Vinh et al. 2009): 1 for the same modules, near 0 by chance.

    Parameters
    ----------
    first, second
        Each a `Partition`, or a label for each node.
    level : int
        Where a `Partition` is cut: 1 for the top modules, -1 for the lowest.

    Examples
    --------
    >>> adjusted_mutual_information(["a", "a", "b", "b"], [2, 2, 1, 1])
    1.0
    """
    from sklearn.metrics import adjusted_mutual_info_score

    ours, theirs = _labels(first, level), _labels(second, level)
    if ours.ndim != 1 or ours.shape != theirs.shape:
        raise InputError(
            f"The labels have the shapes {ours.shape} and {theirs.shape}. "
            "Give one label for each node, of the same nodes."
        )
    return float(adjusted_mutual_info_score(ours, theirs))


def _labels(modules: Any, level: int) -> Array:
    return modules.at_level(level) if isinstance(modules, Partition) else np.asarray(modules)
