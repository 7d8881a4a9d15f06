"""The folder `reproduce` of a report."""

import os
import re
import shutil
import subprocess
import sysconfig

import numpy as np
import pandas as pd
import pytest

from tests.support import blobs

METHOD = (
    "from helper import POWER\ndef factorize(X, rank, seed, weight=1.0):\n    return X[:, :rank], X[:rank] ** POWER\n"
)
EXPERIMENT = """
data: it's $(my) data.csv
labels: ../classes.txt
repeats: 2
rank: 3
methods:
  - {method: code/mine.py, set: {weight: [1, 2]}}
  - {method: gnmf, grid: {lam: [1, 10]}, drop: [f0, f1]}
  - {method: nmf, control: true, consensus: false, train: [4, 0.5]}
  - code/secret.py
  - controls
quoted: [{name: Theirs, value: 90, source: a paper, where: {method: raw}}]
"""


def score_tables(report):
    texts = {path.name: path.read_text() for path in report.glob("tables/*")}
    return {name: text for name, text in texts.items() if not re.search("Running times|Software and hardware", text)}


@pytest.mark.slow
def test_a_copy_gives_the_same_tables_from_the_datas_path_alone(nmf, tmp_path):
    work = tmp_path / "work"
    (work / "code").mkdir(parents=True)
    X, y = blobs(3, 10, noise=1.5)
    table = pd.DataFrame(X).add_prefix("f")
    table.to_csv(work / "it's $(my) data.csv", index=False)
    np.savetxt(tmp_path / "classes.txt", y, "%d")
    (work / "code/helper.py").write_text("POWER = 2\n")
    for name in ("mine", "secret"):
        (work / f"code/{name}.py").write_text(METHOD)
    (work / "study.yaml").write_text(EXPERIMENT)
    nmf("run", "work/study.yaml", "--out", "results")
    nmf("report", "--format", "json")  # whose copy of secret.py must not stay
    nmf("report", "--format", "tex", "--only", "mine,gnmf,nmf,raw", "--rename", "mine=Our's, too", "--without-data")

    copy = shutil.copytree(tmp_path / "results/report/reproduce", tmp_path / "else where")
    contents = "".join(path.read_text() for path in copy.rglob("*") if path.is_file())
    assert str(tmp_path) not in contents and "secret" not in contents and str(X[0, 0]) not in contents
    assert "numpy: " in (copy / "versions.yaml").read_text()
    shutil.rmtree(work)
    shutil.copytree(tmp_path / "results", tmp_path / "moved")
    nmf("report", "moved", "--format", "csv")
    environment = os.environ | {"PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]}

    def script(*paths):
        return subprocess.run([copy / "run.sh", *paths], cwd=tmp_path, env=environment, capture_output=True, text=True)

    assert "usage: run.sh" in script().stderr
    (table + 1).to_csv(tmp_path / "moved.csv", index=False)
    refused = script("moved.csv", "classes.txt")
    assert refused.returncode == 2 and "is not what this experiment was run on" in refused.stderr
    table.to_csv(tmp_path / "moved.csv", index=False)
    done = script("moved.csv", "classes.txt")
    assert done.returncode == 0, done.stderr
    assert score_tables(copy / "report") == score_tables(tmp_path / "results/report") != {}
