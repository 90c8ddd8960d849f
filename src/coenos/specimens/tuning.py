"""Fine-tune a network for each view, as in Adaïmé and others (2023)."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from coenos import progress
from coenos.arrays import Array, Floats, Ints
from coenos.io.checkpoint import Checkpoint, fingerprint
from coenos.io.storage import State
from coenos.specimens.assessment import Trained
from coenos.specimens.features import Record
from coenos.specimens.fusion import Classifier
from coenos.specimens.networks import (
    Device,
    Encoder,
    Network,
    create_module,
    input_side,
    weights_hash,
    weights_of,
)
from coenos.specimens.views import VIEWS, equalised_only

RUNS = ("model", "trial")  # on all taxa, and without some

_CHECKPOINT = "checkpoint-{}.safetensors"
_BATCH, _RATE, _MOMENTUM, _HALF_LIFE, _SHIFT = 10, 9e-4, 0.9, 2, 30 / 224


def learning_rate(epoch: int) -> float:
    """The paper's schedule, with epochs counted from 0.

    Examples
    --------
    >>> [learning_rate(epoch) for epoch in (0, 1, 2)]
    [0.0009, 0.0009, 0.00045]
    """
    return _RATE * 0.5 ** (epoch // _HALF_LIFE)


def checkpoint_files(folder: Path) -> list[Path]:
    """Where fine-tuning may have kept its state."""
    return [folder / _CHECKPOINT.format(f"{run}-{view}") for run in RUNS for view in VIEWS]


def augment(images: Any, rng: np.random.Generator) -> Any:
    """Flip each image either way, turn it by up to 90 degrees and shift it by up to 30 pixels."""
    import torch

    angles = rng.uniform(-np.pi / 2, np.pi / 2, len(images))
    turns = np.array([[np.cos(angles), -np.sin(angles)], [np.sin(angles), np.cos(angles)]])
    turns = turns.transpose(2, 0, 1) * rng.choice([-1, 1], (len(images), 2, 1))
    shifts = turns @ rng.uniform(-2 * _SHIFT, 2 * _SHIFT, (len(images), 2, 1))
    moves = torch.from_numpy(np.concatenate([turns, shifts], axis=2)).to(images)
    grid = torch.nn.functional.affine_grid(moves, images.shape, align_corners=False)
    return torch.nn.functional.grid_sample(images, grid, padding_mode="border", align_corners=False)


def tuned_encoder(backbone: str, weights: Mapping[str, Record], device: Device) -> Encoder:
    """The networks whose weights a `Tuner` found."""
    import torch

    networks = {}
    for view, own in weights.items():
        module = create_module(backbone, pretrained=False)
        module.load_state_dict({name: torch.tensor(values) for name, values in own.items()})
        networks[view] = Network(module.to(device.name), device, input_side(module))
    identity = weights_hash(*(network.module for network in networks.values()))
    return Encoder(networks, identity, tuned=True)


@dataclass(frozen=True)
class Tuner:
    """Keeps the views on disk, in ``scratch``, and trains on them."""

    backbone: str
    device: Device
    epochs: int
    scratch: Path
    checkpoints: Path | None

    def __post_init__(self) -> None:
        create_module(self.backbone)  # a wrong name is refused before the images are read

    def store(self, found: Sequence[tuple[str, dict[str, Array], Record]]) -> None:
        for digest, views, record in found:
            for view, images in views.items():
                own = equalised_only(view, images)
                np.save(self.scratch / f"{digest}-{view}.npy", own)
                record[view] = np.array(len(own))

    def train(
        self,
        hashes: Sequence[str],
        counts: Mapping[str, Ints],
        taxa: Ints,
        rows: Ints,
        rng: np.random.Generator,
        name: str,
    ) -> Trained:
        """Tune on some rows, given each specimen's number of images in each view."""
        codes = np.unique(taxa[rows], return_inverse=True)[1]
        features, layers, weights = {}, {}, {}
        for view, count in counts.items():
            files = [self.scratch / f"{digest}-{view}.npy" for digest in hashes]
            examples = [
                (files[row], image, code)
                for row, code in zip(rows, codes.tolist(), strict=True)
                for image in range(count[row])
            ]
            network, layers[view] = self._tune(examples, int(rng.integers(2**31)), f"{name}-{view}")
            batches = (files[start : start + 8] for start in range(0, len(files), 8))
            features[view] = np.vstack([network.features([*map(np.load, own)]) for own in batches])
            weights[view] = weights_of(network.module)
        classifier = replace(Classifier.fit(features, taxa, rows, rng), layers=layers)
        return Trained(classifier, features, rows, weights)

    def _tune(
        self, examples: Sequence[tuple[Path, int, int]], seed: int, name: str
    ) -> tuple[Network, Floats]:
        import torch

        module = create_module(self.backbone)
        n_taxa = 1 + max(example[2] for example in examples)
        last = torch.nn.Linear(module.head_hidden_size, n_taxa)
        for values in last.parameters():
            torch.nn.init.zeros_(values)
        listed = [(path.name, image, code) for path, image, code in examples]
        identity = fingerprint(weights_hash(module), listed, seed, self.epochs)
        path = self.checkpoints and self.checkpoints / _CHECKPOINT.format(name)
        model = torch.nn.Sequential(module, last).to(self.device.name).train()
        network = Network(module, self.device, input_side(module))
        with warnings.catch_warnings():  # two harmless notes that follow from recording on a GPU
            warnings.filterwarnings("ignore", "Attempting to run cuBLAS|The AccumulateGrad node")
            self._descend(model, network, examples, seed, Checkpoint(path, identity), name)
        model.eval()
        return network, torch.vstack([last.weight.T, last.bias]).detach().cpu().numpy()

    def _descend(
        self,
        model: Any,
        network: Network,
        examples: Sequence[tuple[Path, int, int]],
        seed: int,
        checkpoint: Checkpoint,
        name: str,
    ) -> None:
        """Every step's draws follow from the seed and its number, so a run resumes anywhere."""
        import torch

        per_epoch, parameters = -(-len(examples) // _BATCH), list(model.parameters())
        speeds = [torch.zeros_like(values) for values in parameters]
        tensors = [*model.state_dict().values(), *speeds]
        saved, total = checkpoint.load(), self.epochs * per_epoch
        first = saved.values["step"] if saved else 0

        def state(step: int) -> State:
            arrays = {str(at): values.cpu().numpy() for at, values in enumerate(tensors)}
            return State({"step": step}, arrays)

        start = saved or state(0)
        if self.device.name.startswith("cuda") and first < total:
            # Batches of ten leave a GPU waiting for Python, unless its work is recorded once.
            sample = torch.zeros(_BATCH, 3, network.side, network.side, device=self.device.name)
            with self.device.autocast():
                torch.cuda.make_graphed_callables(model, (sample,), allow_unused_input=True)
        for at, values in enumerate(tensors):  # recording has moved the running means
            values.copy_(torch.tensor(start.arrays[str(at)]))
        optimiser = torch.optim.SGD(parameters, _RATE, _MOMENTUM)
        for values, speed in zip(parameters, speeds, strict=True):
            optimiser.state[values]["momentum_buffer"] = speed
        title = f"Fine-tuning {name}" + (f", resumed at step {first:,}" if first else "")
        with progress.step(title, total - first) as advance:
            for step in range(first, total):
                epoch, place = divmod(step, per_epoch)
                if place == 0 or step == first:
                    order = np.random.default_rng([seed, 0, epoch]).permutation(len(examples))
                    optimiser.param_groups[0]["lr"] = learning_rate(epoch)
                rows = order.take(np.arange(_BATCH) + place * _BATCH, mode="wrap")
                batch = [examples[row] for row in rows]
                images = network.inputs([np.load(path, "r")[image] for path, image, _ in batch])
                images = augment(images, np.random.default_rng([seed, 1, step]))
                truth = torch.tensor([code for *_, code in batch], device=images.device)
                with self.device.autocast():
                    loss = torch.nn.functional.cross_entropy(model(images), truth)
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
                checkpoint.save_if_due(lambda: state(step + 1))  # noqa: B023
                advance()
        if first < total:
            checkpoint.save(state(total))
