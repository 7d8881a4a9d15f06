"""Default fits and encoders against the first release, which is built from this repository's history."""

import json
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from benchmarks.common import DENSE, call, load, table

RELEASE = "0c96f93"
MEASURE = """import json, sys, time, warnings, nmfcli, numpy as np
warnings.simplefilter("ignore")
def timed(work, *given):
    began = time.perf_counter()
    return work(*given), time.perf_counter() - began
stored, found = np.load(sys.argv[1]), {}
X, y, rank = stored["X"], stored["y"], int(stored["rank"])
for name in ("NMF", "DSNMF"):
    fits = [timed(getattr(nmfcli, name)(rank, encoder="pinv", random_state=i).fit, X, y) for i in range(3)]
    found[name] = np.median([(seconds, fit.reconstruction_err_) for fit, seconds in fits], axis=0).tolist()
for name, model in (("kl", nmfcli.KLNMF(rank, encoder="nnls")), ("robust", nmfcli.NMF(rank, encoder="robust"))):
    model.set_params(max_iter=20).fit(X[:400]).transform(X[:2])
    found[name] = [timed(model.transform, X[-200:])[1]]
print(json.dumps(found))"""


def against_release(out: Path) -> str:
    root, rows = Path(__file__).parent.parent, {}
    with tempfile.TemporaryDirectory() as folder:
        build = 'git -C "$0" archive $1 | tar x -C "$2" && cd "$2" && "$3" setup.py -q build_ext --inplace'
        call("bash", "-ec", build, root, RELEASE, folder, sys.executable)
        for title, (name, size, rank) in DENSE.items():
            if not size:
                X, data = load(name)
                np.savez(f"{folder}/set.npz", X=X, y=data.labels, rank=rank)
                program = (sys.executable, "-P", "-c", MEASURE, f"{folder}/set.npz")
                old, new = (
                    json.loads(call(*program, PYTHONPATH=str(own), OMP_NUM_THREADS="1")) for own in (folder, root)
                )
                rows[title] = [ours / theirs for key in new for ours, theirs in zip(new[key], old[key], strict=True)]
    rows["geometric mean"] = [geometric_mean(column) for column in zip(*rows.values(), strict=True)]
    lines = [
        [
            title,
            f"{a:.2f}",
            f"{100 * (b - 1):+.2f}%",
            f"{c:.2f}",
            f"{100 * (d - 1):+.2f}%",
            f"{1 / e:.1f}×",
            f"{1 / f:.1f}×",
        ]
        for title, (a, b, c, d, e, f) in rows.items()
    ]
    return table(["data, rank", "nmf, share of the time", "error", "dsnmf", "error", "KL encoder", "robust"], lines)
