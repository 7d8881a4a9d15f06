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
LEARNING_RATE, DIRECT_RATE = 0.01, 5.0
NOISE = 0.1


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
            "direct": torch.nn.Linear(4 * inputs, classes),
        }
    )


def _outline(batch: Array) -> Array:
    """Each input's mean in each third of a sequence, and its peak."""
    return np.hstack(
        [batch.reshape(len(batch), 3, STEPS // 3, -1).mean(axis=2).reshape(len(batch), -1), batch.max(axis=1)]
    )


def _scores(network: Any, batch: Array, outlines: Array) -> Any:
    """From the mean of the LSTM's states, each of which has seen all before it, and directly from the outlines.
    That second path learns from few sequences, and leaves the LSTM only the finer order."""
    import torch

    states = network["lstm"](torch.from_numpy(batch))[0]
    return network["head"](states.mean(dim=1)) + network["direct"](torch.from_numpy(outlines))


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
            batch = np.array([_resampled(sequence) for sequence in sequences])
            return softmax(_scores(network, batch, _outline(batch)).numpy())


def train_lstm(sequences: list[Array], labels: Array, hidden: int, steps: int, rng: np.random.Generator) -> Lstm:
    """The direct path takes plain gradient steps. Adam's would give a rare code as much weight as a common one."""
    import torch

    classes, targets = np.unique(labels, return_inverse=True)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(int(rng.integers(2**31)))
        network = _network(sequences[0].shape[1], hidden, len(classes))
    recurrent, direct = [*network["lstm"].parameters(), *network["head"].parameters()], network["direct"]
    for own in direct.parameters():
        torch.nn.init.zeros_(own)
    optimizers = (
        torch.optim.AdamW(recurrent, LEARNING_RATE, weight_decay=0.1),
        torch.optim.SGD(direct.parameters(), DIRECT_RATE, momentum=0.9),
    )
    schedules = [torch.optim.lr_scheduler.CosineAnnealingLR(own, steps) for own in optimizers]
    usual = _outline(np.array([_resampled(sequence) for sequence in sequences]))
    centre, spread = usual.mean(axis=0), float(np.sqrt(usual.var(axis=0).sum())) or 1.0
    noise = NOISE * rng.standard_normal((4 * BATCH, STEPS, sequences[0].shape[1]), np.float32)
    with track("training the LSTM", steps) as advance:
        for _ in range(steps):
            chosen = rng.integers(len(sequences), size=BATCH)
            batch = np.array([_resampled(sequences[i], rng) for i in chosen])
            noisy = batch + noise[rng.integers(3 * BATCH) :][:BATCH]
            scores = _scores(network, noisy, (_outline(batch) - centre) / spread)
            loss = torch.nn.functional.cross_entropy(scores, torch.from_numpy(targets[chosen]), label_smoothing=0.1)
            network.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(recurrent, 1.0)
            for own in (*optimizers, *schedules):
                own.step()
            advance()
    if not torch.isfinite(loss):
        raise FitError("the LSTM diverged")
    weights = {name: value.numpy() for name, value in network.state_dict().items()}
    weights["direct.weight"] /= spread
    weights["direct.bias"] -= weights["direct.weight"] @ centre
    return Lstm(weights, classes)


def summary(sequences: list[Array]) -> Array:
    """Each input's mean and peak: which actions occur, however briefly, but not in which order."""
    return np.array([np.concatenate([own.mean(axis=0), own.max(axis=0)]) for own in sequences])


@stored("order-blind")
@dataclass(frozen=True)
class OrderBlind:
    """The control of the memory: logistic regression on a sequence's summary."""

    classifier: Logistic

    @property
    def classes(self) -> Array:
        return self.classifier.classes

    def predict_proba(self, sequences: list[Array]) -> Array:
        return self.classifier.predict_proba(summary(sequences))
