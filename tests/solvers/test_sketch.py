"""The sketch, the threads, data in blocks and batches all fit X itself."""

import json
import resource
import subprocess
import sys

import numpy as np
import pytest
from scipy.optimize import nnls as exact_nnls
from scipy.sparse import csr_array

import nmfcli
from nmfcli.core import blocks, limits
from nmfcli.core.errors import InputError
from nmfcli.core.files import read_arrays, write_arrays
from nmfcli.core.hashing import random_stream
from nmfcli.core.threads import threads_for_fit
from nmfcli.data import sources
from nmfcli.methods.fitting import factorize, pose
from nmfcli.models.model import fit_model
from nmfcli.options.fitting import SolverOptions
from nmfcli.options.reading import ReadOptions
from nmfcli.selection.defaults import choose_candidates
from nmfcli.solvers import nnls, sweeps
from nmfcli.solvers.training import Training
from tests.methods.literal import LITERAL
from tests.methods.test_contract import BY_NAME, fit
from tests.support import blobs

pytestmark = pytest.mark.usefixtures("eager_sketch")
X, Y = blobs(classes=6, each=25, features=200, noise=1)
SKETCHED = ["nmf", "gnmf", "dsnmf", "dsnmf-l1", "ndmf", "onmf"]


@pytest.mark.parametrize("name", SKETCHED)
def test_each_iteration_reports_the_literal_objective_of_x_and_never_rises(name):
    problem, _ = pose(
        BY_NAME[name],
        Training(X, Y),
        5,
        {"beta": 0} if "ds" in name else {},
        SolverOptions(dtype="float64"),
        random_stream(0),
    )
    literal, steps, values = (
        LITERAL[name](problem.X.T, Y, 5, problem.params),
        BY_NAME[name].solvers["sketch"](problem),
        [],
    )
    step_counts = []
    for _ in range(4):
        values.append(sum((last := next(steps)).terms))
        assert values[-1] == pytest.approx(literal.J(last.basis.T, last.coefficients, ()))
        step_counts.append(last.steps)
    assert values == sorted(values, reverse=True)
    sketched_iterations = 2 if name.startswith("dsnmf") else 4  # whose later cheap steps gain nothing on this data
    assert min(step_counts[:sketched_iterations]) > 1


@pytest.mark.parametrize(
    "samples", [X, np.tile(X, (12, 1)), np.tile(X[:, :9], (12, 1))], ids=["wide", "tall", "narrow"]
)
@pytest.mark.parametrize("iterations", [1, 2, 300])
def test_a_fit_stopped_anywhere_has_its_own_error_and_a_whole_one_matches_hals(samples, iterations):
    found = fit(BY_NAME["nmf"], samples, None, 5, max_iter=iterations)
    error = np.linalg.norm(samples - found.coefficients @ found.basis) / np.linalg.norm(samples)
    assert found.summary.relative_error == pytest.approx(error, rel=1e-4) and found.coefficients.min() >= 0
    plain = fit(BY_NAME["nmf"], samples, None, 5, max_iter=300, solver="hals").summary.relative_error
    assert error < plain * (1.01 if iterations == 300 else 1.2)


def test_the_sketch_ends_at_a_stationary_point_of_x():
    found = fit(BY_NAME["nmf"], X, None, 4, max_iter=300, tol=0, dtype="float64")
    H, W = found.coefficients, found.basis
    for factor, slope in ((W, H.T @ (H @ W - X)), (H, (H @ W - X) @ W.T)):
        assert np.abs(np.minimum(factor, slope)).max() < 1e-4


def test_sharing_a_sketch_changes_no_number():
    shared = Training(X, Y)
    for name, rank in (("gnmf", 5), ("nmf", 4), ("dsnmf", 5), ("nmf", 5)):
        one, other = (
            factorize(BY_NAME[name], own, rank, {}, SolverOptions(), random_stream(0))
            for own in (shared, Training(X, Y))
        )
        assert np.array_equal(one.basis, other.basis)


def test_threads_change_neither_a_sweep_nor_a_sparse_fit(monkeypatch):
    monkeypatch.setattr(sweeps, "THREADED_FROM", 0)
    found = []
    for count in (1, 3):
        with threads_for_fit(0, exactly=count):
            found.append(fit(BY_NAME["nmf"], csr_array(X * (X > 1.5)), None, 5).basis)
    np.testing.assert_array_equal(*found)


@pytest.mark.parametrize("pivots", [0, 12])
def test_weighted_codes_are_exact_also_for_a_repeated_basis_row(monkeypatch, pivots):
    monkeypatch.setattr(nnls, "MAX_PIVOTS", pivots)
    basis, weights = X[[0, 0, *range(10, 150, 9)]], np.random.default_rng(0).random((20, 200)) ** 2
    codes = nnls.weighted(X[1:41:2], weights, basis)
    for sample, root, code in zip(X[1:41:2], np.sqrt(weights), codes, strict=True):
        least = exact_nnls((basis * root).T, sample * root)[1]
        assert code.min() >= 0 and np.linalg.norm((sample - code @ basis) * root) == pytest.approx(least, abs=1e-6)


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("batch", [2, 50])
def test_batches_come_near_a_whole_fit(sparse, batch):
    def error(model):
        return np.linalg.norm(X - model.transform(X) @ model.components_)

    model, rows = nmfcli.NMF(6), np.random.default_rng(0).integers(150, size=1500)
    for some in rows.reshape(-1, batch):
        model.partial_fit(csr_array(X[some]) if sparse else X[some])
    whole = nmfcli.NMF(6).fit(X)
    before = error(whole)
    assert error(model) < 1.03 * before and error(whole.partial_fit(X[rows[:20]])) < 1.02 * before
    assert not hasattr(whole, "coefficients_") and not hasattr(nmfcli.DSNMF(), "partial_fit")
    with pytest.raises(InputError, match="no other loss"):
        nmfcli.NMF(loss="kl").partial_fit(X)


def pretend_large(monkeypatch):
    monkeypatch.setattr(limits, "is_large", lambda size: size > 50_000)
    monkeypatch.setattr(blocks, "BLOCK_ENTRIES", 4000)


@pytest.mark.parametrize(
    ("stored", "method", "typed"),
    [
        (X.astype("f4"), "nmf", {}),
        (X.astype("f4"), "gnmf", {"init": "nndsvd"}),
        (np.asfortranarray(X), "nmf", {"preprocess": "log1p+tfidf+scale", "normalize": "l2"}),
        ((100 * X).astype("u1"), "kl-nmf", {}),
        (X.astype(">f4"), "semi-nmf", {}),
    ],
)
def test_a_mapped_file_gives_what_a_held_one_gives(tmp_path, monkeypatch, stored, method, typed):
    np.save(tmp_path / "x.npy", stored)

    def errors():
        data = sources.prepare("mapped", tmp_path / "x.npy", ReadOptions()) and sources.find("mapped", ReadOptions())
        model = fit_model(
            data, choose_candidates(method, {"rank": 6, "encoder": "nnls", "max_iter": 3} | typed, {}, data, 150), 0
        )
        return data.samples.flags.writeable, model.about.summary.relative_error, model.predictor.encode(data)

    held = errors()
    pretend_large(monkeypatch)
    mapped = errors()
    assert (held[0], mapped[0]) == (True, False) and mapped[1] == pytest.approx(held[1], rel=1e-3)
    assert np.abs(mapped[2] - held[2]).max() < 0.02 * held[2].max()


def test_a_gap_in_a_mapped_file_is_named_or_read_as_zero(tmp_path, monkeypatch):
    pretend_large(monkeypatch)
    np.save(tmp_path / "x.npy", np.where(X[140, 7] == X, np.nan, X))
    with pytest.raises(InputError, match="row 141, column 8"):
        sources.find(str(tmp_path / "x.npy"), ReadOptions())
    assert sources.find(str(tmp_path / "x.npy"), ReadOptions(missing="zero")).samples[140, 7] == 0


def test_stored_arrays_are_aligned_and_plain_numpy_reads_them(tmp_path, monkeypatch):
    pretend_large(monkeypatch)
    write_arrays(tmp_path / "a.npz", "thing", 1, {}, arrays := {"é": np.arange(3, dtype="u1"), "odd name": X, "t": X.T})
    found = read_arrays(tmp_path / "a.npz", "thing", 1)[1]
    assert found["odd name"].base.filename == str(tmp_path / "a.npz")
    for name, array in arrays.items():
        assert np.array_equal(found[name], array) and np.array_equal(np.load(tmp_path / "a.npz")[name], array)


@pytest.mark.slow
def test_a_file_larger_than_the_cap_on_memory_is_fitted_and_encoded(tmp_path):
    large = np.lib.format.open_memmap(tmp_path / "x.npy", "w+", np.float32, (75_000, 2000))
    large.reshape(-1, 150, 2000)[:] = np.tile(X, 10)
    large.flush()

    def capped(*words):
        done = subprocess.run(
            [sys.executable, "-m", "nmfcli", *words, "--json"],
            cwd=tmp_path,
            capture_output=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (500_000_000,) * 2),
        )
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    found = capped("fit", "--data", "x.npy", "--rank", "6", "--jobs", "1", "-o", "m.npz")
    assert found["relative_error"] == pytest.approx(fit(BY_NAME["nmf"], X, None, 6).summary.relative_error, rel=0.02)
    capped("transform", "m.npz", "x.npy", "-o", "codes.npy")
    assert np.load(tmp_path / "codes.npy").shape == (75_000, 6)
    (tmp_path / "x.npy").unlink()
