"""Which specimens belong to no known taxon, and which of those belong together."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform
from scipy.special import entr

from coenos.arrays import Floats, Ints
from coenos.specimens.fusion import Evidence
from coenos.validation.metrics import adjusted_rand_index

Measure = Literal["best", "distance", "entropy"]

_CUTS = np.linspace(0.05, 1.0, 39)
_USUAL_CUT = 0.6
_MOST_LINKED = 3000  # linking takes a number for each pair


@dataclass(frozen=True)
class Novelty:
    """A score that is higher for novel specimens, and the threshold at which it flags them.

    "distance" is a weighted sum of the two distances in `Evidence`, in standard deviations
    above the mean of held-out specimens of known taxa. "entropy" is in nats.
    """

    measure: Measure
    slopes: Sequence[float] = (1.0, 0.0)
    offset: float = 0.0
    threshold: float = np.inf

    @classmethod
    def scaled(cls, measure: Measure, known: Floats, n_taxa: int) -> "Novelty":
        # With one of two taxa left out there is no discriminant on which to set a threshold.
        slopes = np.array([n_taxa > 2, 0.3]) / np.maximum(known.std(axis=0), 1e-9)
        slopes /= max(np.std(known @ slopes), 1e-3)
        return cls(measure, slopes.tolist(), float(np.mean(known @ slopes)))

    def score(self, evidence: Evidence, weights: Floats) -> Floats:
        if self.measure == "entropy":
            return np.asarray(entr(evidence.probabilities(weights)).sum(axis=1))
        return np.asarray(evidence.distances @ np.array(self.slopes) - self.offset)


def index_of_union(sensitivity: Floats, specificity: Floats) -> int:
    """The point of a ROC curve whose sensitivity and specificity both lie nearest its area.

    Among equals it takes the one where the two differ least (Unal 2017).
    """
    area = abs(float(np.trapezoid(sensitivity, specificity)))
    index = np.abs(sensitivity - area) + np.abs(specificity - area)
    return int(np.lexsort((np.abs(sensitivity - specificity), index.round(12)))[0])


def find_threshold(novel: Floats, known: Floats) -> float:
    """The index-of-union threshold, halfway between the two scores that it parts.

    Examples
    --------
    >>> find_threshold(np.array([5.0, 6.0]), np.array([1.0, 2.0, 3.0]))
    4.0
    """
    scores = np.unique(np.concatenate([novel, known]))
    cuts = np.concatenate([scores[:1], (scores[1:] + scores[:-1]) / 2, scores[-1:] + 1])
    below = [np.searchsorted(np.sort(own), cuts) / len(own) for own in (novel, known)]
    return float(cuts[index_of_union(1 - below[0], below[1])])


def group_morphotypes(rows: Floats, cut: float) -> Ints:
    """Groups by average linkage of rows of unit length, counted from 1, the largest first."""
    if len(rows) < 2:
        return np.ones(len(rows), np.intp)
    step = -(-len(rows) // _MOST_LINKED)
    groups = hierarchy.fcluster(_linkage(rows[::step]), cut, "distance") - 1
    if step > 1:
        means = [rows[::step][groups == group].mean(axis=0) for group in range(groups.max() + 1)]
        groups = np.argmax(rows @ np.transpose(means), axis=1)
    rank = np.argsort(np.argsort(-np.bincount(groups), kind="stable"))
    return np.asarray(rank[groups] + 1)


def agreement_by_cut(rows: Floats, taxa: Ints) -> Floats:
    """How well the groups at each possible cut match the taxa."""
    step = -(-len(rows) // _MOST_LINKED)
    linkage = _linkage(rows[::step])
    cuts = (hierarchy.fcluster(linkage, cut, "distance") for cut in _CUTS)
    return np.array([adjusted_rand_index(taxa[::step], groups) for groups in cuts])


def choose_cut(agreements: Sequence[Floats]) -> tuple[float, float]:
    """The cut that suits left-out taxa best, and each trial's agreement under the others' cut."""

    def best(curves: Floats) -> int:
        total = curves.sum(axis=0)
        return int(np.median(np.flatnonzero(total >= total.max() - 0.01 * len(curves))))

    if not agreements:
        return _USUAL_CUT, np.nan
    curves = np.array(agreements)
    held = [own[best(np.delete(curves, at, axis=0))] for at, own in enumerate(curves)]
    return float(_CUTS[best(curves)]), float(np.mean(held)) if len(held) > 1 else np.nan


def _linkage(rows: Floats) -> Floats:
    distances = squareform(np.maximum(1 - rows @ rows.T, 0), checks=False)
    return np.asarray(hierarchy.average(distances))
