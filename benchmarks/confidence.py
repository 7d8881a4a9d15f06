"""How far `nmf predict` can be trusted on ORL, with a quarter of the people left out of training."""

from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import load_dataset, table
from nmfcli.data.dataset import Dataset
from nmfcli.evaluation.protocols import random_splits
from nmfcli.models.model import fit_model, with_calibration
from nmfcli.models.predictions import prediction_document
from nmfcli.selection.defaults import choose_candidates

# The method and its --preprocess.
MODELS = (("nmf", "none"), ("dsnmf", "none"), ("drnmf", "none"), ("drnmf", "local"), ("raw", "none"))
PEOPLE = 40  # in ORL
STRANGERS = 10  # the people left out of training
REJECT_SHARE = 0.05
HIGH_CONFIDENCE = 0.9


def _predictions(faces: Dataset, method: str, preprocess: str) -> pd.DataFrame:
    """Return the prediction for each test image of each split, with whether it is right and whom it shows."""
    frames = []
    for seed, (train_rows, test_rows) in enumerate(random_splits(faces.labels)):
        strangers = np.random.default_rng(seed).permutation(PEOPLE)[:STRANGERS]
        is_stranger = np.isin(faces.labels, strangers)
        train = faces.take(train_rows[~is_stranger[train_rows]])
        test = faces.take(test_rows)
        choice = choose_candidates(method, {"preprocess": preprocess}, {}, train, len(train))
        model = with_calibration(fit_model(train, choice, seed), train)
        default = pd.DataFrame(prediction_document(model, test, None, 0)["predictions"])
        strict = pd.DataFrame(prediction_document(model, test, None, REJECT_SHARE)["predictions"])
        is_right = default.label == np.array(faces.class_names)[test.labels]
        frames.append(default.assign(is_right=is_right, is_stranger=is_stranger[test_rows], is_rejected=strict.unknown))
    return pd.concat(frames)


def _shares(predictions: pd.DataFrame) -> dict[str, float]:
    """Return one model's figures, by the titles of their columns."""
    known = predictions[~predictions.is_stranger]
    strangers = predictions[predictions.is_stranger]
    is_confident = known.confidence > HIGH_CONFIDENCE
    return {
        "Accuracy": known.is_right.mean(),
        "Mean confidence": known.confidence.mean(),
        f"Answers above {HIGH_CONFIDENCE}": is_confident.mean(),
        "Right among those": known.is_right[is_confident].mean(),
        "Strangers unknown": strangers.unknown.mean(),
        f"Known people lost to `--reject {REJECT_SHARE}`": known.is_rejected.mean(),
        "Strangers caught by it": strangers.is_rejected.mean(),
    }


def confidence(out: Path) -> str:
    faces = load_dataset("orl")
    rows = []
    for method, preprocess in MODELS:
        shares = _shares(_predictions(faces, method, preprocess))
        name = method
        if preprocess != "none":
            name += f" --preprocess {preprocess}"
        percentages = [f"{100 * share:.1f}" for share in shares.values()]
        rows.append([f"`{name}`", *percentages])
    return table(["Method", *shares], rows)
