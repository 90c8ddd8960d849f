"""A network that turns features into characters whose distances follow the tree."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd

from coenos.arrays import Array, Floats, Ints
from coenos.specimens.features import Features
from coenos.specimens.fusion import unit_rows
from coenos.specimens.heads import SHRINKAGE, leading_directions
from coenos.tree import Tree

_COMPONENTS, _WIDTHS = 128, (384, 256, 64)
_STEPS, _BATCH, _RATE, _DECAY, _DROPOUT, _JITTER = 400, 192, 3e-3, 1e-4, 0.2, 0.4
_FARTHEST = 1.2  # the cosine distance of the least related taxa
_START = {"patches": -1.0}  # patches say less about kinship than about identity


@dataclass(frozen=True)
class Embedding:
    """Each view is reduced to components and weighted; three layers then give unit vectors.

    Training makes the cosine distance of two specimens follow the patristic distance of their
    taxa. That is half their squared distance, which Brownian motion makes grow with time.
    """

    views: Sequence[str]
    arrays: Mapping[str, Array]

    @classmethod
    def fit(
        cls, features: Features, rows: Ints, tips: Ints, tree: Tree, rng: np.random.Generator
    ) -> Self:
        """Train on some rows. ``tips`` has each specimen's position among the tree's tips."""
        seen, taxa = np.unique(tips[rows], return_inverse=True)
        shared = tree.covariance(seen)
        distances = np.diag(shared)[:, None] + np.diag(shared) - 2 * shared
        arrays = {}
        for view, own in features.items():
            arrays[f"{view} centre"], arrays[f"{view} axes"] = _components(own[rows], taxa, rng)
        inputs, owners = cls([*features], arrays)._inputs(features)
        start = np.array([_START.get(view, 0) for view in features], np.float32)
        targets = _FARTHEST * distances / max(distances.max(), 1e-300)
        return cls([*features], arrays | _train(inputs[rows], owners, start, taxa, targets, rng))

    @property
    def view_weights(self) -> dict[str, float]:
        weights = np.exp(self.arrays["views"])
        return dict(zip(self.views, (weights / weights.sum()).tolist(), strict=True))

    def table(self, features: Features, index: pd.Index) -> pd.DataFrame:
        """The characters of specimens."""
        inputs, owners = self._inputs(features)
        weights = np.array([*self.view_weights.values()], np.float32)
        return self.labelled(unit_rows(_forward(inputs * weights[owners], self.arrays)), index)

    @staticmethod
    def labelled(values: Floats, index: pd.Index) -> pd.DataFrame:
        return pd.DataFrame(values, index, [f"c{at + 1}" for at in range(values.shape[1])])

    def _inputs(self, features: Features) -> tuple[Floats, Ints]:
        """The components of all views, and the view that each belongs to."""
        parts = []
        for view in self.views:
            centre, axes = self.arrays[f"{view} centre"], self.arrays[f"{view} axes"]
            own = (features[view][:, -len(centre) :].astype(np.float32) - centre) @ axes
            parts.append(unit_rows(own) * np.float32(_COMPONENTS**0.5))
        owners = np.repeat(np.arange(len(parts)), [part.shape[1] for part in parts])
        return np.hstack(parts), owners


def _components(features: Floats, taxa: Ints, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Principal components, scaled against the variation within taxa.

    Only the later half of the features is used: a backbone's early layers see mostly stain.
    """
    rows = features[:, features.shape[1] // 2 :].astype(np.float32)
    centre, variance = rows.mean(axis=0), rows.var(axis=0)
    scale = np.sqrt(variance + 1e-3 * variance.mean() + 1e-12)
    rows = (rows - centre) / scale
    axes = leading_directions(rows, min(_COMPONENTS, len(rows) // 2), rng)[0]
    scores = pd.DataFrame(rows @ axes)
    within = (scores - scores.groupby(taxa).transform("mean")).to_numpy()
    values, turn = np.linalg.eigh(within.T @ within)
    values = (1 - SHRINKAGE) * values.clip(0) / max(values.mean(), 1e-12) + SHRINKAGE
    return centre, (axes @ turn / np.sqrt(values) / scale[:, None]).astype(np.float32)


def _forward(rows: Any, layers: Mapping[str, Any], kept: Any = 1) -> Any:
    """The layers, for NumPy and torch alike. ``kept`` is the dropout mask."""
    rows = (rows @ layers["weights 0"] + layers["biases 0"]).clip(min=0) * kept
    rows = (rows @ layers["weights 1"] + layers["biases 1"]).clip(min=0)
    return rows @ layers["weights 2"] + layers["biases 2"]


def _train(
    inputs: Floats,
    owners: Ints,
    start: Floats,
    taxa: Ints,
    targets: Floats,
    rng: np.random.Generator,
) -> dict[str, Array]:
    import torch

    arrays = {"views": start}
    for at, (before, after) in enumerate(pairwise((inputs.shape[1], *_WIDTHS))):
        arrays[f"weights {at}"] = rng.uniform(-1, 1, (before, after)) / before**0.5
        arrays[f"biases {at}"] = np.zeros(after)
    layers = {name: torch.tensor(own).float().requires_grad_() for name, own in arrays.items()}
    optimiser = torch.optim.Adam(layers.values(), _RATE, weight_decay=_DECAY, fused=True)
    draws = torch.Generator().manual_seed(int(rng.integers(2**31)))
    chances = 1 / np.bincount(taxa)[taxa]  # every taxon counts alike
    batches = rng.choice(len(taxa), (_STEPS, _BATCH), p=chances / chances.sum())
    for step, batch in enumerate(batches):
        rows = torch.from_numpy(inputs[batch])
        rows += _JITTER * torch.randn(rows.shape, generator=draws)
        kept = (torch.rand(_BATCH, _WIDTHS[0], generator=draws) > _DROPOUT) / (1 - _DROPOUT)
        outputs = _forward(rows * layers["views"].softmax(dim=0)[owners], layers, kept)
        unit = torch.nn.functional.normalize(outputs)
        wanted = torch.from_numpy(targets[taxa[batch]][:, taxa[batch]]).float()
        optimiser.zero_grad()
        (1 - unit @ unit.T - wanted).square().mean().backward()
        optimiser.param_groups[0]["lr"] = _RATE * (1 - step / _STEPS)
        optimiser.step()
    return {name: values.detach().numpy() for name, values in layers.items()}
