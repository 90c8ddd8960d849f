"""Which sites are held out together."""

import numpy as np
import pandas as pd

from coenos.arrays import Array, Ints
from coenos.errors import InputError, require_at_least
from coenos.parallel import Seed, generator


def grouped_folds(groups: Array, n_folds: int, *, seed: Seed) -> Ints:
    """Each site's fold. A group stays whole, and folds are about equal in size.

    There are fewer folds if there are fewer groups.

    Examples
    --------
    >>> folds = grouped_folds(np.array(list("aabbbc")), 2, seed=0)
    >>> np.bincount(folds).tolist(), bool(folds[0] == folds[1] == folds[5])
    ([3, 3], True)
    """
    require_at_least(2, folds=n_folds)
    codes: Ints = pd.factorize(groups, use_na_sentinel=False)[0]
    sizes = np.bincount(codes)
    if len(sizes) < 2:
        raise InputError("All sites are in one group, so none can be held out. Choose another.")
    shuffled = generator(seed).permutation(len(sizes))
    fold_of, filled = np.zeros(len(sizes), np.intp), np.zeros(n_folds)
    for group in shuffled[np.argsort(-sizes[shuffled], kind="stable")]:
        fold_of[group] = np.argmin(filled)
        filled[fold_of[group]] += sizes[group]
    return fold_of[codes]


def random_folds(n_sites: int, n_folds: int, *, seed: Seed) -> Ints:
    """Each site's fold, at random."""
    return grouped_folds(np.arange(n_sites), n_folds, seed=seed)
