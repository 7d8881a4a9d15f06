"""Stored results are reused while a method's version stays the same, so its numbers must stay the same too.

After a deliberate change, raise the method's `version` (or NUMERICS, for a shared part), and record the new
numbers with `python -m tests.methods.test_versions`. That never replaces the numbers of an existing version.
"""

import json
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

from nmfcli.data.dataset import Clip
from nmfcli.evaluation.corruptions import corrupted_queries
from nmfcli.evaluation.sampling import hide_labels
from nmfcli.evaluation.tasks import evaluate
from nmfcli.pipelines import catalogue
from nmfcli.pipelines.video.descriptors import LENGTH, VERSION, compute_descriptors
from nmfcli.reading.media import videos
from tests.support import action_frames, pictures, tasks_of

RECORD = Path(__file__).with_name("versions.json")
MATRIX = [method for method in catalogue.BUILT_IN if "matrices" in getattr(method, "takes", ["matrices"])]
MATRIX = [method for method in MATRIX if not method.only_clusters]
CASES = (
    {f"{m.name} {solver}": (m.name, {"solver": solver}) for m in MATRIX for solver in m.solver_names or ["auto"]}
    | {
        f"nmf {key}={value}": ("nmf", {key: value})
        for key, value in [
            ("init", "nndsvd"),
            ("blocks", "2x2"),
            ("occlude", 0.3),
            ("disguise", "mouth"),
            ("classifier", "logistic"),
            ("encoder", "nnls"),
            ("encoder", "robust"),
            ("tol", 1e-2),
        ]
    }
    | {"drnmf labelled": ("drnmf", {"labelled": 0.5})}
)

CLUSTERINGS = [f"cluster {name}" for name in ("raw", "nmf", "gnmf", "spectral", "symnmf")]
ON_VIDEO = {"video raw": {}, "video deep-dmnmf": {"pretrain": 10}, "video ptl-ltm": {"pretrain": 10, "steps": 10}}
ON_VIDEO["video ptl-ltm order-blind"] = {"pretrain": 10, "memory": "none"}
EVERY = [*CASES, "descriptors", *CLUSTERINGS, *ON_VIDEO]


def clustered(name):
    (task,) = tasks_of(
        pictures(noise=4),
        name,
        {"lam": 0.1, "neighbours": 5} if name == "gnmf" else {},
        task="cluster",
        dtype="float64",
        max_iter=25,
    )
    result = next(evaluate([task]))[0]
    return json.dumps(task.config.candidates.version), [
        result.scores["accuracy"],
        result.scores["balanced_accuracy"],
        result.scores["nmi"],
        *result.predictions,
    ]


def on_video(name, params):
    """On made-up descriptors, since OpenCV's optical flow differs a little between machines."""
    rng, labels = np.random.default_rng(0), np.arange(12) % 3
    frames = rng.random((3, 1, LENGTH))[labels] + 6 * rng.random((12, 30, LENGTH))
    data = videos.clip_set({i: Clip(str(i)) for i in range(12)}, labels, np.arange(12) // 3)
    with mock.patch(
        "nmfcli.pipelines.video.descriptors.descriptors", lambda clips, *_: [frames[int(c.digest)] for c in clips]
    ):
        task = tasks_of(data, name, params, rank=4, dtype="float64", max_iter=25)[0]
        result, model = next(evaluate([task]))
        chances = model.predictor.predict_proba(data.take(np.array(result.queries)))
    return json.dumps(task.config.candidates.version), chances.ravel().tolist()


def measured(case):
    if case in CLUSTERINGS:
        return clustered(case.split()[1])
    if case in ON_VIDEO:
        return on_video(case.split()[1], ON_VIDEO[case])
    if case == "descriptors":
        clip = videos.store("versions", lambda: action_frames("hop"), "native")
        return str(VERSION), compute_descriptors(clip, True).reshape(-1, 8).mean(axis=0).tolist()
    data, (name, typed) = pictures(noise=2), CASES[case]
    (task,) = tasks_of(data, name, **{"rank": 4, "dtype": "float64", "max_iter": 25} | typed)
    train, test = task.split.indices(data, task.config.protocol)
    choice = task.config.candidates
    part = hide_labels(data.take(train), task.config.protocol.labelled, np.random.default_rng(0))
    with mock.patch("nmfcli.solvers.sketching.MIN_SAVING", 0):  # or data this small would never reach the sketch
        fitted = catalogue.fit(choice.recipe, part, (0,))
    evidence = fitted.predictor(choice.scorings[0]).predict_proba(corrupted_queries(data, test, task.config.protocol))
    return json.dumps(choice.version), [*fitted.summary.objective[-1:], *evidence[::4, 0].tolist()]


@pytest.mark.parametrize("case", EVERY)
def test_the_numbers_move_only_with_the_version(case, request):
    if "ptl-ltm" in case:
        request.getfixturevalue("torch")
    version, numbers = measured(case)
    recorded = json.loads(RECORD.read_text())[case]
    assert recorded["version"] == version, "record this version's numbers: see the top of this file"
    tolerance = 2e-2 if case == "descriptors" else 1e-3 if "logistic" in case or case in ON_VIDEO else 1e-5
    assert numbers == pytest.approx(recorded["numbers"], rel=tolerance), "the numbers moved: raise the version"


if __name__ == "__main__":
    record = json.loads(RECORD.read_text()) if RECORD.exists() else {}
    for case in EVERY:
        version, numbers = measured(case)
        if record.get(case, {}).get("version") != version:
            record[case] = {"version": version, "numbers": [float(f"{number:.9g}") for number in numbers]}
    RECORD.write_text(
        "{\n" + ",\n".join(f" {json.dumps(case)}: {json.dumps(entry)}" for case, entry in record.items()) + "\n}\n"
    )
