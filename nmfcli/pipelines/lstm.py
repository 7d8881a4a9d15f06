"""The long-term memory of PTL-LTM: a classifier of sequences."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nmfcli.core.arrays import Array
from nmfcli.core.errors import FitError
from nmfcli.core.progress import track
from nmfcli.core.serialization import stored
from nmfcli.learners.classifiers import Logistic, softmax

# Every sequence is read at this many evenly spaced places, so that its length tells nothing.
STEPS = 24
BATCH = 64
LEARNING_RATE = 0.01
NOISE = 0.1
SKIP_GAIN = 10


def _resampled(sequence: Array, rng: np.random.Generator | None = None) -> Array:
    """With `rng`, at a pace that varies, and with a little cut from both ends."""
    places = np.linspace(0, 1, STEPS)
    if rng:
        knots = np.cumsum(np.append(0, rng.uniform(0.5, 1.5, 4)))
        start, end = rng.uniform(0, 0.1), rng.uniform(0.9, 1)
        places = start + (end - start) * np.interp(places, knots / knots[-1], np.linspace(0, 1, 5))
    return np.asarray(sequence[np.round(places * (len(sequence) - 1)).astype(int)], np.float32)


def _network(inputs: int, hidden: int, classes: int) -> Any:
    import torch

    return torch.nn.ModuleDict(
        {
            "lstm": torch.nn.LSTM(inputs, hidden, batch_first=True),
            "head": torch.nn.Linear(hidden, classes),
            "skip": torch.nn.Linear(inputs, classes),
        }
    )


def _scores(network: Any, batch: Array) -> Any:
    """From the mean of the LSTM's states, each of which has seen all before it, and from the mean input. That
    second path says which actions occur, and leaves the LSTM only their order to learn."""
    import torch

    inputs = torch.from_numpy(batch)
    return network["head"](network["lstm"](inputs)[0].mean(dim=1)) + SKIP_GAIN * network["skip"](inputs.mean(dim=1))


@stored("lstm")
@dataclass(frozen=True)
class Lstm:
    weights: dict[str, Array]
    classes: Array

    def predict_proba(self, sequences: list[Array]) -> Array:
        import torch

        network = _network(sequences[0].shape[1], self.weights["head.weight"].shape[1], len(self.classes))
        network.load_state_dict({name: torch.tensor(value) for name, value in self.weights.items()})
        with torch.inference_mode():
            return softmax(_scores(network, np.array([_resampled(sequence) for sequence in sequences])).numpy())


def train_lstm(sequences: list[Array], labels: Array, hidden: int, steps: int, rng: np.random.Generator) -> Lstm:
    import torch

    classes, targets = np.unique(labels, return_inverse=True)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(int(rng.integers(2**31)))
        network = _network(sequences[0].shape[1], hidden, len(classes))
    torch.nn.init.zeros_(network["skip"].weight)
    torch.nn.init.zeros_(network["skip"].bias)
    optimizer = torch.optim.AdamW(network.parameters(), LEARNING_RATE, weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    with track("training the LSTM", steps) as advance:
        for _ in range(steps):
            chosen = rng.integers(len(sequences), size=BATCH)
            batch = np.array([_resampled(sequences[i], rng) for i in chosen])
            batch += NOISE * rng.standard_normal(batch.shape, np.float32)
            loss = torch.nn.functional.cross_entropy(
                _scores(network, batch), torch.from_numpy(targets[chosen]), label_smoothing=0.1
            )
            optimizer.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimizer.step()
            schedule.step()
            advance()
    if not torch.isfinite(loss):
        raise FitError("the LSTM diverged")
    return Lstm({name: value.numpy() for name, value in network.state_dict().items()}, classes)


def means(sequences: list[Array]) -> Array:
    return np.array([sequence.mean(axis=0) for sequence in sequences])


@stored("order-blind")
@dataclass(frozen=True)
class OrderBlind:
    """The control of the memory: logistic regression on a sequence's mean."""

    classifier: Logistic

    @property
    def classes(self) -> Array:
        return self.classifier.classes

    def predict_proba(self, sequences: list[Array]) -> Array:
        return self.classifier.predict_proba(means(sequences))
