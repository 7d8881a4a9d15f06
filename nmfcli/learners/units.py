"""Takes components between a fit's units and the data's.

Most steps only scale or choose features, or scale samples. Components add up before such steps as they do after them.
Behind any other step, such as log1p, they add up only in what that step gives.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nmfcli.core.arrays import Array, Matrix
from nmfcli.core.blocks import apply_by_blocks
from nmfcli.learners.steps import FeatureWeights, SampleScaling, Step
from nmfcli.learners.variable import FeatureChoice
from nmfcli.solvers.coding import encode
from nmfcli.solvers.losses import SQUARED_ERROR
from nmfcli.solvers.matrices import as_matrix

LINEAR_STEPS = (FeatureWeights, FeatureChoice, SampleScaling)


@dataclass(frozen=True)
class Units:
    """A fit's steps: `linear` are the last ones, which only scale or choose, and `front` are all before them."""

    front: tuple[Step, ...]
    linear: tuple[Step, ...]

    @classmethod
    def of(cls, steps: Sequence[Step]) -> "Units":
        count = len(steps)
        while count and isinstance(steps[count - 1], LINEAR_STEPS):
            count -= 1
        return cls(tuple(steps[:count]), tuple(steps[count:]))

    @property
    def scales_samples(self) -> bool:
        return any(isinstance(step, SampleScaling) for step in self.linear)

    @property
    def chooses_features(self) -> bool:
        return any(isinstance(step, FeatureChoice) for step in self.linear)

    def after_front(self, samples: Matrix) -> Matrix:
        for step in self.front:
            samples = apply_by_blocks(step, samples)
        return samples

    def sample_scales(self, samples: Matrix) -> Array:
        """Return a column of what --normalize divides each sample by. The samples are past the front steps."""
        if not self.scales_samples:
            return np.ones((samples.shape[0], 1))
        *feature_steps, normalizer = self.linear
        assert isinstance(normalizer, SampleScaling)
        for step in feature_steps:
            samples = apply_by_blocks(step, samples)
        return normalizer.scales(samples)[:, None]

    def for_fit(self, components: Array) -> Array:
        """Take components over all the data's features through the steps that choose or scale features."""
        choices: list[Step] = [step for step in self.front if isinstance(step, FeatureChoice)]
        for step in (*choices, *self.linear):
            if not isinstance(step, SampleScaling):
                components = step(components)
        return components

    def before_linear(self, basis: Array) -> Array:
        """Return a fit's basis as it is before the linear steps. It is 0 at the features that they leave out."""
        basis = basis.astype(np.float64)
        for step in reversed(self.linear):
            if isinstance(step, FeatureWeights):
                basis = basis / step.weights
            elif isinstance(step, FeatureChoice):
                basis = step.padded(basis)
        return basis

    def left_out(self, samples: Matrix, codes: Array) -> Array | None:
        """Return what `before_linear` lacks: the features that were left out, fitted by the samples' codes.

        The samples and their codes are in the units after the front. Returns None if no feature was left out.
        """
        features = samples.shape[1]
        is_kept = np.ones(features, bool)
        for step in self.linear:
            if isinstance(step, FeatureChoice):
                is_kept[is_kept] = step.is_kept
        if is_kept.all():
            return None
        dropped = FeatureChoice(~is_kept)
        # With the matrix transposed, the codes serve as the basis, and each dropped feature is a sample to encode.
        dropped_features = as_matrix(dropped(samples)).transposed().raw
        loadings = encode(dropped_features, codes.T, SQUARED_ERROR)
        return dropped.padded(loadings.T)


def kept_features(steps: Sequence[Step], count: int) -> Array:
    """Return the places, among the data's `count` features, of those that the steps keep."""
    places = np.arange(count)
    for step in steps:
        if isinstance(step, FeatureChoice):
            places = places[step.is_kept]
    return places
