"""What docs/development.md promises: each kind of part takes one definition and at most one line in a registry."""

import json
import runpy
import shutil
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pytest
import scipy.optimize
from sklearn.metrics import f1_score

from nmfcli.core.errors import InputError
from nmfcli.core.hashing import random_stream
from nmfcli.core.serialization import stored
from nmfcli.data import sources
from nmfcli.evaluation import corruptions, protocols
from nmfcli.learners import steps
from nmfcli.methods import kl_nmf
from nmfcli.methods import nmf as nmf_method
from nmfcli.methods.fitting import factorize, pose
from nmfcli.models.model import load_model
from nmfcli.options.fitting import SolverOptions
from nmfcli.options.reading import ReadOptions
from nmfcli.reading.cells import registry
from nmfcli.reading.table import Table
from nmfcli.report.gather import gather
from nmfcli.solvers.frobenius import Frobenius
from nmfcli.solvers.graphs import knn_graph
from nmfcli.solvers.hals import hals
from nmfcli.solvers.kullback_leibler import KullbackLeibler
from nmfcli.solvers.multiplicative import multiplicative
from nmfcli.solvers.penalties import L1, GraphLaplacian
from nmfcli.solvers.training import Training
from tests.conftest import ROOT
from tests.docs.test_docs import blocks
from tests.solvers.test_losses import off, planted
from tests.support import accuracy, blobs, pictures, scored, tasks_of, toy_file

SMOOTH = runpy.run_path(ROOT / "docs/examples/smooth.py")


@pytest.mark.slow
def test_the_pages_metric_scores_results_that_are_older_than_it(nmf, tmp_path):
    nmf("eval", "--data", toy_file(tmp_path, noise=3), "--method", "raw,pca", "--rank", 2, "--repeats", 3)
    shutil.copytree(ROOT / "tests/formats/1/results", tmp_path / "results", dirs_exist_ok=True)
    old = gather(tmp_path / "results").rows
    package = shutil.copytree(ROOT / "nmfcli", tmp_path / "nmfcli")  # the working folder's package comes first
    with (package / "evaluation/metrics.py").open("a") as file:
        file.write("\n\n" + blocks(ROOT / "docs/development.md", "python")[0])
    rows = json.loads(nmf("report", "--json", "--format", "all").stdout)["results"]
    assert [row["scores"] for row in rows[::2]] == [row.scores for row in old]
    expected = [[100 * f1_score(t.truth, t.predictions, average="macro") for t in row.details()] for row in old]
    assert [(row["metric"], row["scores"]) for row in rows[1::2]] == [("macro_f1", own) for own in expected]
    assert (
        rows[-1]["scores"] != rows[-2]["scores"]
        and "Accuracy and macro F1 on images, toy" in (tmp_path / "results/report/report.md").read_text()
    )
    again = nmf("eval", "--data", "toy.npz", "--method", "raw,pca", "--rank", 2, "--repeats", 3)
    assert "macro F1" in again.stdout and "0 computed" in again.stderr


def test_the_pages_penalty_has_the_right_gradient_and_smooths():
    penalty, F = SMOOTH["Roughness"](0.3), np.random.default_rng(0).random((3, 7))
    pull, push = penalty.split(F)
    gradient = scipy.optimize.approx_fprime(F.ravel(), lambda flat: penalty.value(flat.reshape(F.shape)), 1e-7)
    np.testing.assert_allclose(2 * (push - pull).ravel(), gradient, atol=1e-5)
    fits = [
        factorize(SMOOTH["METHOD"], Training(blobs()[0]), 3, {"lam": lam}, SolverOptions(), random_stream(0))
        for lam in (0, 10)
    ]
    assert penalty.value(fits[1].basis) < 0.8 * penalty.value(fits[0].basis)


@pytest.mark.slow
def test_the_pages_loss_fits_and_encodes_through_outliers(nmf, tmp_path):
    package = shutil.copytree(ROOT / "nmfcli", tmp_path / "nmfcli")
    with (package / "solvers/losses.py").open("a") as file:
        file.write("\n\n" + blocks(ROOT / "docs/development.md", "python")[1])
    truth = planted()
    chance = np.random.default_rng(2).random(truth.shape)
    struck = np.where(chance < 0.1, truth.max(), np.where(chance > 0.9, np.nan, truth))
    np.save(tmp_path / "old.npy", struck[:100])
    np.save(tmp_path / "new.npy", struck[100:])
    errors = []
    for loss in ("geman-mcclure", "frobenius"):
        nmf("fit", "--data", "old.npy", "--missing", "ignore", "--rank", 4, "--loss", loss, "-o", "m.npz")
        nmf("reconstruct", "m.npz", "new.npy", "--all", "-o", "clean.npy")
        errors.append(off(np.load(tmp_path / "clean.npy"), truth[100:]))
    assert errors[0] < 0.1 and errors[1] > 0.4


def test_the_pages_constraint_holds_and_finds_noisy_decays_better_than_nmf():
    method, rng = runpy.run_path(ROOT / "docs/examples/decays.py")["METHOD"], np.random.default_rng(0)
    truth = rng.gamma(0.5, size=(40, 2)) @ np.exp(-np.arange(200) / np.array([[10], [100]]))
    noisy = Training(truth * rng.uniform(0, 2, truth.shape))
    plain = factorize(nmf_method.METHOD, noisy, 2, {}, SolverOptions(), random_stream(0))
    for solver in ("sketch", "hals"):
        found = factorize(method, noisy, 2, {}, SolverOptions(solver), random_stream(0))
        assert (
            np.diff(found.basis).max() <= 0 < np.diff(plain.basis).max() and np.diff(found.summary.objective).max() <= 0
        )
        assert off(found.coefficients @ found.basis, truth) < 0.8 * off(plain.coefficients @ plain.basis, truth)
    with pytest.raises(InputError, match="can't take Falling"):
        factorize(method, noisy, 2, {}, SolverOptions(loss="kl"), random_stream(0))


@pytest.mark.parametrize("name", ["mine", "sparse_graph"])
def test_a_plug_in_as_it_was_released_gives_what_its_one_declaration_gives(name):
    released = runpy.run_path(ROOT / f"tests/docs/plugins_0_2_0/{name}.py")["METHOD"]
    page = ROOT / ("docs/tutorials/your-method.md" if name == "mine" else "docs/add-a-method.md")
    exec(blocks(page, "python")[0], declared := {})
    X = blobs(features=48)[0]
    for solver in released.solvers:
        old, new = (
            factorize(m, Training(X), 3, {}, SolverOptions(solver), random_stream(0))
            for m in (released, declared["METHOD"])
        )
        assert np.array_equal(old.basis, new.basis) and old.summary.relative_error < 0.3
    holed = Training(np.where(np.eye(24, 48), np.nan, X))
    for loss in ("frobenius", "kl", "cauchy"):
        assert (
            factorize(
                declared["METHOD"], holed, 3, {}, SolverOptions(loss=loss), random_stream(0)
            ).summary.relative_error
            < 0.3
        )


def test_the_kl_loss_takes_a_graph_and_what_has_no_rule_is_refused():
    X = blobs()[0]
    problem, _ = pose(kl_nmf.METHOD, Training(X), 3, {}, SolverOptions(dtype="float64"), random_stream(0))
    graph = GraphLaplacian(5, knn_graph(X, 3), problem.X)
    plain, smooth = (list(islice(multiplicative(KullbackLeibler(problem, on_codes=own)), 200)) for own in ([], [graph]))
    assert np.diff([sum(step.terms) for step in smooth]).max() <= 1e-10
    assert smooth[-1].terms[1] < graph.value(plain[-1].coefficients) / 2
    for steps_, message in (
        (hals(KullbackLeibler(problem)), "hals can't take KullbackLeibler"),
        (hals(Frobenius(problem, on_basis=[SMOOTH["Roughness"](1)])), "hals can't take Roughness"),
        (multiplicative(KullbackLeibler(problem, on_basis=[L1(1)])), "KL loss.*can't take L1"),
    ):
        with pytest.raises(InputError, match=message):
            next(steps_)


@stored("peak-for-a-test")
@dataclass(frozen=True)
class Peak:
    peaks: np.ndarray

    def __call__(self, samples):
        return samples / self.peaks


@pytest.mark.parametrize(("method", "typed"), [("raw", {}), ("nmf", {"blocks": "2x1"}), ("deep-drnmf", {})])
def test_a_new_step_is_fitted_on_the_training_side_and_stored(monkeypatch, tmp_path, method, typed):
    monkeypatch.setitem(steps.NORMALIZERS, "peak", lambda samples: Peak(samples.max(axis=0)))
    data = pictures()
    ((result, model),) = scored(data, method, normalize="peak", rank=4, **typed)
    model.save(tmp_path / "m.npz")
    predictor = load_model(tmp_path / "m.npz").predictor
    assert predictor.predict(data.take(np.array(result.queries))).tolist() == result.predictions
    with np.load(tmp_path / "m.npz") as arrays:
        peaks = np.concatenate([arrays[name] for name in arrays if name.endswith("peaks")])
    assert set(peaks) == set(np.delete(data.samples, result.queries, axis=0).max(axis=0))


def test_a_new_corruption(monkeypatch):
    monkeypatch.setitem(
        corruptions.DISGUISES, "all", corruptions.Corruption("hooded", lambda image, rng: image.fill(1))
    )
    assert accuracy(pictures(), "raw", disguise="all") == 25
    assert protocols.describe(tasks_of(pictures(), "raw", disguise="all")[0].config.protocol).endswith("seed 0, hooded")


def test_a_new_reader(monkeypatch, tmp_path):
    def read(path, options, like):
        columns = json.loads(path.read_text())
        return [Table(str(path), np.array(list(columns.values()), float).T, tuple(columns))]

    monkeypatch.setattr(
        registry, "READERS", (registry.Reader("JSON", registry.suffixed(".json"), read), *registry.READERS)
    )
    (tmp_path / "t.json").write_text(json.dumps({"a": [0.5, 2, 1, 7], "b": [1, 0.2, 4, 3], "label": [1, 2, 1, 2]}))
    data = sources.find(str(tmp_path / "t.json"), ReadOptions())
    assert (data.layout.feature_names, data.labels.tolist()) == (("a", "b"), [0, 1, 0, 1])
