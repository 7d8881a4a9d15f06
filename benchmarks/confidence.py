"""How far `nmf predict` can be trusted on ORL, with a quarter of the people left out of training."""

from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import load, table
from nmfcli.data.dataset import Dataset
from nmfcli.evaluation.protocols import random_splits
from nmfcli.models.model import fit_model, with_calibration
from nmfcli.models.predictions import answers
from nmfcli.selection.defaults import choose

MODELS = (("nmf", "none"), ("dsnmf", "none"), ("drnmf", "none"), ("drnmf", "local"), ("raw", "none"))


def _answers(faces: Dataset, method: str, preprocess: str) -> pd.DataFrame:
    frames = []
    for seed, (rows, tested) in enumerate(random_splits(faces.labels)):
        strangers = np.isin(faces.labels, np.random.default_rng(seed).permutation(40)[:10])
        train, new = faces.take(rows[~strangers[rows]]), faces.take(tested)
        model = fit_model(train, choose(method, {"preprocess": preprocess}, {}, train, len(train)), seed)
        model = with_calibration(model, train)
        usual, strict = (pd.DataFrame(answers(model, new, None, share)["predictions"]) for share in (0, 0.05))
        right = usual.label == np.array(faces.class_names)[new.labels]
        frames.append(usual.assign(right=right, stranger=strangers[tested], rejected=strict.unknown))
    return pd.concat(frames)


def confidence(out: Path) -> str:
    faces, rows = load("orl")[1], []
    for method, preprocess in MODELS:
        found = _answers(faces, method, preprocess)
        known, strangers = found[~found.stranger], found[found.stranger]
        sure = known.confidence > 0.9
        shares = (
            known.right,
            known.confidence,
            sure,
            known.right[sure],
            strangers.unknown,
            known.rejected,
            strangers.rejected,
        )
        name = method + f" --preprocess {preprocess}" * (preprocess != "none")
        rows.append([f"`{name}`", *(f"{100 * own.mean():.1f}" for own in shares)])
    header = ["Method", "Accuracy", "Mean confidence", "Answers above 0.9", "Right among those", "Strangers unknown"]
    return table([*header, "Known people lost to `--reject 0.05`", "Strangers caught by it"], rows)
