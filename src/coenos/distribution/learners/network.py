"""A few small neural networks, each with an output for every taxon."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import logit

from coenos.arrays import Floats
from coenos.distribution.learners.base import PresenceModel
from coenos.distribution.learners.inputs import Sample, fit_warp, prevalence, warp
from coenos.distribution.learners.linear import sigmoid
from coenos.errors import require_at_least
from coenos.io.storage import State

_BATCH = 64
_RATE, _DROPOUT = 0.02, 0.2
_PRECISION = 4.0  # of each weight's normal prior


@dataclass(eq=False, repr=False, kw_only=True)
class NeuralNetwork(PresenceModel):
    """The mean of some networks whose hidden units all taxa share.

    Each has two layers of rectified units, and learns by Adam with dropout and weight decay.

    Parameters
    ----------
    n_networks, n_units : int
    """

    name: ClassVar[str] = "network"

    n_networks: int = 3
    n_units: int = 48

    def learn(self, sample: Sample, rng: np.random.Generator) -> State:
        require_at_least(1, networks=self.n_networks, units=self.n_units)
        state = fit_warp(sample.x)
        x, seen, y = warp(state, sample.x), ~np.isnan(sample.y), np.nan_to_num(sample.y)
        widths = [x.shape[1], self.n_units, self.n_units, y.shape[1]]
        flat, gradient, speed, scale, decays = np.zeros((5, self._size(widths)), np.float32)
        layers, slopes = self._layers(flat, widths), self._layers(gradient, widths)
        for layer, decay in zip(layers, self._layers(decays, widths), strict=True):
            layer[:, 1:] = rng.normal(0, layer.shape[1] ** -0.5, layer[:, 1:].shape)
            decay[:, 1:] = _PRECISION * min(_BATCH / len(x), 1)
        layers[0][:, 0] = rng.normal(0, 0.7, layers[0][:, 0].shape)
        layers[-1][:, 1:] *= 0.1
        layers[-1][:, 0] = logit(prevalence(sample.y))
        n_steps, batch = int(min(60 + 8 * len(x) ** 0.5, 2000)), min(_BATCH, len(x))
        masks = (rng.random((1024, self.n_units)) > _DROPOUT) / np.float32(1 - _DROPOUT)
        for step in range(1, n_steps + 1):
            rows, dropped = rng.integers([[[len(x)]], [[1024]]], size=(2, self.n_networks, batch))
            _backpropagate(layers, slopes, x[rows], y[rows], seen[rows], masks[dropped])
            gradient += decays * flat
            speed += 0.1 * (gradient - speed)
            scale += max(0.01, 1 / step) * (gradient * gradient - scale)
            rate = _RATE * min(1, 2 * (1 - step / (n_steps + 1)))
            flat -= rate * speed / (np.sqrt(scale) + 1e-6)
        return State({"widths": widths}, {**state.arrays, "weights": flat.copy()})

    def chances(self, state: State, x: Floats) -> Floats:
        layers = self._layers(state.arrays["weights"], state.values["widths"])
        return np.asarray(_forward(layers, warp(state, x), 1)[-1].mean(axis=0))

    def _size(self, widths: list[int]) -> int:
        return self.n_networks * int((np.add(widths[:-1], 1) * widths[1:]).sum())

    def _layers(self, flat: Floats, widths: list[int]) -> list[Floats]:
        """Views (network, bias and then inputs, output) of all the weights."""
        parts = np.split(flat, [self._size(widths[:end]) for end in (2, 3)])
        return [part.reshape(self.n_networks, -1, widths[k + 1]) for k, part in enumerate(parts)]


def _forward(layers: list[Floats], x: Floats, mask: Floats | int) -> list[Floats]:
    first = np.maximum(x @ layers[0][:, 1:] + layers[0][:, :1], 0)
    second = np.maximum(first @ layers[1][:, 1:] + layers[1][:, :1], 0) * mask
    return [x, first, second, sigmoid(second @ layers[2][:, 1:] + layers[2][:, :1])]


def _backpropagate(
    layers: list[Floats], slopes: list[Floats], x: Floats, y: Floats, seen: Floats, mask: Floats
) -> None:
    """Put the gradient of the summed log loss in ``slopes``."""
    *inputs, chances = _forward(layers, x, mask)
    error = (chances - y) * seen
    for k in (2, 1, 0):
        slopes[k][:, 0] = error.sum(axis=1)
        np.matmul(inputs[k].transpose(0, 2, 1), error, out=slopes[k][:, 1:])
        if k:
            error = error @ layers[k][:, 1:].transpose(0, 2, 1)
            error *= (inputs[k] > 0) * mask if k == 2 else inputs[k] > 0
