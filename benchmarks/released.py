"""Default fits and `nmf rank` against the last release, which is built from this repository's history."""

import json
import pickle
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from benchmarks.cases import SET_ASIDE, Case
from benchmarks.common import call, raw_file, show, table, timed
from nmfcli.core.arrays import dense

RELEASE = "f2ad7e1"
ROOT = Path(__file__).parent.parent
CASES = [case for case in SET_ASIDE if case.title.startswith(("Yale B", "handwritten", "piano", "pbmc68k"))]
OUTLIER_SHARE = 0.1
# For each fit, it prints the seconds and an objective or an error, which should be no higher than the release's.
MEASURE = """
import json, pickle, sys, time, warnings
import numpy as np
import nmfcli

warnings.simplefilter("ignore")
clean, corrupted, rank = pickle.load(open(sys.argv[1], "rb"))
nmfcli.DMNMF(2, max_iter=2).fit(clean[:50])  # so that all is imported


def fitted(name, samples, **options):
    began = time.perf_counter()
    model = getattr(nmfcli, name)(rank, encoder="pinv", random_state=0, **options).fit(samples)
    return time.perf_counter() - began, model


results = {}
for name in ("NMF", "DMNMF", "LWNMF"):
    seconds, model = fitted(name, clean)
    results[f"{name.lower()}, objective"] = seconds, model.objective_[-1]
for loss in ("huber", "cauchy"):
    seconds, model = fitted("NMF", corrupted, loss=loss)
    results[f"{loss}, error"] = seconds, np.linalg.norm(model.coefficients_ @ model.components_ - clean)
print(json.dumps(results))
"""


@contextmanager
def _release() -> Iterator[Path]:
    """Yield a temporary folder in which the release is built."""
    with tempfile.TemporaryDirectory() as folder:
        build = 'git -C "$0" archive $1 | tar x -C "$2" && cd "$2" && "$3" setup.py -q build_ext --inplace'
        call("bash", "-ec", build, ROOT, RELEASE, folder, sys.executable)
        yield Path(folder)


def _python(tree: Path, *arguments: object) -> str:
    """Run Python on one thread with the nmfcli in `tree`, and return what it prints."""
    return call(sys.executable, "-P", *arguments, PYTHONPATH=str(tree), OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")


def _cell(time_share: float, value_share: float) -> str:
    return f"{time_share:.2f}, {value_share - 1:+.1%}"


def _write_case(case: Case, path: Path) -> None:
    """Write the input of MEASURE: the clean samples, a copy with outliers, and the rank."""
    clean = dense(case.samples())
    rng = np.random.default_rng(0)
    is_outlier = rng.random(clean.shape) < OUTLIER_SHARE
    corrupted = np.where(is_outlier, rng.uniform(0, clean.max(), clean.shape), clean)
    path.write_bytes(pickle.dumps((clean, corrupted, case.rank)))


def fits(out: Path) -> str:
    """Compare default fits. A cell has our share of the release's time, and the change in the objective or error."""
    rows = []
    every_share = []
    with _release() as release:
        case_path = release / "case.pickle"
        for case in CASES:
            _write_case(case, case_path)
            old = json.loads(_python(release, "-c", MEASURE, case_path))
            new = json.loads(_python(ROOT, "-c", MEASURE, case_path))
            shares = [np.divide(new[name], old[name]) for name in new]
            every_share.append(shares)
            row = [case.title, *(_cell(*pair) for pair in shares)]
            show(row)
            rows.append(row)
    means = np.apply_along_axis(geometric_mean, 0, np.array(every_share))
    rows.append(["geometric mean", *(_cell(*pair) for pair in means)])
    return table(["data", *new], rows)


def rank_survey(out: Path) -> str:
    """Time `nmf rank` on ranks 8 to 12 of pbmc3k, with 20 starts each, on two cores."""
    command = ["-m", "nmfcli", "rank", "--data", raw_file("pbmc3k"), "--preprocess", "log1p", "--rank", "8-12"]
    rows = []
    with _release() as release:
        for name, tree in (("now", ROOT), ("the release", release)):
            options = ["--jobs", 2, "--json", "--out", tempfile.mkdtemp(dir=release)]
            seconds, printed = timed(partial(_python, tree, *command, *options))
            row = [name, f"{seconds:.0f}", json.loads(printed)["suggested"]]
            show(row)
            rows.append(row)
    return table(["nmf rank", "seconds", "suggested rank"], rows)
