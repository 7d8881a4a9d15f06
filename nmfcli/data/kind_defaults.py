"""The options whose defaults depend on the kind of samples.

An encoder here replaces pinv. For sequences and video it replaces the encoder of any unsupervised method.
"""

from typing import Any

# Steps in time get many non-negative codes, which lose least when they are pooled. The fit need not be close.
SEQUENCE_DEFAULTS: dict[str, Any] = {
    "classifier": "logistic",
    "normalize": "none",
    "encoder": "nnls",
    "rank": 192,
    "tol": 0.003,
}
# Images keep the usual defaults, which are the papers' protocol. The other kinds are not normalized, because there a
# sample's length means something, such as how much moves in a frame.
KIND_DEFAULTS: dict[str, dict[str, Any]] = {
    "images": {},
    "matrices": {"normalize": "none", "encoder": "regression"},
    "sequences": SEQUENCE_DEFAULTS,
    "video": SEQUENCE_DEFAULTS | {"saliency": True, "fps": 30.0},
}
