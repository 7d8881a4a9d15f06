"""Refitting, consensus and unmixing against their truth, beside each field's own tool where that is installed.

A time covers reading the file, the fit and its results, but no imports. Only SigProfilerExtractor takes both cores.
"""

import contextlib
import io
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

import nmfcli
from benchmarks.common import call, shown, table, timed
from benchmarks.truth import signatures
from benchmarks.truth.scenes import scenes
from nmfcli.cli.commands.fit import fit
from nmfcli.core.arrays import Array
from nmfcli.core.hashing import stream
from nmfcli.core.threads import VARIABLES
from nmfcli.data.dataset import Truth
from nmfcli.data.known import planted
from nmfcli.evaluation import recovery
from nmfcli.learners.amounts import shares
from nmfcli.methods.component_controls import cluster_centres, purest_samples
from nmfcli.models.amounts import training_amounts
from nmfcli.pipelines.matrix import MatrixModel
from nmfcli.solvers.training import Training

PEERS = Path(sys.prefix, "peers", "bin", "python")  # `make bench` installs them there
TUMOURS = 300
SEEDS = range(5)
STARTS = 20


def ours(counts: pd.DataFrame, **options: object) -> tuple[float, MatrixModel]:
    """Return the seconds of `nmf fit` on a file of these samples, and its model."""
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        counts.to_csv(Path(folder, "counts.txt"), sep="\t", index_label="sample")
        path = Path(folder, "model.npz")
        typed = {"data": str(Path(folder, "counts.txt")), "samples": "rows", **options}
        seconds, _ = timed(lambda: fit.__wrapped__(typed, path=path))
        return seconds, nmfcli.load(path).model.predictor


def peer(name: str, counts: pd.DataFrame, argument: object) -> tuple[float, pd.DataFrame]:
    with tempfile.TemporaryDirectory() as folder:
        counts.to_csv(Path(folder, "counts.txt"), sep="\t")
        script = Path(__file__).with_name("field_peers.py")
        printed = call(PEERS, "-I", script, name, folder, argument, **dict.fromkeys(VARIABLES, "1"))
        return float(printed.split()[-1]), pd.read_csv(Path(folder, "result.txt"), sep="\t", index_col=0)


def _named(samples: Array, features: list[str]) -> pd.DataFrame:
    return pd.DataFrame(samples, [f"sample{i}" for i in range(len(samples))], features)


def refits() -> Iterator[list[object]]:
    catalogue = signatures.catalogue()
    path = signatures.located(signatures.CATALOGUE)
    for mutations in (30_000, 3000, 300):
        draw = signatures.tumours_of_catalogue(TUMOURS, mutations, stream("refit", mutations))
        counts = _named(draw.samples, list(catalogue.columns))
        results = {}
        for title, options in {"`--basis`": {}, "`--basis --encoder nnls`": {"encoder": "nnls"}}.items():
            seconds, model = ours(counts, basis=str(path), **options)
            results[title] = seconds, training_amounts(model)
        if PEERS.exists():
            seconds, amounts = peer("assignment", counts, path)
            results["SigProfilerAssignment"] = seconds, amounts.reindex(columns=catalogue.index, fill_value=0).values
        for title, (seconds, amounts) in results.items():
            figures = signatures.refit_errors(draw, amounts)
            yield [f"{mutations:,}", title, *(f"{figure:.2f}" for figure in figures), f"{seconds:.2f}"]


def _cosine(true_basis: Array, basis: Array) -> float:
    return 100 * recovery.cosine(recovery.matched(Truth(true_basis), basis, np.ones((1, len(basis)))))


def _span(values: list[float], digits: int = 2) -> str:
    return " to ".join(dict.fromkeys(f"{value:.{digits}f}" for value in (min(values), max(values))))


def consensus() -> Iterator[list[object]]:
    true_basis = signatures.synthetic_signatures()
    features = [f"{context[0]}[{change}]{context[2]}" for change, context in true_basis.columns]
    counts = _named(signatures.synthetic_tumours(), features)
    for title, options in {"one start": {}, "`--consensus`": {"consensus": True}}.items():
        for loss in ("frobenius", "kl"):
            fits = [ours(counts, rank=3, loss=loss, seed=seed, **options) for seed in SEEDS]
            cosines = [_cosine(true_basis.values, model.basis) for _, model in fits]
            yield [f"{title}, `{loss}`", _span(cosines), f"{np.median([seconds for seconds, _ in fits]):.2f}"]
    if PEERS.exists():
        seconds, basis = peer("extractor", counts, STARTS)
        cosine = _cosine(true_basis.values, basis[features].values)
        yield [f"SigProfilerExtractor, {STARTS} starts of 30,000 iterations", f"{cosine:.2f}", f"{seconds:.0f}"]


def _angle(true_basis: Array, basis: Array) -> float:
    return 100 * recovery.angle(recovery.matched(Truth(true_basis), basis, np.ones((1, len(basis)))))


def unmixing() -> Iterator[list[object]]:
    for title, samples, true_basis in scenes():
        rank = len(true_basis)
        row = [title]
        for estimator in (nmfcli.MinVolNMF, nmfcli.NMF):
            fits = [estimator(rank, random_state=seed).fit(samples) for seed in range(20)]
            row.append(_span([_angle(true_basis, model.components_) for model in fits]))
        controls = [control(Training(samples), rank, {}) for control in (cluster_centres, purest_samples)]
        yield [*row, *(f"{_angle(true_basis, control.basis):.2f}" for control in controls)]


def usage_correlations(true_codes: Array, usage: Array) -> Array:
    """Return each true program's correlation with its partner, over the cells."""
    rank = true_codes.shape[1]
    correlations = np.corrcoef(shares(true_codes).T, shares(usage).T)[:rank, rank:]
    return correlations[linear_sum_assignment(correlations, maximize=True)]


def cells() -> Iterator[list[object]]:
    design = planted.DESIGNS["planted-cells"]
    rarest = design.rank - 2
    recipe = {"preprocess": "variable+scale", "rank": design.rank}
    setups = {"`--preprocess variable+scale --consensus`": recipe | {"consensus": True}, "the same, one start": recipe}
    results: dict[str, list[tuple[float, Array]]] = {}
    for seed in SEEDS:
        draw = planted.draw(design, stream("cells", seed))
        counts = _named(draw.samples, [f"gene{j}" for j in range(design.features)])
        found = {}
        for title, options in setups.items():
            seconds, model = ours(counts, **options)
            found[title] = seconds, training_amounts(model)
        for starts in (STARTS, 100) if PEERS.exists() else ():
            seconds, usage = peer("cnmf", counts, f"{design.rank},{starts}")
            found[f"cNMF, {starts} starts"] = seconds, usage.values
        for title, (seconds, usage) in found.items():
            results.setdefault(title, []).append((seconds, usage_correlations(draw.codes, usage)))
    for title, runs in results.items():
        means = _span([correlations.mean() for _, correlations in runs], 3)
        of_rarest = _span([correlations[rarest] for _, correlations in runs], 3)
        yield [title, means, of_rarest, f"{np.median([seconds for seconds, _ in runs]):.2f}"]


def answers(out: Path) -> str:
    ours(_named(np.eye(3), list("abc")), rank=2, consensus=True)  # so that the imports are over
    tables = [
        table(["mutations", "refitted by", "misassigned, %", "false", "missed", "seconds"], map(shown, refits())),
        table(["synthetic tumours", "cosine", "seconds"], map(shown, consensus())),
        table(["angle", "`minvol-nmf`", "`nmf`", "`kmeans`", "`purest`"], map(shown, unmixing())),
        table(["planted-cells", "mean correlation", "rarest type", "seconds"], map(shown, cells())),
    ]
    return "\n\n".join(tables)
