"""The long-term memory of PTL-LTM, which classifies sequences, and its control, which ignores their order.

The memory adds the scores of two paths. The recurrent path is an LSTM. The direct path is a linear map of a sequence's
outline. It learns from few sequences, and leaves the LSTM only the finer order.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nmfcli.core.arrays import Array
from nmfcli.core.errors import FitError
from nmfcli.core.progress import track
from nmfcli.core.serialization import stored
from nmfcli.learners.classifiers import Logistic, softmax

SEQUENCE_LENGTH = 24  # every sequence is read at this many places, so that its length tells nothing
BATCH_SIZE = 64
RECURRENT_LEARNING_RATE = 0.01
DIRECT_LEARNING_RATE = 5.0
INPUT_NOISE = 0.1  # the standard deviation of the noise that is added to the LSTM's inputs in training


def _read_at(sequence: Array, places: Array) -> Array:
    """Return the rows of the sequence that are nearest to these places, where 0 is its start and 1 its end."""
    rows = np.round(places * (len(sequence) - 1)).astype(int)
    return np.asarray(sequence[rows], np.float32)


def _even_batch(sequences: list[Array]) -> Array:
    """Return sequences × SEQUENCE_LENGTH × inputs: each sequence, read at evenly spaced places."""
    places = np.linspace(0, 1, SEQUENCE_LENGTH)
    return np.array([_read_at(sequence, places) for sequence in sequences])


def _warped_places(rng: np.random.Generator) -> Array:
    """Return random places to read a sequence at: the pace varies by quarters, and a little is cut from both ends."""
    knots = np.cumsum(np.append(0, rng.uniform(0.5, 1.5, 4)))
    start = rng.uniform(0, 0.1)
    end = rng.uniform(0.9, 1)
    warped = np.interp(np.linspace(0, 1, SEQUENCE_LENGTH), knots / knots[-1], np.linspace(0, 1, 5))
    return np.asarray(start + (end - start) * warped)


def _outlines(batch: Array) -> Array:
    """Return a row for each sequence of a batch: each input's mean in each third, and then each input's peak."""
    thirds = batch.reshape(len(batch), 3, SEQUENCE_LENGTH // 3, -1)
    means = thirds.mean(axis=2).reshape(len(batch), -1)
    return np.hstack([means, batch.max(axis=1)])


def _new_network(inputs: int, hidden: int, classes: int) -> Any:
    import torch

    return torch.nn.ModuleDict(
        {
            "lstm": torch.nn.LSTM(inputs, hidden, batch_first=True),
            "head": torch.nn.Linear(hidden, classes),
            "direct": torch.nn.Linear(4 * inputs, classes),
        }
    )


def _scores(network: Any, batch: Array, outlines: Array) -> Any:
    """Return each sequence's class scores, added over both paths.

    The recurrent path scores the mean of the LSTM's states, each of which has seen all that came before it.
    """
    import torch

    states, _ = network["lstm"](torch.from_numpy(batch))
    return network["head"](states.mean(dim=1)) + network["direct"](torch.from_numpy(outlines))


@stored("lstm")
@dataclass(frozen=True)
class Lstm:
    """A trained memory."""

    weights: dict[str, Array]  # the network's state, by PyTorch's names
    classes: Array

    def predict_proba(self, sequences: list[Array]) -> Array:
        import torch

        inputs = sequences[0].shape[1]
        hidden = self.weights["head.weight"].shape[1]
        network = _new_network(inputs, hidden, len(self.classes))
        network.load_state_dict({name: torch.tensor(value) for name, value in self.weights.items()})
        with torch.inference_mode():
            batch = _even_batch(sequences)
            return softmax(_scores(network, batch, _outlines(batch)).numpy())


class _Optimizer:
    """Updates both paths of a network, at learning rates that fall to 0 over `steps` updates.

    The direct path takes plain gradient steps, since Adam's would give a rare code as much weight as a common one.
    """

    def __init__(self, network: Any, steps: int) -> None:
        import torch

        self._network = network
        self._recurrent_parameters = [*network["lstm"].parameters(), *network["head"].parameters()]
        self._optimizers = (
            torch.optim.AdamW(self._recurrent_parameters, RECURRENT_LEARNING_RATE, weight_decay=0.1),
            torch.optim.SGD(network["direct"].parameters(), DIRECT_LEARNING_RATE, momentum=0.9),
        )
        cosine_schedule = torch.optim.lr_scheduler.CosineAnnealingLR
        self._schedules = [cosine_schedule(optimizer, steps) for optimizer in self._optimizers]

    def step(self, loss: Any) -> None:
        import torch

        self._network.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self._recurrent_parameters, 1.0)
        for optimizer in self._optimizers:
            optimizer.step()
        for schedule in self._schedules:
            schedule.step()


def _untrained_network(inputs: int, hidden: int, classes: int, rng: np.random.Generator) -> Any:
    """Return a network whose recurrent path is drawn from `rng`, and whose direct path is 0."""
    import torch

    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(int(rng.integers(2**31)))
        network = _new_network(inputs, hidden, classes)
    for parameter in network["direct"].parameters():
        torch.nn.init.zeros_(parameter)
    return network


def train_lstm(sequences: list[Array], labels: Array, hidden: int, steps: int, rng: np.random.Generator) -> Lstm:
    """Train the memory on `steps` batches of randomly warped sequences. Raise FitError if it diverges."""
    import torch

    classes, targets = np.unique(labels, return_inverse=True)
    inputs = sequences[0].shape[1]
    network = _untrained_network(inputs, hidden, len(classes), rng)
    optimizer = _Optimizer(network, steps)
    outlines = _outlines(_even_batch(sequences))
    centre = outlines.mean(axis=0)
    spread = float(np.sqrt(outlines.var(axis=0).sum())) or 1.0
    # The noise is drawn once, and each batch takes a random slice of it.
    noise = INPUT_NOISE * rng.standard_normal((4 * BATCH_SIZE, SEQUENCE_LENGTH, inputs), np.float32)

    with track("training the LSTM", steps) as advance:
        for _ in range(steps):
            chosen = rng.integers(len(sequences), size=BATCH_SIZE)
            batch = np.array([_read_at(sequences[i], _warped_places(rng)) for i in chosen])
            offset = rng.integers(3 * BATCH_SIZE)
            noisy_batch = batch + noise[offset : offset + BATCH_SIZE]
            scores = _scores(network, noisy_batch, (_outlines(batch) - centre) / spread)
            loss = torch.nn.functional.cross_entropy(scores, torch.from_numpy(targets[chosen]), label_smoothing=0.1)
            optimizer.step(loss)
            advance()
    if not torch.isfinite(loss):
        raise FitError("the LSTM diverged")

    # The direct path was trained on standardised outlines. Fold that into its weights, so that it takes plain ones.
    weights = {name: value.numpy() for name, value in network.state_dict().items()}
    weights["direct.weight"] /= spread
    weights["direct.bias"] -= weights["direct.weight"] @ centre
    return Lstm(weights, classes)


def means_and_peaks(sequences: list[Array]) -> Array:
    """Return a row for each sequence: each input's mean, and then each input's peak.

    That tells which actions occur, however briefly, but not in which order.
    """
    return np.array([np.concatenate([sequence.mean(axis=0), sequence.max(axis=0)]) for sequence in sequences])


@stored("order-blind")
@dataclass(frozen=True)
class OrderBlind:
    """The control of the memory: logistic regression on a sequence's `means_and_peaks`."""

    classifier: Logistic

    @property
    def classes(self) -> Array:
        return self.classifier.classes

    def predict_proba(self, sequences: list[Array]) -> Array:
        return self.classifier.predict_proba(means_and_peaks(sequences))
