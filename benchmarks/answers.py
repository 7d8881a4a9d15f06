"""Refitting, consensus and unmixing against their truth, beside each field's usual tool where that is installed.

A time covers reading the file, the fit and its results, but no imports. Only SigProfilerExtractor takes both cores.
"""

import contextlib
import io
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

import nmfcli
from benchmarks.common import call, live_table, timed
from benchmarks.truth import signatures
from benchmarks.truth.scenes import scenes
from nmfcli.cli.commands.fit import fit
from nmfcli.core.arrays import Array
from nmfcli.core.hashing import random_stream
from nmfcli.core.threads import THREAD_VARIABLES
from nmfcli.data.dataset import Truth
from nmfcli.data.known import planted
from nmfcli.evaluation import recovery
from nmfcli.learners.amounts import shares
from nmfcli.methods.component_controls import cluster_centres, purest_samples
from nmfcli.models.amounts import training_amounts
from nmfcli.pipelines.matrix import MatrixModel
from nmfcli.solvers.training import Training

PEER_PYTHON = Path(sys.prefix, "peers", "bin", "python")  # `make bench` installs the other tools there
TUMOURS = 300
SEEDS = range(5)
PEER_STARTS = 20
UNMIXING_SEEDS = range(20)


class AmountsRun(NamedTuple):
    """One tool's answer to how much of each component the samples have."""

    title: str
    seconds: float
    amounts: Array  # samples × components


def run_ours(counts: pd.DataFrame, **options: object) -> tuple[float, MatrixModel]:
    """Return the seconds of `nmf fit` on a file of these samples, and its model."""
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        data_path = Path(folder, "counts.txt")
        model_path = Path(folder, "model.npz")
        counts.to_csv(data_path, sep="\t", index_label="sample")
        typed_options = {"data": str(data_path), "samples": "rows", **options}
        seconds, _ = timed(lambda: fit.__wrapped__(typed_options, path=model_path))
        return seconds, nmfcli.load(model_path).model.predictor


def run_peer(name: str, counts: pd.DataFrame, argument: object) -> tuple[float, pd.DataFrame]:
    """Return the seconds and the result of one of the tools in `field_peers.py`."""
    with tempfile.TemporaryDirectory() as folder:
        counts.to_csv(Path(folder, "counts.txt"), sep="\t")
        script = Path(__file__).with_name("field_peers.py")
        printed = call(PEER_PYTHON, "-I", script, name, folder, argument, **dict.fromkeys(THREAD_VARIABLES, "1"))
        seconds = float(printed.split()[-1])
        return seconds, pd.read_csv(Path(folder, "result.txt"), sep="\t", index_col=0)


def _frame(samples: Array, features: list[str]) -> pd.DataFrame:
    return pd.DataFrame(samples, [f"sample{i}" for i in range(len(samples))], features)


def _range_text(values: Sequence[float], digits: int = 2) -> str:
    """Return "lowest to highest", or one number if the two look the same."""
    lowest = f"{min(values):.{digits}f}"
    highest = f"{max(values):.{digits}f}"
    if lowest == highest:
        return lowest
    return f"{lowest} to {highest}"


def _cosine(true_basis: Array, basis: Array) -> float:
    matching = recovery.match_components(Truth(true_basis), basis, np.ones((1, len(basis))))
    return 100 * recovery.cosine(matching)


def _angle(true_basis: Array, basis: Array) -> float:
    matching = recovery.match_components(Truth(true_basis), basis, np.ones((1, len(basis))))
    return 100 * recovery.angle(matching)


def refits() -> Iterator[list[object]]:
    """Yield how well each tool finds the amounts of known signatures in simulated tumours."""
    catalogue = signatures.catalogue()
    path = signatures.located(signatures.CATALOGUE)
    setups = {"`--basis`": {}, "`--basis --encoder nnls`": {"encoder": "nnls"}}
    for mutations in (30_000, 3000, 300):
        draw = signatures.tumours_of_catalogue(TUMOURS, mutations, random_stream("refit", mutations))
        counts = _frame(draw.samples, list(catalogue.columns))
        runs = []
        for title, options in setups.items():
            seconds, model = run_ours(counts, basis=str(path), **options)
            runs.append(AmountsRun(title, seconds, training_amounts(model)))
        if PEER_PYTHON.exists():
            seconds, amounts = run_peer("assignment", counts, path)
            amounts = amounts.reindex(columns=catalogue.index, fill_value=0)
            runs.append(AmountsRun("SigProfilerAssignment", seconds, amounts.values))
        for run in runs:
            errors = [f"{error:.2f}" for error in signatures.refit_errors(draw, run.amounts)]
            yield [f"{mutations:,}", run.title, *errors, f"{run.seconds:.2f}"]


def consensus() -> Iterator[list[object]]:
    """Yield how well each tool finds the three signatures of the synthetic tumours."""
    true_basis = signatures.synthetic_signatures()
    features = [f"{context[0]}[{change}]{context[2]}" for change, context in true_basis.columns]
    counts = _frame(signatures.synthetic_tumours(), features)
    setups = {"one start": {}, "`--consensus`": {"consensus": True}}
    for title, options in setups.items():
        for loss in ("frobenius", "kl"):
            fits = [run_ours(counts, rank=3, loss=loss, seed=seed, **options) for seed in SEEDS]
            cosines = [_cosine(true_basis.values, model.basis) for _, model in fits]
            median_seconds = np.median([seconds for seconds, _ in fits])
            yield [f"{title}, `{loss}`", _range_text(cosines), f"{median_seconds:.2f}"]
    if PEER_PYTHON.exists():
        seconds, basis = run_peer("extractor", counts, PEER_STARTS)
        cosine = _cosine(true_basis.values, basis[features].values)
        yield [f"SigProfilerExtractor, {PEER_STARTS} starts of 30,000 iterations", f"{cosine:.2f}", f"{seconds:.0f}"]


def unmixing() -> Iterator[list[object]]:
    """Yield each scene's angles between the true spectra and those of two methods and two controls."""
    for title, samples, true_basis in scenes():
        rank = len(true_basis)
        row = [title]
        for estimator in (nmfcli.MinVolNMF, nmfcli.NMF):
            models = [estimator(rank, random_state=seed).fit(samples) for seed in UNMIXING_SEEDS]
            angles = [_angle(true_basis, model.components_) for model in models]
            row.append(_range_text(angles))
        for control in (cluster_centres, purest_samples):
            basis = control(Training(samples), rank, {}).basis
            row.append(f"{_angle(true_basis, basis):.2f}")
        yield row


def usage_correlations(true_codes: Array, usage: Array) -> Array:
    """Return each true program's correlation, over the cells, with the fitted program that is matched to it."""
    rank = true_codes.shape[1]
    correlations = np.corrcoef(shares(true_codes).T, shares(usage).T)[:rank, rank:]
    return correlations[linear_sum_assignment(correlations, maximize=True)]


def _usage_runs(counts: pd.DataFrame, rank: int) -> Iterator[AmountsRun]:
    """Yield each tool's estimate of how much each cell uses each program."""
    recipe = {"preprocess": "variable+scale", "rank": rank}
    setups = {"`--preprocess variable+scale --consensus`": recipe | {"consensus": True}, "the same, one start": recipe}
    for title, options in setups.items():
        seconds, model = run_ours(counts, **options)
        yield AmountsRun(title, seconds, training_amounts(model))
    if PEER_PYTHON.exists():
        for starts in (PEER_STARTS, 100):
            seconds, usage = run_peer("cnmf", counts, f"{rank},{starts}")
            yield AmountsRun(f"cNMF, {starts} starts", seconds, usage.values)


def cells() -> Iterator[list[object]]:
    """Yield how well each tool finds the programs of planted cells."""
    design = planted.DESIGNS["planted-cells"]
    rarest_type = design.rank - 2
    genes = [f"gene{j}" for j in range(design.features)]
    seconds = defaultdict(list)
    correlations = defaultdict(list)
    for seed in SEEDS:
        draw = planted.draw(design, random_stream("cells", seed))
        for run in _usage_runs(_frame(draw.samples, genes), design.rank):
            seconds[run.title].append(run.seconds)
            correlations[run.title].append(usage_correlations(draw.codes, run.amounts))
    for title, by_seed in correlations.items():
        means = [by_program.mean() for by_program in by_seed]
        of_rarest = [by_program[rarest_type] for by_program in by_seed]
        yield [title, _range_text(means, 3), _range_text(of_rarest, 3), f"{np.median(seconds[title]):.2f}"]


def answers(out: Path) -> str:
    run_ours(_frame(np.eye(3), list("abc")), rank=2, consensus=True)  # so that no timed fit includes imports
    tables = [
        live_table(["mutations", "refitted by", "misassigned, %", "false", "missed", "seconds"], refits()),
        live_table(["synthetic tumours", "cosine", "seconds"], consensus()),
        live_table(["angle", "`minvol-nmf`", "`nmf`", "`kmeans`", "`purest`"], unmixing()),
        live_table(["planted-cells", "mean correlation", "rarest type", "seconds"], cells()),
    ]
    return "\n\n".join(tables)
