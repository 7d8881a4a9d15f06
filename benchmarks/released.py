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

from benchmarks.cases import SET_ASIDE
from benchmarks.common import call, raw_file, shown, table, timed

RELEASE = "f2ad7e1"
ROOT = Path(__file__).parent.parent
CASES = [case for case in SET_ASIDE if case.title.startswith(("Yale B", "handwritten", "piano", "pbmc68k"))]
OUTLIER_SHARE = 0.1
# Each gives its seconds, and what should be no higher than the release's.
MEASURE = """
import json, pickle, sys, time, warnings
import numpy as np
import nmfcli

warnings.simplefilter("ignore")
clean, spoilt, rank = pickle.load(open(sys.argv[1], "rb"))
nmfcli.DMNMF(2, max_iter=2).fit(clean[:50])  # so that all is imported


def fitted(name, samples, **options):
    began = time.perf_counter()
    model = getattr(nmfcli, name)(rank, encoder="pinv", random_state=0, **options).fit(samples)
    return time.perf_counter() - began, model


found = {}
for name in ("NMF", "DMNMF", "LWNMF"):
    seconds, model = fitted(name, clean)
    found[f"{name.lower()}, objective"] = seconds, model.objective_[-1]
for loss in ("huber", "cauchy"):
    seconds, model = fitted("NMF", spoilt, loss=loss)
    found[f"{loss}, error"] = seconds, np.linalg.norm(model.coefficients_ @ model.components_ - clean)
print(json.dumps(found))
"""


@contextmanager
def _release() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        build = 'git -C "$0" archive $1 | tar x -C "$2" && cd "$2" && "$3" setup.py -q build_ext --inplace'
        call("bash", "-ec", build, ROOT, RELEASE, folder, sys.executable)
        yield Path(folder)


def _python(tree: Path, *arguments: object) -> str:
    return call(sys.executable, "-P", *arguments, PYTHONPATH=str(tree), OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")


def _cell(time_share: float, value_share: float) -> str:
    return f"{time_share:.2f}, {value_share - 1:+.1%}"


def fits(out: Path) -> str:
    """Each cell has our share of the release's time, and the change in the objective or in the clean error."""
    rows = []
    every_share = []
    with _release() as release:
        for case in CASES:
            clean = case.samples()
            clean = clean if isinstance(clean, np.ndarray) else clean.toarray()
            rng = np.random.default_rng(0)
            is_outlier = rng.random(clean.shape) < OUTLIER_SHARE
            spoilt = np.where(is_outlier, rng.uniform(0, clean.max(), clean.shape), clean)
            stored = release / "case.pickle"
            stored.write_bytes(pickle.dumps((clean, spoilt, case.rank)))
            old, new = (json.loads(_python(tree, "-c", MEASURE, stored)) for tree in (release, ROOT))
            shares = [np.divide(new[name], old[name]) for name in new]
            every_share.append(shares)
            rows.append(shown([case.title, *(_cell(*pair) for pair in shares)]))
    means = np.apply_along_axis(geometric_mean, 0, np.array(every_share))
    rows.append(["geometric mean", *(_cell(*pair) for pair in means)])
    return table(["data", *new], rows)


def rank_survey(out: Path) -> str:
    """Ranks 8 to 12 of pbmc3k, with 20 starts each, on two cores."""
    command = ["-m", "nmfcli", "rank", "--data", raw_file("pbmc3k"), "--preprocess", "log1p", "--rank", "8-12"]
    rows = []
    with _release() as release:
        for name, tree in (("now", ROOT), ("the release", release)):
            options = ["--jobs", 2, "--json", "--out", tempfile.mkdtemp(dir=release)]
            seconds, printed = timed(partial(_python, tree, *command, *options))
            rows.append(shown([name, f"{seconds:.0f}", json.loads(printed)["suggested"]]))
    return table(["nmf rank", "seconds", "suggested rank"], rows)
