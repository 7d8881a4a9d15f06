"""Stored results are reused while a method's version stays the same, so its numbers must stay the same too.

After a deliberate change, raise the method's `version` (or NUMERICS, for a shared part), and record the new
numbers with `python -m tests.methods.test_versions`. That never replaces the numbers of an existing version.
"""

import json
from pathlib import Path

import numpy as np
import pytest

from nmfcli.data.readers import videos
from nmfcli.evaluation.protocols import hide_labels
from nmfcli.features.descriptors import VERSION, compute
from nmfcli.pipelines import catalogue
from tests.support import action_frames, pictures, tasks_of

RECORD = Path(__file__).with_name("versions.json")
MATRIX = [method for method in catalogue.BUILT_IN if getattr(method, "takes", "matrices") == "matrices"]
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


def measured(case):
    if case == "descriptors":
        clip = videos.store("versions", lambda: action_frames("hop"), "native")
        return str(VERSION), compute(clip, True).reshape(-1, 8).mean(axis=0).tolist()
    data, (name, typed) = pictures(noise=2), CASES[case]
    (task,) = tasks_of(data, name, **{"rank": 4, "dtype": "float64", "max_iter": 25} | typed)
    train, test = task.split.sides(data, task.cell.protocol)
    choice = task.cell.choice
    part = hide_labels(data.take(train), task.cell.protocol.labelled, np.random.default_rng(0))
    fitted = catalogue.fit(choice.recipe, part, (0,))
    evidence = fitted.predictor(choice.scorings[0]).evidence(task.cell.queries(test))
    return json.dumps(choice.version), [*fitted.summary.objective[-1:], *evidence[::4, 0].tolist()]


@pytest.mark.parametrize("case", [*CASES, "descriptors"])
def test_the_numbers_move_only_with_the_version(case):
    version, numbers = measured(case)
    recorded = json.loads(RECORD.read_text())[case]
    assert recorded["version"] == version, "record this version's numbers: see the top of this file"
    tolerance = 2e-2 if case == "descriptors" else 1e-3 if "logistic" in case else 1e-5
    assert numbers == pytest.approx(recorded["numbers"], rel=tolerance), "the numbers moved: raise the version"


if __name__ == "__main__":
    record = json.loads(RECORD.read_text()) if RECORD.exists() else {}
    for case in [*CASES, "descriptors"]:
        version, numbers = measured(case)
        if record.get(case, {}).get("version") != version:
            record[case] = {"version": version, "numbers": [float(f"{number:.9g}") for number in numbers]}
    RECORD.write_text(
        "{\n" + ",\n".join(f" {json.dumps(case)}: {json.dumps(entry)}" for case, entry in record.items()) + "\n}\n"
    )
